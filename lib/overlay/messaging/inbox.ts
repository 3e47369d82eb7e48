import { unshared } from '../../bytes.ts';
import type { Core } from '../core.ts';
import { LIMITS } from '../limits.ts';
import type { Handler, MessageInfo } from '../types.ts';
import type { Piece } from '../wire/piece.ts';
import { TimeSlice } from './slice.ts';
import { type Arrival, sizeOf, Topic } from './topic.ts';

interface Unclaimed {
  messages: number;
  bytes: number;
  /** Its newest messages are being dropped, and the warning has been given. */
  overflowed: boolean;
}

/** A piece that has to wait must not keep the whole batch that it came in alive. */
function detach(arrival: Arrival): void {
  const { piece } = arrival;
  if (piece && piece.shape !== 'lost') arrival.piece = { ...piece, data: unshared(piece.data) };
}

/**
 * Where sends and xcasts wait for their handlers. A message for a subscribed topic keeps its sender's credit
 * until it is handled. One for another topic does not, and so waits only within a limit.
 */
export class Inbox {
  readonly #core: Core;
  readonly #topics = new Map<string, Topic>();
  /** Topics with messages but no handler, oldest first. */
  readonly #unclaimed = new Map<Topic, Unclaimed>();
  readonly #unclaimedTotal = { messages: 0, bytes: 0 };
  /** Topics to pump in the next turn, in this order. */
  readonly #due = new Set<Topic>();
  readonly #slice: TimeSlice;

  constructor(core: Core) {
    this.#core = core;
    this.#slice = new TimeSlice(core.loop.runtime);
  }

  get drained(): boolean {
    return [...this.#topics.values()].every((topic) => topic.drained);
  }

  subscribe(name: string, handler: Handler): () => void {
    const topic = this.#topic(name);
    const subscription = { handler };
    topic.handlers = [...topic.handlers, subscription];
    this.#claim(topic);
    this.#review(topic);
    return () => {
      if (!topic.handlers.includes(subscription)) return;
      topic.handlers = topic.handlers.filter((each) => each !== subscription);
      this.#review(topic);
    };
  }

  add(piece: Piece, info: MessageInfo, handled?: () => void): void {
    const topic = this.#topic(piece.topic);
    const arrival: Arrival = { piece, info: Object.freeze(info), handled };
    const unclaimed = this.#unclaimed.get(topic);
    if (unclaimed && piece.shape === 'lost') {
      // Nobody may ever subscribe, and a loss must not go untold.
      const { topic: name, first, messages: count } = piece;
      if (count > 0)
        this.#core.lost({ from: info.from, to: this.#core.self.rank, topic: name, first, count });
    } else if (unclaimed) this.#park(topic, unclaimed, arrival);
    else {
      topic.arrivals.push(arrival);
      // An xcast must not fall behind the next entry. The log is applied in slices of its own.
      this.#pump(topic, info.kind === 'xcast' && topic.arrivals.length === 1);
      if (topic.arrivals.last === arrival) detach(arrival);
    }
  }

  /** Frees what is left of these daemons' unfinished messages, once the handlers get that far. */
  forget(ranks: readonly number[]): void {
    for (const topic of this.#topics.values()) {
      if (!topic.inUse || this.#unclaimed.has(topic)) continue;
      for (const from of ranks) {
        topic.arrivals.push({
          piece: null,
          info: { from, incarnation: 0, epoch: 0, kind: 'send' },
          handled: undefined,
        });
      }
      this.#pump(topic);
    }
  }

  /** Handlers never run from inside `subscribe`. */
  step(): void {
    this.#slice.renew();
    for (const topic of this.#due) {
      if (this.#slice.spent) break;
      this.#due.delete(topic);
      this.#pump(topic);
    }
    this.#slice.renew();
    if (this.#due.size > 0) this.#core.loop.wakeForTraffic();
  }

  *waiting(): Generator<{ messages: number; bytes: number }> {
    for (const topic of this.#topics.values()) for (const arrival of topic.arrivals) yield sizeOf(arrival);
  }

  #topic(name: string): Topic {
    const known = this.#topics.get(name);
    if (known) return known;
    const { loop } = this.#core;
    const topic: Topic = new Topic(this.#core, name, () =>
      loop.guard(() => {
        this.#pump(topic);
        loop.wakeForTraffic();
      }),
    );
    this.#topics.set(name, topic);
    return topic;
  }

  #review(topic: Topic): void {
    this.#due.add(topic);
    this.#core.loop.wakeForTraffic();
  }

  #pump(topic: Topic, urgent = false): void {
    if (topic.pump(() => !urgent && this.#slice.spent)) this.#review(topic);
    if (topic.handlers.length > 0) return;
    if (!topic.inUse) {
      this.#claim(topic);
      if (this.#topics.get(topic.name) === topic) this.#topics.delete(topic.name);
    } else if (!this.#unclaimed.has(topic)) this.#disown(topic);
  }

  #disown(topic: Topic): void {
    const unclaimed = { messages: 0, bytes: 0, overflowed: false };
    this.#unclaimed.set(topic, unclaimed);
    for (const arrival of topic.arrivals) this.#charge(unclaimed, arrival);
    if (!this.#makeRoom(topic, { messages: 0, bytes: 0 })) this.#evict(topic);
  }

  #park(topic: Topic, unclaimed: Unclaimed, arrival: Arrival): void {
    if (unclaimed.overflowed || !this.#makeRoom(topic, sizeOf(arrival))) {
      if (!unclaimed.overflowed) this.#warn(topic, 'further messages');
      unclaimed.overflowed = true;
      return arrival.handled?.();
    }
    detach(arrival);
    topic.arrivals.push(arrival);
    this.#charge(unclaimed, arrival);
  }

  #charge(unclaimed: Unclaimed, arrival: Arrival): void {
    const { messages, bytes } = sizeOf(arrival);
    for (const total of [unclaimed, this.#unclaimedTotal]) {
      total.messages += messages;
      total.bytes += bytes;
    }
    arrival.handled?.();
    arrival.handled = undefined;
  }

  /** Topics that were abandoned long ago give way to one whose subscriber may be about to come. */
  #makeRoom(topic: Topic, { messages, bytes }: { messages: number; bytes: number }): boolean {
    const total = this.#unclaimedTotal;
    const fits = (): boolean =>
      total.messages + messages <= LIMITS.maxUnclaimedMessages &&
      total.bytes + bytes <= LIMITS.maxUnclaimedBytes;
    for (const older of this.#unclaimed.keys()) {
      if (fits() || older === topic) break;
      this.#evict(older);
    }
    return fits();
  }

  #evict(topic: Topic): void {
    this.#warn(topic, 'the waiting messages');
    this.#claim(topic);
    topic.discard();
    if (!topic.inUse) this.#topics.delete(topic.name);
  }

  #claim(topic: Topic): void {
    const unclaimed = this.#unclaimed.get(topic);
    this.#unclaimed.delete(topic);
    this.#unclaimedTotal.messages -= unclaimed?.messages ?? 0;
    this.#unclaimedTotal.bytes -= unclaimed?.bytes ?? 0;
  }

  #warn({ name }: Topic, what: string): void {
    const limit = `${LIMITS.maxUnclaimedMessages} messages and ${LIMITS.maxUnclaimedBytes} bytes`;
    const message = `dropping ${what} of the topic ${JSON.stringify(name)}: it has no subscriber, and at most ${limit} can wait for one`;
    this.#core.warn({ code: 'NO_SUBSCRIBER', message, topic: name });
  }
}
