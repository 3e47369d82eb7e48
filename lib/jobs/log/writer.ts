import type { Timer } from '../../runtime.ts';
import type { Input, JobReport } from '../controller/inputs.ts';
import { isSameDaemon } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Messenger } from '../messenger.ts';
import { currentDaemon, type Overlay } from '../overlay.ts';
import type { Parcel } from '../wire/entries.ts';
import { appendEntry } from './append.ts';

export interface Batching {
  /** For a report that nobody waits for: how long it may be held back, so that it travels with others. */
  readonly lazyMs?: number;
  /** Other hosts are likely to report the same just now, and it does no harm if it is logged twice. */
  readonly inParcel?: boolean;
}

type Item = { readonly delivered?: (() => void) | undefined } & (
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
  /** The batch on its way, if it was sent to the root as the parcel numbered `#serial`. */
  #parcel: { readonly inputs: readonly JobReport[]; readonly timer: Timer } | undefined;
  #serial = 0;
  #lazyTimer: Timer | undefined;

  constructor(overlay: Overlay, messenger: Messenger, timeMs: () => number) {
    this.#overlay = overlay;
    this.#messenger = messenger;
    this.#timeMs = timeMs;
  }

  /** `delivered` is called once all living daemons have the input, and never if this one closes. */
  put(input: Input, delivered?: () => void): void {
    this.#queue.push({ input, inParcel: false, delivered });
    this.#flushSoon();
  }

  report(input: JobReport, { lazyMs, inParcel = false }: Batching): void {
    this.#queue.push({ input, inParcel });
    if (lazyMs === undefined) this.#flushSoon();
    else this.#lazyTimer ??= this.#overlay.clock.after(lazyMs, () => this.#flushSoon());
  }

  /** The batch on its way is in the log. */
  batchLogged(): void {
    this.#inFlight = false;
    if (this.#urgent) this.#overlay.clock.defer(() => this.#flush());
  }

  parcelLogged({ from, serial }: Parcel): void {
    if (!this.#parcel || serial !== this.#serial || !isSameDaemon(from, this.#overlay.self)) return;
    this.#takeParcel();
    this.batchLogged();
  }

  /**
   * Logs the parcel's reports by an xcast. A parcel can be lost with the root or by a ring, and an xcast
   * cannot.
   */
  giveUpOnParcel(): void {
    const inputs = this.#takeParcel();
    if (inputs) this.#xcast(inputs);
  }

  close(): void {
    this.#takeParcel();
    this.#lazyTimer?.cancel();
  }

  #flushSoon(): void {
    if (this.#urgent) return;
    this.#urgent = true;
    this.#overlay.clock.defer(() => this.#flush());
  }

  #flush(): void {
    if (this.#inFlight || !this.#urgent) return;
    // A spec may be as large as a payload can be, so no batch holds two.
    const second = this.#queue.findIndex(({ input }, index) => index > 0 && input.type === 'attach');
    const batch = this.#queue.splice(0, Math.min(second < 0 ? Infinity : second, JOB_LIMITS.batchInputs));
    this.#urgent = this.#queue.length > 0;
    this.#inFlight = true;
    this.#lazyTimer?.cancel();
    this.#lazyTimer = undefined;
    if (batch.every((item) => item.inParcel)) return this.#sendParcel(batch.map(({ input }) => input));
    const inputs = batch.map(({ input }) => input);
    this.#xcast(inputs, () => batch.forEach(({ delivered }) => delivered?.()));
  }

  #xcast(inputs: readonly Input[], delivered?: () => void): void {
    appendEntry(this.#overlay, { type: 'inputs', timeMs: this.#timeMs(), inputs }, delivered);
  }

  #sendParcel(inputs: readonly JobReport[]): void {
    const { view, clock } = this.#overlay;
    const parcel = { from: this.#overlay.self, serial: ++this.#serial, inputs };
    this.#parcel = { inputs, timer: clock.after(JOB_LIMITS.parcelWaitMs, () => this.giveUpOnParcel()) };
    this.#messenger.send(currentDaemon(this.#overlay, view.root), { type: 'parcel', parcel });
  }

  #takeParcel(): readonly JobReport[] | undefined {
    const parcel = this.#parcel;
    this.#parcel = undefined;
    parcel?.timer.cancel();
    return parcel?.inputs;
  }
}
