import type { Timekeeping } from '../../link/timekeeping.ts';

export interface IsolationDeps extends Pick<Timekeeping, 'loop' | 'clock' | 'timing'> {
  readonly outageMs: number;
  /** Tells the user that the wait has begun, or has ended well. */
  announce(isolated: boolean): void;
}

/**
 * A daemon that has lost its majority, or its root, is isolated. It cannot tell an outage of the whole network from a
 * partition in which the other side goes on, so it waits. It keeps its role meanwhile: a root goes on calling its
 * members, and a candidate its voters.
 */
export class Isolation {
  readonly #deps: IsolationDeps;
  /** On the listening clock. */
  #sinceMs: number | undefined;
  #earlierMs = 0;
  /** The part of the limit that had passed when the wait began. */
  #spentMs = 0;
  #counted = { silentMs: 0, untilMs: 0 };

  constructor(deps: IsolationDeps) {
    this.#deps = deps;
  }

  get active(): boolean {
    return this.#sinceMs !== undefined;
  }

  /** All the time that this daemon has spent isolated. */
  get totalMs(): number {
    return this.#earlierMs + (this.#sinceMs === undefined ? 0 : this.#deps.clock.now() - this.#sinceMs);
  }

  /** The daemon has waited for the outage limit. */
  get expired(): boolean {
    const { clock, outageMs } = this.#deps;
    return this.#sinceMs !== undefined && clock.now() - this.#sinceMs + this.#spentMs >= outageMs;
  }

  /**
   * The listening clock stands still under Ctrl-Z, so it has missed the time in which the parent's machine did not
   * answer. That counts towards the limit, if the search for a root that now follows ends in isolation.
   */
  countSilence(silentMs: number): void {
    const { clock, timing } = this.#deps;
    this.#counted = { silentMs, untilMs: clock.now() + 3 * timing.timeoutMs };
  }

  begin(): void {
    const deps = this.#deps;
    if (this.active) return;
    this.#sinceMs = deps.clock.now();
    this.#spentMs = this.#sinceMs < this.#counted.untilMs ? this.#counted.silentMs : 0;
    deps.loop.wake();
    if (deps.outageMs > 0) deps.announce(true);
  }

  end(): void {
    const deps = this.#deps;
    if (!this.active) return;
    this.#earlierMs = this.totalMs;
    this.#sinceMs = undefined;
    this.#counted.untilMs = 0;
    deps.loop.mark('outage-outlived');
    deps.loop.wake();
    if (deps.outageMs > 0) deps.announce(false);
  }
}
