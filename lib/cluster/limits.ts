const MIB = 1024 * 1024;

export const CLUSTER_LIMITS = {
  /** Seeds, and the addresses that they stand for. */
  maxSeeds: 1024,
  /** The name of a replica, a topic, a method, a state machine or a leadership. */
  maxClusterNameBytes: 512,
  maxMetaBytes: 64 * 1024,
  maxCommandBytes: 64 * MIB,
  /** One replica's submits and syncs that have not settled, and their commands together. */
  maxOpenSubmits: 100_000,
  maxOpenSubmitBytes: 512 * MIB,
  /** Commands that wait on a replica for its call of `replicate`. Each counts this much more than its size. */
  maxBacklogBytes: 512 * MIB,
  commandOverheadBytes: 100,
  /** Commands travel in batches of about this size. */
  batchBytes: MIB,
  /** Requests that one replica awaits, and those that it is answering. */
  maxOpenRequests: 65_536,
  /** Replicas that have gone, and whose last command is remembered in case they come back. */
  maxSessions: 10_000,

  defaultJoinTimeoutMs: 300_000,
  defaultRequestTimeoutMs: 30_000,
  defaultCloseTimeoutMs: 10_000,
  /** How long a request waits for its method's `respond`, which a replica that has just joined may be about to call. */
  responderWaitMs: 1000,
  /** How long a replica keeps the news of a confirmation back, in case its next batch can carry it. */
  noticeMs: 2,
} as const;
