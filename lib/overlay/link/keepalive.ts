/**
 * A daemon that does not answer for `timeMs + intervalMs × probes` is declared dead. A shorter time
 * finds a dead host sooner, and evicts a daemon for a shorter pause of its event loop.
 */
export interface Keepalive {
  /** How long a link may rest before it is probed. 0 or less turns keepalives off. */
  readonly timeMs: number;
  /** How long a probe may go unanswered before the root is asked for a second opinion. */
  readonly intervalMs: number;
  readonly probes: number;
}

export const KEEPALIVE_PROFILES = {
  /** 2 s: for a quiet network, and handlers that never block. */
  fast: { timeMs: 500, intervalMs: 300, probes: 5 },
  /** 20 s: rides out a switch's failover and a long garbage collection. */
  default: { timeMs: 5000, intervalMs: 3000, probes: 5 },
  /** 8 minutes, as in PRRTE. */
  prrte: { timeMs: 300_000, intervalMs: 20_000, probes: 9 },
} as const satisfies Record<string, Keepalive>;

export type KeepaliveProfile = keyof typeof KEEPALIVE_PROFILES;

/** Infinity if keepalives are off. */
export function silenceTimeoutMs({ timeMs, intervalMs, probes }: Keepalive): number {
  return timeMs > 0 ? timeMs + intervalMs * probes : Infinity;
}
