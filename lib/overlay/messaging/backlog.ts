import { assert, OverlayError } from '../../errors.ts';
import type { FlowLimits } from '../limits.ts';

/** Counts the sends and xcasts that have not settled, and refuses more when there are too many. */
export class Backlog {
  readonly #limits: FlowLimits;
  #messages = 0;
  #bytes = 0;

  constructor(limits: FlowLimits) {
    this.#limits = limits;
  }

  /**
   * Throws OVERLOADED if there is no room. One stalled topic can fill the backlog, and must not block the other topics.
   * So a call that does not wait `behindOthers` on its own topic is held to twice the limits.
   */
  admit(bytes: number, behindOthers: boolean): void {
    const { maxQueuedMessages, maxQueuedBytes } = this.#limits;
    const factor = behindOthers ? 1 : 2;
    if (this.#messages === 0) return;
    if (this.#messages < factor * maxQueuedMessages && this.#bytes + bytes <= factor * maxQueuedBytes) return;
    throw new OverlayError(
      'OVERLOADED',
      `${this.#messages} sends and xcasts of ${this.#bytes} bytes are waiting already, and the limits are ` +
        `${maxQueuedMessages} and ${maxQueuedBytes}: await them before making more`,
    );
  }

  add(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
  }

  remove(messages: number, bytes: number): void {
    this.add(-messages, -bytes);
    assert(this.#messages >= 0 && this.#bytes >= 0, 'a send or an xcast settles once');
  }
}
