import type { OverlayError } from '../errors.ts';
import type { CallOptions } from '../overlay/types.ts';
import { decodePayload, encodePayload } from '../overlay/wire/payload.ts';
import { type Daemon, TOPICS } from './daemon.ts';
import { type Membership, peerFailed } from './membership.ts';
import type { ClusterMessageInfo } from './types.ts';

type Handler = (payload: unknown, info: ClusterMessageInfo) => unknown;

interface Subscription {
  readonly topic: string;
  readonly handler: Handler;
  unsubscribe?: () => void;
}

/** The user's sends and xcasts, by name. A message carries its sender's name, since it may overtake that news. */
export class NamedTopics {
  readonly #name: string;
  readonly #membership: Pick<Membership, 'now' | 'whenPresent' | 'named'>;
  readonly #subscriptions = new Set<Subscription>();
  #daemon: Daemon | undefined;

  constructor(name: string, membership: Pick<Membership, 'now' | 'whenPresent' | 'named'>) {
    this.#name = name;
    this.#membership = membership;
  }

  /** Carries the subscriptions over to a new daemon. */
  attach(daemon: Daemon): void {
    this.#daemon = daemon;
    for (const subscription of this.#subscriptions) this.#bind(subscription);
  }

  subscribe(topic: string, handler: Handler): () => void {
    const subscription: Subscription = { topic, handler };
    this.#subscriptions.add(subscription);
    this.#bind(subscription);
    return () => {
      this.#subscriptions.delete(subscription);
      subscription.unsubscribe?.();
    };
  }

  async send(to: string, topic: string, payload: unknown, options: CallOptions | undefined): Promise<void> {
    const message = this.#messageOf(payload);
    const membership = this.#membership;
    try {
      await membership.whenPresent(options?.signal, ({ daemon }) =>
        daemon.send(membership.named(to).rank, TOPICS.user + topic, message, options),
      );
    } catch (error) {
      throw (error as OverlayError).code === 'PEER_FAILED' ? peerFailed(to) : error;
    }
  }

  async xcast(topic: string, payload: unknown, options: CallOptions | undefined): Promise<void> {
    const message = this.#messageOf(payload);
    await this.#membership.whenPresent(options?.signal, ({ daemon }) =>
      daemon.xcast(TOPICS.user + topic, message, options),
    );
  }

  /** A call that has to wait takes a copy, since the caller may change the payload meanwhile. */
  #messageOf(payload: unknown): unknown {
    return [this.#name, this.#membership.now ? payload : decodePayload(encodePayload(payload), true)];
  }

  #bind(subscription: Subscription): void {
    const { topic, handler } = subscription;
    const unsubscribe = this.#daemon?.subscribe<[string, unknown]>(
      TOPICS.user + topic,
      ([from, payload], { kind }) => handler(payload, { from, kind }),
    );
    if (unsubscribe) subscription.unsubscribe = unsubscribe;
  }
}
