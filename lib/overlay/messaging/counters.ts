import type { Stats } from '../types.ts';

type Totals = Pick<Stats, 'messagesSent' | 'messagesDelivered' | 'messagesReplayed' | 'messagesLost'>;

/** Counts one daemon's sends and xcasts, for `stats()`. */
export class MessageCounters {
  readonly #totals = { messagesSent: 0, messagesDelivered: 0, messagesReplayed: 0, messagesLost: 0 };

  get totals(): Totals {
    return this.#totals;
  }

  sent(messages: number): void {
    this.#totals.messagesSent += messages;
  }

  delivered(): void {
    this.#totals.messagesDelivered++;
  }

  replayed(messages: number): void {
    this.#totals.messagesReplayed += messages;
  }

  lost(messages: number): void {
    this.#totals.messagesLost += messages;
  }
}
