import { messageOf, OverlayError } from '../errors.ts';
import type { Runtime, Timer } from '../runtime.ts';
import { conforms } from '../validation.ts';
import { type Daemon, idOf, TOPICS } from './daemon.ts';
import type { ClusterLog, Sender } from './log/log.ts';
import { type Heard, StateTransfer } from './log/transfer.ts';
import {
  type Entry,
  type EntryOf,
  entrySchema,
  type MemberRecord,
  type Snapshot,
  snapshotSchema,
} from './log/wire.ts';
import { BatchWriter, type Load } from './log/writer.ts';
import { nameTaken } from './membership.ts';

/** The pause before a call that the overlay had no room for is tried again, and between two tries for a name. */
const RETRY_MS = 100;

export interface StayDeps {
  readonly runtime: Pick<Runtime, 'after' | 'defer' | 'log'>;
  readonly self: { readonly name: string; readonly instance: string; readonly meta: Uint8Array };
  readonly expect: number;
  readonly log: ClusterLog;
  takeLoad(): Load | undefined;
  /** Replaces the log by the snapshot. */
  restore(snapshot: Snapshot): void;
  /** The log or its members may have changed. */
  changed(): void;
  /** Whether the member is alive, and not about to leave. */
  answers(member: MemberRecord): Promise<boolean>;
  /** The replica cannot go on. */
  fail(error: unknown): void;
}

/** A replica's time in one overlay: it gets the state, becomes a member, and follows the log until its daemon ends. */
export class Stay {
  readonly daemon: Daemon;
  readonly id: string;
  readonly writer: BatchWriter;
  readonly #deps: StayDeps;
  readonly #since: number;
  /** Set until this daemon has the state. */
  #transfer: StateTransfer | undefined;
  /** The daemons that it has sent a snapshot. */
  readonly #served = new Set<string>();
  #retry: Timer | undefined;
  #isOver = false;

  /** Call it in the turn in which the daemon started or joined, so that it misses no entry. */
  constructor(deps: StayDeps, daemon: Daemon, hasState: boolean) {
    this.#deps = deps;
    this.daemon = daemon;
    this.id = idOf(daemon);
    this.#since = daemon.view.epoch;
    const { runtime, log } = deps;
    const append = (entry: Entry): Promise<void> => this.#append(entry);
    this.writer = new BatchWriter({
      runtime,
      log,
      append,
      takeLoad: () => deps.takeLoad(),
      confirm: (index) => this.#guard(() => log.confirm(index)),
    });
    daemon.on('view', (view) => this.#guard(() => this.#hear({ view })));
    daemon.on('loss', ({ topic }) => topic === TOPICS.snapshots && this.#transfer?.ask(true));
    daemon.subscribe(TOPICS.log, (entry, { from: rank, incarnation }) => {
      if (conforms(entrySchema, entry)) this.#guard(() => this.#hear({ entry, from: { rank, incarnation } }));
      else runtime.log.warn({ from: rank }, "ignored a malformed entry of the cluster's log");
    });
    daemon.subscribe(TOPICS.snapshots, (snapshot) => {
      if (conforms(snapshotSchema, snapshot)) this.#guard(() => this.#transfer?.snapshotArrived(snapshot));
      else
        deps.fail(
          new OverlayError('JOIN_FAILED', `the cluster could not send its state: ${messageOf(snapshot)}`),
        );
    });
    if (hasState) this.#enter();
    else {
      const received = (snapshot: Snapshot, later: readonly Heard[]): void => this.#received(snapshot, later);
      this.#transfer = new StateTransfer({ daemon, append, received, hopeless: () => this.abandon() });
    }
  }

  get isMember(): boolean {
    return !this.#isOver && !this.#transfer && this.#deps.log.members.withId(this.id) !== undefined;
  }

  /** Ends the daemon at once, so that the replica looks for the cluster anew. To the others that is a death. */
  abandon(): void {
    if (this.#isOver) return;
    this.end();
    this.#deps.changed();
    void this.daemon.close({ signal: AbortSignal.abort() });
  }

  /** Call it when the daemon has ended. */
  end(): void {
    this.#isOver = true;
    this.#retry?.cancel();
    this.writer.close();
  }

  #guard(work: () => void): void {
    if (this.#isOver) return;
    try {
      work();
      this.#deps.changed();
    } catch (error) {
      this.#deps.fail(error);
    }
  }

  #hear(heard: Heard): void {
    if (this.#transfer) return this.#transfer.hear(heard);
    const { log } = this.#deps;
    const before = log.members.all;
    if ('view' in heard) log.viewChanged(heard.view);
    else this.#take(heard.entry, heard.from);
    if (log.members.all === before || !this.isMember) return;
    // A member that has gone may have left items unconfirmed, and a quorum may be back.
    if (this.#isOldest && log.last > log.applied) this.writer.flushTail();
    else this.writer.wake();
  }

  get #isOldest(): boolean {
    return this.#deps.log.members.all[0]?.id === this.id;
  }

  #take(entry: Entry, from: Sender): void {
    const isOwn = idOf(from) === this.id;
    this.#deps.log.receive(entry, from);
    if (entry.type === 'batch' && isOwn) this.writer.batchArrived();
    else if (entry.type === 'enter' && isOwn && !this.isMember) void this.#contestName();
    else if (entry.type === 'hello' && !isOwn && this.#isOldest) this.#serve(entry, from);
  }

  #serve({ serial, again }: EntryOf<'hello'>, to: Sender): void {
    const isThere = (): boolean => !this.#isOver && this.daemon.peer(to.rank)?.incarnation === to.incarnation;
    if ((this.#served.has(idOf(to)) && !again) || !isThere()) return;
    this.#served.add(idOf(to));
    const send = async (payload: Snapshot | string): Promise<void> =>
      this.#whenRoom(async () => isThere() && this.daemon.send(to.rank, TOPICS.snapshots, payload));
    const sendState = async (): Promise<void> => send(this.#deps.log.save(serial));
    // The joiner is told why it gets none, unless one of the two has ended.
    sendState().catch((error: unknown) => send(messageOf(error)).catch(() => {}));
  }

  #received(snapshot: Snapshot, later: readonly Heard[]): void {
    this.#transfer = undefined;
    this.#deps.restore(snapshot);
    for (const heard of later) this.#hear(heard);
    this.#enter();
  }

  #enter(): void {
    const { self, expect } = this.#deps;
    void this.#append({ type: 'enter', ...self, since: this.#since, expect, address: this.daemon.address });
  }

  /** Another has this replica's name. It may be an earlier run of it, which has died and is not evicted yet. */
  async #contestName(): Promise<void> {
    const { log, self, runtime } = this.#deps;
    const holder = log.members.named(self.name) as MemberRecord;
    const isAlive = await this.#deps.answers(holder);
    if (this.#isOver) return;
    if (!isAlive) this.#retry = runtime.after(RETRY_MS, () => this.#enter());
    else this.#deps.fail(nameTaken(self.name, holder.address));
  }

  #append(entry: Entry): Promise<void> {
    return new Promise((resolve) => {
      this.#whenRoom(() => this.daemon.xcast(TOPICS.log, entry)).then(resolve, (error: unknown) => {
        if ((error as OverlayError).code !== 'CLOSED') this.#deps.fail(error);
      });
    });
  }

  /** Repeats a call for as long as the overlay has no room for it. */
  async #whenRoom(call: () => Promise<unknown>): Promise<void> {
    for (;;) {
      try {
        await call();
        return;
      } catch (error) {
        if ((error as OverlayError).code !== 'OVERLOADED') throw error;
      }
      await new Promise<void>((resolve) => this.#deps.runtime.after(RETRY_MS, resolve));
    }
  }
}
