// An overlay whose daemons all live in one process. Nothing can be lost, delayed or cut off there, so one queue keeps
// the guarantees for which daemons on a network need a protocol.

import { assert, messageOf, OverlayError } from '../errors.ts';
import type { Closure, View } from '../overlay/types.ts';
import { decodePayload, encodePayload } from '../overlay/wire/payload.ts';
import { deferred, isThenable } from '../promises.ts';
import { type DaemonId, NO_INCARNATION } from './daemon-id.ts';
import type { JobClock, Overlay } from './overlay.ts';

type Handler = Parameters<Overlay['subscribe']>[1];

interface Membership {
  readonly view: View;
  readonly members: ReadonlyMap<number, LocalDaemon>;
}

const NO_CHANGES = { joined: [], left: [], died: [] };

/** It ends with daemon 0, which is its root. */
export class LocalOverlay {
  readonly root: LocalDaemon;
  readonly clock: JobClock;
  readonly #incarnations = new Map<number, number>();
  /** The newest, which the daemons may not have seen yet. */
  #membership: Membership;
  #queue: (() => void)[] = [];

  constructor(clock: JobClock) {
    const members = new Map<number, LocalDaemon>();
    const view = { epoch: 0, size: 1, root: 0, members: [0], failed: [], changes: NO_CHANGES, deaths: [] };
    this.clock = clock;
    this.#membership = { view, members };
    this.root = new LocalDaemon(this, { daemon: 0, incarnation: 1 }, this.#membership);
    members.set(0, this.root);
  }

  get members(): LocalDaemon[] {
    return [...this.#membership.members.values()];
  }

  /** The new daemon hears nothing before the next turn, by when it must have subscribed. */
  join(daemon: number): LocalDaemon {
    if (this.root.hasEnded) throw new OverlayError('JOIN_FAILED', 'the overlay has ended');
    const members = new Map(this.#membership.members);
    assert(!members.has(daemon), 'a daemon joins only in a free place');
    const incarnation = (this.#incarnations.get(daemon) ?? 0) + 1;
    this.#incarnations.set(daemon, incarnation);
    this.#announce(members, { joined: [daemon] }, []);
    const joiner = new LocalDaemon(this, { daemon, incarnation }, this.#membership);
    members.set(daemon, joiner);
    return joiner;
  }

  /** Runs `step` in a later turn, after all that was queued before it. */
  enqueue(step: () => void): void {
    if (this.#queue.push(step) > 1) return;
    this.clock.defer(() => {
      for (const next of this.#queue.splice(0)) next();
    });
  }

  /** A daemon has ended. */
  remove({ daemon: rank, incarnation }: DaemonId, { reason }: Closure): void {
    if (this.root.hasEnded) {
      const error = new OverlayError('ROOT_LOST', 'the root has ended');
      for (const member of this.members) member.end({ reason: 'root-lost', error });
      return;
    }
    const members = new Map(this.#membership.members);
    members.delete(rank);
    if (reason === 'closed') this.#announce(members, { left: [rank] }, []);
    else this.#announce(members, { died: [rank] }, [{ rank, incarnation, cause: 'gone', heir: null }]);
  }

  #announce(members: Membership['members'], change: Partial<View['changes']>, deaths: View['deaths']): void {
    const last = this.#membership.view;
    const changes = { ...NO_CHANGES, ...change };
    const ascending = (ranks: number[]): number[] => ranks.sort((a, b) => a - b);
    const view = {
      epoch: last.epoch + 1,
      size: Math.max(last.size, ...changes.joined.map((rank) => rank + 1)),
      root: 0,
      members: ascending([...members.keys(), ...changes.joined]),
      failed: ascending([...last.failed, ...changes.died].filter((rank) => rank !== change.joined?.[0])),
      changes,
      deaths,
    };
    const membership = (this.#membership = { view, members });
    for (const member of members.values()) this.enqueue(() => member.see(membership));
  }
}

/** One daemon of a `LocalOverlay`. It is never silent, so its ranks need no lease. */
export class LocalDaemon implements Overlay {
  readonly self: DaemonId;
  readonly clock: JobClock;
  readonly endsWithRoot = true;
  readonly leasedUntilMs = Infinity;
  readonly repairBoundMs = Infinity;
  readonly outageMs = 0;
  readonly parentOf = (daemon: number): number | null => (daemon === 0 ? null : 0);
  readonly #overlay: LocalOverlay;
  readonly #closed = deferred<Closure>();
  readonly #viewListeners: ((view: View) => void)[] = [];
  readonly #handlers = new Map<string, Handler>();
  /** For each topic that a handler holds back, the end of the handling of its latest message. */
  readonly #held = new Map<string, Promise<unknown>>();
  #membership: Membership;
  #hasEnded = false;

  constructor(overlay: LocalOverlay, self: DaemonId, membership: Membership) {
    this.#overlay = overlay;
    this.clock = overlay.clock;
    this.self = self;
    this.#membership = membership;
  }

  get view(): View {
    return this.#membership.view;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  get closed(): Promise<Closure> {
    return this.#closed.promise;
  }

  incarnationOf(daemon: number): number {
    return this.#membership.members.get(daemon)?.self.incarnation ?? NO_INCARNATION;
  }

  onView(listener: (view: View) => void): void {
    this.#viewListeners.push(listener);
  }

  onLoss(): void {}

  setSuspended(): void {}

  subscribe(topic: string, handler: Handler): void {
    this.#handlers.set(topic, handler);
  }

  send(daemon: number, topic: string, payload: unknown): Promise<void> {
    const to = this.#membership.members.get(daemon);
    if (to) return this.#post([to], topic, payload);
    return Promise.reject(new OverlayError('NO_SUCH_PEER', `daemon ${daemon} is not a member`));
  }

  xcast(topic: string, payload: unknown): Promise<void> {
    return this.#post(this.#overlay.members, topic, payload);
  }

  /** Leaves, after what it has sent. */
  async close(): Promise<void> {
    this.#overlay.enqueue(() => this.end({ reason: 'closed' }));
    await this.closed;
  }

  fail(cause: unknown): void {
    const error =
      cause instanceof OverlayError ? cause : new OverlayError('INTERNAL', messageOf(cause), { cause });
    this.end({ reason: 'error', error });
  }

  end(closure: Closure): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#closed.resolve(closure);
    this.#overlay.remove(this.self, closure);
  }

  /** For the overlay. */
  see(membership: Membership): void {
    this.#membership = membership;
    for (const listener of this.#viewListeners) this.#guard(() => listener(membership.view));
  }

  /** Resolves once the handlers have finished, which paces a sender as credit would. Each gets a copy of its own. */
  async #post(to: readonly LocalDaemon[], topic: string, payload: unknown): Promise<void> {
    this.#checkOpen();
    const bytes = encodePayload(payload);
    await new Promise((handled) =>
      this.#overlay.enqueue(() =>
        handled(
          Promise.all(to.map((each) => each.#take(topic, decodePayload(bytes, to.length === 1), this.self))),
        ),
      ),
    );
    this.#checkOpen();
  }

  #take(topic: string, payload: unknown, from: DaemonId): unknown {
    const handle = (): unknown => this.#guard(() => this.#handlers.get(topic)?.(payload, from));
    const handling = this.#held.get(topic)?.then(handle) ?? handle();
    if (!isThenable(handling)) return undefined;
    const held: Promise<unknown> = Promise.resolve(handling)
      .catch((error: unknown) => this.fail(error))
      .then(() => this.#held.get(topic) === held && this.#held.delete(topic));
    this.#held.set(topic, held);
    return held;
  }

  #guard(run: () => unknown): unknown {
    try {
      return this.#hasEnded ? undefined : run();
    } catch (error) {
      return this.fail(error);
    }
  }

  #checkOpen(): void {
    if (this.#hasEnded) throw new OverlayError('CLOSED', 'this daemon is closed');
  }
}
