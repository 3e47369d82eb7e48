import type { Timer } from '../../runtime.ts';
import type { Input } from '../controller/inputs.ts';
import { jobsOf } from '../controller/job-index.ts';
import type { ControllerState } from '../controller/state.ts';
import type { JobClock } from '../overlay.ts';

interface JobLog {
  /** The controller's state, if this daemon is the root and has one. */
  readonly stateIfRoot: ControllerState | undefined;
  timeMs(): number;
  put(input: Input): void;
}

/** The controller has no clock. On the root, this logs a `tick` whenever one of a job's deadlines is due. */
export class Ticker {
  readonly #clock: JobClock;
  readonly #log: JobLog;
  #next: { readonly atMs: number; readonly timer: Timer } | undefined;

  constructor(clock: JobClock, log: JobLog) {
    this.#clock = clock;
    this.#log = log;
  }

  applied(input: Input): void {
    // A tick that was logged too early leaves its deadline in place, which then needs a new timer.
    if (input.type === 'tick') this.cancel();
    this.schedule();
  }

  schedule(): void {
    const state = this.#log.stateIfRoot;
    if (!state) return;
    const atMs = jobsOf(state).wakeMs;
    if (atMs === this.#next?.atMs) return;
    this.cancel();
    if (atMs === Infinity) return;
    const delayMs = Math.max(0, atMs - this.#log.timeMs());
    this.#next = { atMs, timer: this.#clock.after(delayMs, () => this.#log.put({ type: 'tick' })) };
  }

  cancel(): void {
    this.#next?.timer.cancel();
    this.#next = undefined;
  }
}
