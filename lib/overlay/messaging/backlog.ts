import { OverlayError } from '../../errors.ts';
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
   * Throws OVERLOADED if there is no room. A stalled topic can fill the backlog, so a call that is not
   * `behindOthers` on its own topic may use as much again.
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
  }
}
