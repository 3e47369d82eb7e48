import type { Timer } from '../../../runtime.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';

/** The share of a grace period for which a daemon waits for its whole subtree to report in a new view. */
const WAIT_GRACES = 1 / 4;

/**
 * A view normally costs each link one status, sent when the whole subtree has the view. If some daemon is silent, the
 * others' reports must go up without it. This says when to stop waiting.
 */
export class ReportWait {
  readonly #time: Pick<Timekeeping, 'loop' | 'timing'>;
  #timer: Timer | 'over' | undefined;

  constructor(time: Pick<Timekeeping, 'loop' | 'timing'>) {
    this.#time = time;
  }

  /** Returns whether a status is to be acted on. A new view does not restart the wait, or a run of them would starve it. */
  admits({ unreported }: { readonly unreported: readonly number[] }): boolean {
    const { loop, timing } = this.#time;
    if (unreported.length === 0) {
      if (this.#timer !== 'over') this.#timer?.cancel();
      this.#timer = undefined;
      return true;
    }
    this.#timer ??= loop.after(timing.graceMs * WAIT_GRACES, () => {
      this.#timer = 'over';
      loop.wake();
    });
    return this.#timer === 'over';
  }
}
