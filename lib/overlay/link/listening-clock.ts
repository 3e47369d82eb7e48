import type { Runtime } from '../../runtime.ts';
import type { Timing } from './timing.ts';

/**
 * Counts only the time in which this daemon was able to listen. All silence is measured on this clock, so a
 * daemon whose process was paused does not take its peers for dead when it wakes.
 */
export class ListeningClock {
  readonly #runtime: Pick<Runtime, 'now'>;
  readonly #timing: Timing;
  readonly #onPause: (pausedMs: number) => void;
  #readAtMs: number;
  #listenedMs = 0;
  #suspended = false;
  #longPause: { readonly ms: number; readonly atMs: number } | undefined;

  /** The owner must read the clock at least every `tickMs`, because a much longer gap is taken for a pause. */
  constructor(runtime: Pick<Runtime, 'now'>, timing: Timing, onPause: (pausedMs: number) => void) {
    this.#runtime = runtime;
    this.#timing = timing;
    this.#onPause = onPause;
    this.#readAtMs = runtime.now();
  }

  /** While the daemon is suspended on purpose, this clock stands still. */
  get suspended(): boolean {
    return this.#suspended;
  }

  setSuspended(suspended: boolean): void {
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
