const KIB = 1024;
const MIB = 1024 * KIB;

/** The overlay's fixed limits. The tunable ones are `FlowLimits`, below. */
export const LIMITS = {
  /** Ranks, living or not. Each view costs every daemon time in proportion to the highest. */
  maxSize: 100_000,
  maxRadix: 65_536,
  maxContacts: 1024,
  /** A topic, a key, or the name of a fence, a group or a strategy, in UTF-8. */
  maxNameBytes: KIB,
  /** One encoded payload of a send, an xcast or a put. */
  maxPayloadBytes: 1024 * MIB,
  maxPayloadDepth: 128,
  /** A fence's data travels unchunked: this much from one member, and `maxFenceBytes` from all. */
  maxFenceDataBytes: 16 * MIB,
  maxFenceBytes: 64 * MIB,
  /** The largest batch: the largest fence outcome, and room for its list of ranks. */
  maxBatchBytes: 68 * MIB,
  /** Calls of one daemon that wait at once. */
  maxOpenFences: 65_536,
  maxOpenGets: 65_536,
  /** What waits for a first subscriber, over all topics. */
  maxUnclaimedMessages: 65_536,
  maxUnclaimedBytes: 64 * MIB,
  /** Topics per destination whose messages a lossy strategy counts. Past it, the oldest counts from 0 again. */
  maxCountedTopics: 65_536,
  /** From accepting a connection to its first word. */
  helloTimeoutMs: 10_000,
  /** A direct line closes once nothing has been sent on it for this long, or for twice as long at most. */
  lineIdleMs: 30_000,
} as const;

export interface FlowLimits {
  /**
   * How far one sender may run ahead of one handler: 8,192 messages and 4 MiB. More fills a longer
   * path, and costs each receiver that much memory for each sender and topic.
   */
  readonly windowMessages: number;
  readonly windowBytes: number;
  /** Larger messages travel in pieces of this size, 256 KiB, between which other frames pass. */
  readonly chunkBytes: number;
  /** Sends and xcasts that have not settled: 1,000,000 and 512 MiB. Past either, calls get OVERLOADED. */
  readonly maxQueuedMessages: number;
  readonly maxQueuedBytes: number;
}

export const DEFAULT_FLOW_LIMITS: FlowLimits = {
  windowMessages: 8192,
  windowBytes: 4 * MIB,
  chunkBytes: MIB / 4,
  maxQueuedMessages: 1_000_000,
  maxQueuedBytes: 512 * MIB,
};
