import type { Timer } from '../../runtime.ts';
import type { Input } from '../controller/inputs.ts';
import { jobsOf } from '../controller/job-index.ts';
import type { ControllerState } from '../controller/state.ts';
import type { Overlay } from '../overlay.ts';
import { appendEntry } from './append.ts';
import type { LogClock } from './log-clock.ts';

interface JobLog {
  /** The controller's state, if this daemon is the root and has one. */
  readonly stateIfRoot: ControllerState | undefined;
  readonly clock: Pick<LogClock, 'limitMs' | 'nextHold' | 'stampMs'>;
  put(input: Input): void;
}

/** The controller has no clock. On the root, this logs a `tick` when a job's deadline is due, and the end of each hold. */
export class Ticker {
  readonly #overlay: Overlay;
  readonly #log: JobLog;
  #tick: { readonly atMs: number; readonly timer: Timer } | undefined;
  #release: { readonly hold: object; readonly timer: Timer } | undefined;

  constructor(overlay: Overlay, log: JobLog) {
    this.#overlay = overlay;
    this.#log = log;
  }

  applied(input: Input): void {
    // A tick that was logged too early leaves its deadline in place, which then needs a new timer.
    if (input.type === 'tick') this.#cancelTick();
    this.schedule();
  }

  schedule(): void {
    const state = this.#log.stateIfRoot;
    if (!state) return;
    const { wakeMs } = jobsOf(state);
    this.#scheduleTick(wakeMs < this.#log.clock.limitMs ? wakeMs : Infinity);
    this.#scheduleRelease();
  }

  cancel(): void {
    this.#cancelTick();
    this.#release?.timer.cancel();
  }

  #scheduleTick(atMs: number): void {
    if (atMs === this.#tick?.atMs) return;
    this.#cancelTick();
    if (atMs === Infinity) return;
    const delayMs = Math.max(0, atMs - this.#log.clock.stampMs());
    this.#tick = { atMs, timer: this.#overlay.clock.after(delayMs, () => this.#log.put({ type: 'tick' })) };
  }

  #scheduleRelease(): void {
    const { clock } = this.#overlay;
    const next = this.#log.clock.nextHold;
    if (next?.hold === this.#release?.hold) return;
    this.#release?.timer.cancel();
    this.#release = next && {
      hold: next.hold,
      timer: clock.after(Math.max(0, next.dueAtMs - clock.now()), () =>
        appendEntry(this.#overlay, { type: 'waited', timeMs: this.#log.clock.stampMs(), hold: next.hold.id }),
      ),
    };
  }

  #cancelTick(): void {
    this.#tick?.timer.cancel();
    this.#tick = undefined;
  }
}
