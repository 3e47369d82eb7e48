import type { Timer } from '../../runtime.ts';
import type { Input } from '../controller/inputs.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Overlay } from '../overlay.ts';
import { TOPICS, xcastPatiently } from '../overlay.ts';
import type { Entry } from './entries.ts';

/**
 * Puts this daemon's inputs into the log, in order. One batch is on its way at a time, until it comes back
 * from the root; what happens meanwhile travels together in the next. So the busier a daemon, the fewer
 * entries it needs for each input, and a batch that the overlay had no room for is never overtaken.
 */
export class Outbox {
  readonly #overlay: Overlay;
  readonly #timeMs: () => number;
  readonly #queue: { readonly input: Input; readonly spread: (() => void) | undefined }[] = [];
  #urgent = false;
  #inFlight = false;
  #lazy: Timer | undefined;

  constructor(overlay: Overlay, timeMs: () => number) {
    this.#overlay = overlay;
    this.#timeMs = timeMs;
  }

  /** `spread` is called once all living daemons have the input, or this one has closed. */
  put(input: Input, spread?: () => void): void {
    this.#queue.push({ input, spread });
    this.#hurry();
  }

  /** For news that nobody waits for. It leaves with the next that is urgent, or when the first has waited enough. */
  putLazily(input: Input, waitMs: number): void {
    this.#queue.push({ input, spread: undefined });
    this.#lazy ??= this.#overlay.clock.after(waitMs, () => this.#hurry());
  }

  /** The batch on its way is in the log. */
  landed(): void {
    this.#inFlight = false;
    if (this.#urgent) this.#overlay.clock.defer(() => this.#flush());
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
    const entry: Entry = { type: 'inputs', timeMs: this.#timeMs(), inputs: batch.map(({ input }) => input) };
    xcastPatiently(this.#overlay, TOPICS.log, entry).then(
      () => batch.forEach(({ spread }) => spread?.()),
      (error: unknown) => this.#overlay.fail(error),
    );
  }
}
