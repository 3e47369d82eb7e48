import { type Keepalive, KEEPALIVE_PROFILES, silenceTimeoutMs } from './keepalive.ts';
import type { Runtime } from '../../runtime.ts';

/** The periods that follow from the keepalive settings. All but `graceMs` are Infinity if those are off. */
export interface Timing {
  /** Silence that means death. */
  readonly timeoutMs: number;
  /** Between probes of a link that works. */
  readonly periodMs: number;
  /** For a probe or a dial to be answered. */
  readonly graceMs: number;
  /** Silence that raises suspicion. */
  readonly suspectMs: number;
  /** Between looks at the deadlines. */
  readonly tickMs: number;
  /** How long a lease lasts: see lease.ts. */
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

/**
 * Counts only the time in which this daemon was able to listen. All silence is measured on it, so a
 * daemon that was paused accuses nobody for what it missed.
 */
export class ListeningClock {
  readonly #runtime: Runtime;
  readonly #timing: Timing;
  readonly #onPause: (pausedMs: number) => void;
  #readAtMs: number;
  #listenedMs = 0;
  #suspended = false;
  #longPause: { readonly ms: number; readonly atMs: number } | undefined;

  /** The owner must read the clock at least every `tickMs`: a much longer gap is taken for a pause. */
  constructor(runtime: Runtime, timing: Timing, onPause: (pausedMs: number) => void) {
    this.#runtime = runtime;
    this.#timing = timing;
    this.#onPause = onPause;
    this.#readAtMs = runtime.now();
  }

  get suspended(): boolean {
    return this.#suspended;
  }

  set suspended(suspended: boolean) {
    this.now();
    this.#suspended = suspended;
  }

  now(): number {
    const gapMs = this.#runtime.now() - this.#readAtMs;
    this.#readAtMs += gapMs;
    if (this.#suspended) return this.#listenedMs;
    const { tickMs, suspectMs } = this.#timing;
    const paused = gapMs > 2 * tickMs;
    this.#listenedMs += paused ? tickMs : gapMs;
    if (gapMs >= suspectMs) this.#longPause = { ms: gapMs, atMs: this.#readAtMs };
    if (paused) this.#onPause(gapMs);
    return this.#listenedMs;
  }

  /** The length of a pause within the last timeout that was long enough to raise suspicion. */
  recentPauseMs(): number | undefined {
    this.now();
    const pause = this.#longPause;
    return pause && this.#readAtMs - pause.atMs < this.#timing.timeoutMs ? pause.ms : undefined;
  }
}
