import type { Timer } from '../../runtime.ts';
import type { Input } from '../controller/inputs.ts';
import { isSameDaemon } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import { currentDaemon, type Overlay } from '../overlay.ts';
import { type JobReport, logEntry, type Parcel } from '../wire/entries.ts';
import type { Messenger } from '../wire/messages.ts';

export interface Handling {
  /** For news that nobody waits for: how long it may be held back, so that it travels with other news. */
  readonly lazyMs?: number;
  /** Other hosts are likely to report the same just now, and it does no harm if it is logged twice. */
  readonly inParcel?: boolean;
}

type Item = { readonly spread?: (() => void) | undefined } & (
  | { readonly inParcel: false; readonly input: Input }
  | { readonly inParcel: true; readonly input: JobReport }
);

/**
 * Puts this daemon's inputs into the log, in order. One batch is on its way at a time, until it comes back
 * from the root; what happens meanwhile travels together in the next. So the busier a daemon, the fewer
 * entries it needs for each input, and a batch that the overlay had no room for is never overtaken.
 */
export class LogWriter {
  readonly #overlay: Overlay;
  readonly #messenger: Messenger;
  readonly #timeMs: () => number;
  readonly #queue: Item[] = [];
  #urgent = false;
  #inFlight = false;
  /** The batch on its way, if it is a parcel. */
  #mailed: { readonly parcel: Parcel; readonly timer: Timer } | undefined;
  #serial = 0;
  #lazy: Timer | undefined;

  constructor(overlay: Overlay, messenger: Messenger, timeMs: () => number) {
    this.#overlay = overlay;
    this.#messenger = messenger;
    this.#timeMs = timeMs;
  }

  /** `spread` is called once all living daemons have the input, or this one has closed. */
  put(input: Input, spread?: () => void): void {
    this.#queue.push({ input, inParcel: false, spread });
    this.#hurry();
  }

  report(input: JobReport, { lazyMs, inParcel = false }: Handling): void {
    this.#queue.push({ input, inParcel });
    if (lazyMs === undefined) this.#hurry();
    else this.#lazy ??= this.#overlay.clock.after(lazyMs, () => this.#hurry());
  }

  /** The batch on its way is in the log. */
  landed(): void {
    this.#inFlight = false;
    if (this.#urgent) this.#overlay.clock.defer(() => this.#flush());
  }

  parcelLogged({ from, serial }: Parcel): void {
    if (serial !== this.#mailed?.parcel.serial || !isSameDaemon(from, this.#overlay.self)) return;
    this.#takeMailed();
    this.landed();
  }

  /** A parcel can be lost with the root, or by a ring. An xcast cannot. */
  giveUpOnParcel(): void {
    const parcel = this.#takeMailed();
    if (parcel) this.#xcast(parcel.inputs);
  }

  close(): void {
    this.#takeMailed();
    this.#lazy?.cancel();
  }

  #hurry(): void {
    if (this.#urgent) return;
    this.#urgent = true;
    this.#overlay.clock.defer(() => this.#flush());
  }

  #flush(): void {
    if (this.#inFlight || !this.#urgent) return;
    // A spec may be as large as a payload can be, so it travels without another.
    const second = this.#queue.findIndex(({ input }, index) => index > 0 && input.type === 'attach');
    const batch = this.#queue.splice(0, Math.min(second < 0 ? Infinity : second, JOB_LIMITS.batchInputs));
    this.#urgent = this.#queue.length > 0;
    this.#inFlight = true;
    this.#lazy?.cancel();
    this.#lazy = undefined;
    if (batch.every((item) => item.inParcel)) return this.#message(batch.map(({ input }) => input));
    const inputs = batch.map(({ input }) => input);
    this.#xcast(inputs, () => batch.forEach(({ spread }) => spread?.()));
  }

  #xcast(inputs: readonly Input[], spread?: () => void): void {
    logEntry(this.#overlay, { type: 'inputs', timeMs: this.#timeMs(), inputs }, spread);
  }

  #message(inputs: readonly JobReport[]): void {
    const { view, clock } = this.#overlay;
    const parcel = { from: this.#overlay.self, serial: ++this.#serial, inputs };
    this.#mailed = { parcel, timer: clock.after(JOB_LIMITS.parcelWaitMs, () => this.giveUpOnParcel()) };
    this.#messenger.send(currentDaemon(this.#overlay, view.root), { type: 'parcel', parcel });
  }

  #takeMailed(): Parcel | undefined {
    const mailed = this.#mailed;
    this.#mailed = undefined;
    mailed?.timer.cancel();
    return mailed?.parcel;
  }
}
