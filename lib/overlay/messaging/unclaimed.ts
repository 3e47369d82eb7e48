import { LIMITS } from '../limits.ts';
import type { Warning } from '../types.ts';
import { type Arrival, detach, sizeOf, type Topic } from './topic.ts';

interface Size {
  messages: number;
  bytes: number;
}

interface Account extends Size {
  /** True once the topic's newest messages are being dropped, and the warning has been given. */
  overflowed: boolean;
}

export interface UnclaimedTopicsDeps {
  warn(warning: Warning): void;
  /** The topic's waiting messages have been dropped. */
  discarded(topic: Topic): void;
}

/**
 * Bounds the messages that wait for a topic's first subscriber. Nobody may ever subscribe, so these messages give their
 * senders' credit back at once, and only the limit here keeps them from filling the memory.
 */
export class UnclaimedTopics {
  readonly #deps: UnclaimedTopicsDeps;
  /** Oldest first. */
  readonly #accounts = new Map<Topic, Account>();
  readonly #total: Size = { messages: 0, bytes: 0 };

  constructor(deps: UnclaimedTopicsDeps) {
    this.#deps = deps;
  }

  has(topic: Topic): boolean {
    return this.#accounts.has(topic);
  }

  /** The topic has messages and no handler. */
  add(topic: Topic): void {
    const account = { messages: 0, bytes: 0, overflowed: false };
    this.#accounts.set(topic, account);
    for (const arrival of topic.arrivals) this.#charge(account, arrival);
    if (!this.#makeRoom(topic, { messages: 0, bytes: 0 })) this.#discard(topic);
  }

  /** Does nothing if the topic is not here. */
  remove(topic: Topic): void {
    const account = this.#accounts.get(topic);
    this.#accounts.delete(topic);
    this.#total.messages -= account?.messages ?? 0;
    this.#total.bytes -= account?.bytes ?? 0;
  }

  /** Keeps one more arrival of a topic that is here, or drops it for lack of room. */
  keep(topic: Topic, arrival: Arrival): void {
    const account = this.#accounts.get(topic) as Account;
    if (account.overflowed || !this.#makeRoom(topic, sizeOf(arrival))) {
      if (!account.overflowed) this.#warn(topic, 'further messages');
      account.overflowed = true;
      return arrival.handled?.();
    }
    detach(arrival);
    topic.push(arrival);
    this.#charge(account, arrival);
  }

  #charge(account: Account, arrival: Arrival): void {
    const { messages, bytes } = sizeOf(arrival);
    for (const total of [account, this.#total]) {
      total.messages += messages;
      total.bytes += bytes;
    }
    arrival.handled?.();
    arrival.handled = undefined;
  }

  /** Older topics are dropped to make room, since a newer topic is more likely to get its subscriber soon. */
  #makeRoom(topic: Topic, { messages, bytes }: Size): boolean {
    const total = this.#total;
    const fits = (): boolean =>
      total.messages + messages <= LIMITS.maxUnclaimedMessages &&
      total.bytes + bytes <= LIMITS.maxUnclaimedBytes;
    for (const older of this.#accounts.keys()) {
      if (fits() || older === topic) break;
      this.#discard(older);
    }
    return fits();
  }

  #discard(topic: Topic): void {
    this.#warn(topic, 'the waiting messages');
    this.remove(topic);
    topic.discard();
    this.#deps.discarded(topic);
  }

  #warn({ name }: Topic, what: string): void {
    const limit = `${LIMITS.maxUnclaimedMessages} messages and ${LIMITS.maxUnclaimedBytes} bytes`;
    const message = `dropping ${what} of the topic ${JSON.stringify(name)}: it has no subscriber, and at most ${limit} can wait for one`;
    this.#deps.warn({ code: 'NO_SUBSCRIBER', message, topic: name });
  }
}
