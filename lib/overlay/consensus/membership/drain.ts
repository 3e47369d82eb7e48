import type { Loop } from '../../link/loop.ts';
import type { Log } from '../log/log.ts';

/** The rest of a close's time is kept for leaving, so that a stalled receiver does not turn a leave into a death. */
const DRAIN_SHARE = 0.8;

export interface DrainDeps {
  readonly loop: Pick<Loop, 'after' | 'wake' | 'log'>;
  readonly log: Pick<Log, 'last' | 'stable'>;
  isRoot(): boolean;
  /** Whether all that this daemon sent has arrived, and all that it received has been given to its handlers. */
  messagesDrained(): boolean;
}

/** The first half of a graceful close: the daemon stays a full member until its messages have arrived. */
export class Drain {
  readonly #deps: DrainDeps;
  #outOfTime = false;
  #finished = false;
  /** For the root: the end of the log when all else had drained. */
  #lastIndex: number | undefined;

  /** `timeoutMs` is for the whole close. */
  constructor(deps: DrainDeps, timeoutMs: number) {
    this.#deps = deps;
    deps.loop.after(timeoutMs * DRAIN_SHARE, () => {
      this.#outOfTime = true;
      deps.loop.wake();
    });
  }

  /** Returns true once: in the step in which the drain finishes, or runs out of time. */
  step(): boolean {
    if (this.#finished || !(this.#outOfTime || this.#drained())) return false;
    if (this.#outOfTime) this.#deps.loop.log.warn({}, 'leaving before all messages have drained');
    return (this.#finished = true);
  }

  #drained(): boolean {
    const deps = this.#deps;
    if (!deps.messagesDrained()) return false;
    // A fence outcome that only the root has seen would be lost with it.
    return !deps.isRoot() || deps.log.stable >= (this.#lastIndex ??= deps.log.last);
  }
}
