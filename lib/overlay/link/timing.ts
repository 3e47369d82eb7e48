import { KEEPALIVE_PROFILES, type Keepalive, silenceTimeoutMs } from './keepalive.ts';

/** The periods that follow from the keepalive settings. All but `graceMs` are Infinity if those are off. */
export interface Timing {
  /** A daemon that is silent for this long is declared dead. */
  readonly timeoutMs: number;
  /** The time between pings on a link that works. */
  readonly periodMs: number;
  /** The time that a ping or a dial gets to be answered. */
  readonly graceMs: number;
  /** A daemon that is silent for this long has missed a ping, and is looked into. */
  readonly suspectMs: number;
  /** The time between checks of all these deadlines. */
  readonly tickMs: number;
  /** How long a lease lasts: see consensus/membership/lease.ts. */
  readonly leaseMs: number;
}

function clamp(value: number, min: number, max: number): number {
  return Math.min(Math.max(value, min), max);
}

export function timingOf(keepalive: Keepalive): Timing {
  const timeoutMs = silenceTimeoutMs(keepalive);
  if (timeoutMs === Infinity) {
    const graceMs = KEEPALIVE_PROFILES.default.intervalMs;
    return {
      timeoutMs,
      graceMs,
      periodMs: Infinity,
      suspectMs: Infinity,
      tickMs: Infinity,
      leaseMs: Infinity,
    };
  }
  // The upper bounds leave a lease time to be renewed while a silent daemon is being looked into.
  const periodMs = clamp(keepalive.timeMs, timeoutMs / 16, timeoutMs / 4);
  const graceMs = clamp(keepalive.intervalMs, timeoutMs / 32, timeoutMs / 8);
  const suspectMs = periodMs + graceMs;
  const driftMarginMs = timeoutMs / 16;
  return {
    timeoutMs,
    periodMs,
    graceMs,
    suspectMs,
    tickMs: graceMs / 2,
    leaseMs: timeoutMs - suspectMs - driftMarginMs,
  };
}
