import type { Death, View } from '../../overlay/types.ts';
import type { Timer } from '../../runtime.ts';
import { daemonsInUse, nextTickMs } from '../controller/controller.ts';
import type { Input } from '../controller/inputs.ts';
import { JOB_LIMITS } from '../limits.ts';
import { isAlive, isFounder, type Overlay } from '../overlay.ts';
import type { Replica } from './replica.ts';

/** The root's share of the work: it tells the controller of time and of deaths. Any daemon may inherit it. */
export class Steward {
  readonly #overlay: Overlay;
  readonly #replica: Replica;
  readonly #leaseBoundMs: number;
  /** How each rank last went. One that left has stopped its ranks, which is as good as `gone`. */
  readonly #ends = new Map<number, Pick<Death, 'cause' | 'heir'> & { readonly incarnation?: number }>();
  /** Deaths that are on their way into the log. */
  readonly #told = new Set<string>();
  #alarm: { readonly atMs: number; readonly timer: Timer } | undefined;

  /** `leaseBoundMs` is the longest that a silent daemon's lease can outlast the news of its death. */
  constructor(overlay: Overlay, replica: Replica, leaseBoundMs: number) {
    this.#overlay = overlay;
    this.#replica = replica;
    this.#leaseBoundMs = leaseBoundMs;
  }

  viewChanged({ deaths, changes }: View): void {
    for (const rank of changes.left) this.#ends.set(rank, { cause: 'gone', heir: null });
    for (const death of deaths) this.#ends.set(death.rank, death);
    this.review();
  }

  applied(input: Input): void {
    if (input.type === 'daemon-lost') this.#told.delete(`${input.daemon}.${input.incarnation}`);
    if (input.type === 'tick') this.close();
    // These name daemons that may have died while the input was on its way.
    if (['attach', 'offer', 'enlist'].includes(input.type)) this.review();
    else if (this.#inOffice) this.#setAlarm();
  }

  review(): void {
    if (!this.#inOffice) return;
    const mayBeAhead = !isFounder(this.#overlay);
    for (const life of daemonsInUse(this.#replica.state)) {
      const key = `${life.daemon}.${life.incarnation}`;
      if (isAlive(this.#overlay, life) || this.#told.has(key)) continue;
      this.#told.add(key);
      const end = this.#ends.get(life.daemon);
      // Incarnation 0 stands for a daemon that was dead already when its job came.
      const known =
        end && (life.incarnation === 0 || (end.incarnation ?? life.incarnation) === life.incarnation);
      const { cause, heir } = known ? end : ({ cause: 'silent', heir: null } as const);
      const deadAfterMs = JOB_LIMITS.watcherMs + (cause === 'silent' ? this.#leaseBoundMs : 0);
      this.#replica.writer.put({ type: 'daemon-lost', ...life, cause, heir, deadAfterMs, mayBeAhead });
    }
    this.#setAlarm();
  }

  close(): void {
    this.#alarm?.timer.cancel();
    this.#alarm = undefined;
  }

  get #inOffice(): boolean {
    const { self, view } = this.#overlay;
    return view.root === self.daemon && this.#replica.hasState;
  }

  #setAlarm(): void {
    const atMs = nextTickMs(this.#replica.state);
    if (atMs === this.#alarm?.atMs) return;
    this.close();
    if (atMs === Infinity) return;
    const tick = (): void => this.#replica.writer.put({ type: 'tick' });
    this.#alarm = {
      atMs,
      timer: this.#overlay.clock.after(Math.max(0, atMs - this.#replica.timeMs()), tick),
    };
  }
}
