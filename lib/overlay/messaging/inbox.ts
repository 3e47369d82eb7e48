import type { Loop } from '../link/loop.ts';
import { TimeSlice } from '../link/time-slice.ts';
import type { Handler, MessageInfo } from '../types.ts';
import type { Piece } from '../wire/piece.ts';
import { type Arrival, detach, sizeOf, Topic, type TopicDeps } from './topic.ts';
import { UnclaimedTopics } from './unclaimed.ts';

export interface InboxDeps extends TopicDeps {
  readonly loop: Pick<Loop, 'runtime' | 'guard' | 'wakeForTraffic'>;
}

/**
 * Where sends and xcasts wait for their handlers. A message for a topic with a subscriber keeps its sender's credit
 * until it has been handled, which is how a slow handler slows its senders.
 */
export class Inbox {
  readonly #deps: InboxDeps;
  readonly #topics = new Map<string, Topic>();
  readonly #unclaimed: UnclaimedTopics;
  /** The topics whose handlers are to run in the next turn, in this order. */
  readonly #due = new Set<Topic>();
  readonly #slice: TimeSlice;

  constructor(deps: InboxDeps) {
    this.#deps = deps;
    this.#slice = new TimeSlice(deps.loop.runtime);
    this.#unclaimed = new UnclaimedTopics({
      warn: (warning) => deps.warn(warning),
      discarded: (topic) => {
        if (!topic.inUse) this.#topics.delete(topic.name);
      },
    });
  }

  get drained(): boolean {
    return [...this.#topics.values()].every((topic) => topic.drained);
  }

  /** How many messages wait for a handler that has subscribed. */
  get unhandled(): number {
    return [...this.#topics.values()].reduce(
      (sum, topic) => sum + (topic.subscribed ? topic.unhandled : 0),
      0,
    );
  }

  /** The handler first runs in a later turn, never from inside this call. */
  subscribe(name: string, handler: Handler): () => void {
    const topic = this.#topic(name);
    const unsubscribe = topic.subscribe(handler);
    this.#unclaimed.remove(topic);
    this.#schedule(topic);
    return () => {
      if (unsubscribe()) this.#schedule(topic);
    };
  }

  /** `handled` is called when the piece no longer counts against its sender's credit. */
  add(piece: Piece, info: MessageInfo, handled?: () => void): void {
    const topic = this.#topic(piece.topic);
    const arrival: Arrival = { piece, info: Object.freeze(info), handled };
    if (!this.#unclaimed.has(topic)) {
      topic.push(arrival);
      // An xcast is handled at once, so that it stays ahead of the log's next entry. The applier has its own time slice.
      this.#pump(topic, info.kind === 'xcast' && topic.arrivals.length === 1);
      if (topic.arrivals.last === arrival) detach(arrival);
    } else if (piece.shape !== 'lost') this.#unclaimed.keep(topic, arrival);
    // A loss is announced in its place among a topic's messages, but this topic may never get a subscriber.
    else topic.announceLoss(piece, info);
  }

  /** These daemons have been removed. What has come of their unfinished messages is freed when the handlers get there. */
  forget(ranks: readonly number[]): void {
    for (const topic of this.#topics.values()) {
      if (!topic.inUse || this.#unclaimed.has(topic)) continue;
      for (const from of ranks) {
        topic.push({
          piece: null,
          info: { from, incarnation: 0, epoch: 0, kind: 'send' },
          handled: undefined,
        });
      }
      this.#pump(topic);
    }
  }

  /** Runs the handlers that could not run when their messages arrived, for one time slice. */
  step(): void {
    this.#slice.renew();
    for (const topic of this.#due) {
      if (this.#slice.spent) break;
      this.#due.delete(topic);
      this.#pump(topic);
    }
    this.#slice.renew();
    if (this.#due.size > 0) this.#deps.loop.wakeForTraffic();
  }

  *waiting(): Generator<{ messages: number; bytes: number }> {
    for (const topic of this.#topics.values()) for (const arrival of topic.arrivals) yield sizeOf(arrival);
  }

  #topic(name: string): Topic {
    const known = this.#topics.get(name);
    if (known) return known;
    const { loop } = this.#deps;
    const topic: Topic = new Topic(this.#deps, name, () =>
      loop.guard(() => {
        this.#pump(topic);
        loop.wakeForTraffic();
      }),
    );
    this.#topics.set(name, topic);
    return topic;
  }

  #schedule(topic: Topic): void {
    this.#due.add(topic);
    this.#deps.loop.wakeForTraffic();
  }

  #pump(topic: Topic, urgent = false): void {
    if (topic.pump(() => !urgent && this.#slice.spent)) this.#schedule(topic);
    if (topic.subscribed) return;
    if (!topic.inUse) {
      this.#unclaimed.remove(topic);
      if (this.#topics.get(topic.name) === topic) this.#topics.delete(topic.name);
    } else if (!this.#unclaimed.has(topic)) this.#unclaimed.add(topic);
  }
}
