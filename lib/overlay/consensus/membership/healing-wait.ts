import type { Timekeeping } from '../../link/timekeeping.ts';

/**
 * After an outage, links come back one by one. A root or a candidate that evicted the silent as soon as it had a
 * majority again would evict those whose links are merely the last. So it first waits for as long as the majority was
 * out of its reach, and for one timeout at most.
 */
export class HealingWait {
  readonly #time: Pick<Timekeeping, 'clock' | 'timing'>;
  /** Both are on the listening clock. */
  #lostAtMs: number | undefined;
  #endsAtMs = -Infinity;

  constructor(time: Pick<Timekeeping, 'clock' | 'timing'>) {
    this.#time = time;
  }

  /** While this is true, nobody is to be evicted for silence. */
  get active(): boolean {
    return this.#lostAtMs !== undefined || this.#time.clock.now() < this.#endsAtMs;
  }

  /** To be called in every turn. */
  note(majorityInReach: boolean): void {
    const { clock, timing } = this.#time;
    if (!majorityInReach) this.#lostAtMs ??= clock.now();
    if (!majorityInReach || this.#lostAtMs === undefined) return;
    const nowMs = clock.now();
    const longestMs = timing.timeoutMs < Infinity ? timing.timeoutMs : timing.graceMs;
    this.#endsAtMs = Math.max(this.#endsAtMs, nowMs + Math.min(nowMs - this.#lostAtMs, longestMs));
    this.#lostAtMs = undefined;
  }
}
