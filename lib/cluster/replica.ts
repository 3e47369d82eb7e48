import { messageOf, OverlayError } from '../errors.ts';
import { deferred } from '../promises.ts';
import { conforms } from '../validation.ts';
import { type Daemon, TOPICS } from './daemon.ts';
import { Poller } from './discovery/poller.ts';
import { type Answer, decodeQuestion, encodeWord, type Question } from './discovery/protocol.ts';
import { Seeker } from './discovery/seeker.ts';
import { SeedWatch } from './discovery/watch.ts';
import type { ClusterHost } from './host.ts';
import { Leader } from './leader.ts';
import { ClusterLog } from './log/log.ts';
import { ConfirmedState } from './log/state.ts';
import type { MemberRecord, Snapshot } from './log/wire.ts';
import { Membership } from './membership.ts';
import type { ReplicaSettings } from './options.ts';
import { Port } from './port.ts';
import { Caller } from './requests/caller.ts';
import { Responder } from './requests/responder.ts';
import { requestMessage } from './requests/wire.ts';
import { Stay } from './stay.ts';
import { OpenSubmits } from './submissions.ts';
import { NamedTopics } from './topics.ts';
import type { ClusterClosure, ClusterStats, ClusterWarning, Leadership } from './types.ts';

export interface ReplicaListener {
  members(members: readonly MemberRecord[]): void;
  warning(warning: ClusterWarning): void;
}

const COMMANDS_LOST: ClusterWarning = {
  code: 'COMMANDS_LOST',
  message:
    'the cluster has formed again, from the newest state that its replicas held. Some came back empty, so confirmed commands may have been lost',
};

const RIVAL_FOUND: ClusterWarning = {
  code: 'COMMANDS_LOST',
  message:
    'the seeds led to a second cluster, so expect is less than the number of replicas. This replica has dropped its state for that of the other',
};

/** One replica, through all its overlays. It wires the parts of lib/cluster together, and none of them knows it. */
export class ClusterReplica {
  readonly state: ConfirmedState;
  readonly membership = new Membership();
  readonly submits: OpenSubmits;
  readonly topics: NamedTopics;
  readonly caller: Caller;
  readonly responder: Responder;
  readonly #host: ClusterHost;
  readonly #settings: ReplicaSettings;
  readonly #listener: ReplicaListener;
  readonly #self: { readonly name: string; readonly instance: string };
  readonly #log: ClusterLog;
  readonly #port: Port;
  readonly #poller: Poller;
  readonly #seeker: Seeker;
  readonly #leaders = new Map<Leader, string>();
  readonly #ending = new AbortController();
  readonly #ready = deferred();
  readonly #closed = deferred<ClusterClosure>();
  #stay: Stay | undefined;
  /** The daemon that this replica founded last. It has the state from the start. */
  #founded: Daemon | undefined;
  #awaitsFounders = true;
  #isLeaving = false;
  #error: OverlayError | undefined;
  #joins = 0;
  #tickets = 0;

  constructor(host: ClusterHost, settings: ReplicaSettings, listener: ReplicaListener) {
    const { runtime } = host;
    const { name } = settings;
    const instance = host.newId();
    this.#host = host;
    this.#settings = settings;
    this.#listener = listener;
    this.#self = { name, instance };
    this.submits = new OpenSubmits(() => this.#stay?.isMember && this.#stay.writer.wake());
    this.state = new ConfirmedState(
      (by, serial, outcome) => by === instance && this.submits.commandApplied(serial, outcome),
    );
    this.topics = new NamedTopics(name, this.membership);
    this.caller = new Caller({ runtime, name, membership: this.membership });
    this.responder = new Responder(runtime, name);
    const log = (this.#log = new ClusterLog(this.state));
    const port = (this.#port = new Port(host, (batch) => {
      const question = decodeQuestion(batch);
      return question && encodeWord(this.#answer(question));
    }));
    const poller = (this.#poller = new Poller(
      host,
      settings.timeoutMs,
      (localHost) => (port.localHost = localHost),
    ));
    this.#seeker = new Seeker({
      runtime,
      settings,
      instance,
      poller,
      progress: () => log.progress,
      formerAddresses: () => log.members.all.map(({ address }) => address),
      found: (allHoldState) => this.#found(allHoldState),
      join: (options) => port.join({ ...options, reuseRank: true, strategy: settings.overlay.strategy }),
    });
    void this.#live();
  }

  /** Resolves once this replica is a member, and so are all those with whom it has founded the cluster. */
  get ready(): Promise<void> {
    return this.#ready.promise;
  }

  get closed(): Promise<ClusterClosure> {
    return this.#closed.promise;
  }

  /** Why the first join has not ended yet. */
  get obstacle(): string {
    if (!this.#stay) return this.#seeker.summary;
    return this.#stay.isMember ? 'not all replicas have joined' : 'the members did not admit this replica';
  }

  stats(): ClusterStats {
    const { now } = this.membership;
    return {
      overlayId: now?.daemon.overlayId,
      members: now?.members.length ?? 0,
      hasQuorum: now !== undefined && this.#log.members.hasQuorum && !now.daemon.isolated,
      joins: this.#joins,
      commandsApplied: this.state.commandsApplied,
      openSubmits: this.submits.size,
      openRequests: this.caller.size,
      leading: [...this.#leaders].flatMap(([leader, name]) => (leader.isLeading ? name : [])),
    };
  }

  lead(name: string, work: (leadership: Leadership) => unknown): Promise<void> {
    if (this.#isLeaving) throw new OverlayError('CLOSED', 'this replica is closing');
    const deps = {
      runtime: this.#host.runtime,
      instance: this.#self.instance,
      wallTimeMs: () => this.#host.wallTimeMs(),
      newTicket: () => ++this.#tickets,
      seat: () => (this.#stay?.isMember ? this.#stay : undefined),
      lock: () => this.state.locks.get(name),
    };
    const leader = new Leader(deps, name, work);
    this.#leaders.set(leader, name);
    leader.review();
    return leader.done.finally(() => this.#leaders.delete(leader));
  }

  /** Lets the leaders and the open submits finish, for half of the time at most, and then leaves. */
  async leave(timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
    if (this.#isLeaving) return;
    const { runtime } = this.#host;
    const endMs = runtime.now() + timeoutMs;
    const patience = deferred();
    const timer = runtime.after(timeoutMs / 2, patience.resolve);
    const hurry = (): void => patience.resolve();
    this.#isLeaving = true;
    signal?.addEventListener('abort', hurry);
    for (const leader of this.#leaders.keys()) leader.resign();
    const work = Promise.allSettled(Array.from(this.#leaders.keys(), ({ done }) => done));
    if (!signal?.aborted)
      await Promise.race([
        work.then(() => (this.stats().hasQuorum ? this.submits.drained() : undefined)),
        patience.promise,
      ]);
    signal?.removeEventListener('abort', hurry);
    timer.cancel();
    this.#stop();
    await this.#stay?.daemon.close({ timeoutMs: Math.max(0, endMs - runtime.now()), signal });
  }

  /** Ends the replica at once. */
  fail(cause: unknown): void {
    if (this.#ending.signal.aborted) return;
    this.#error =
      cause instanceof OverlayError ? cause : new OverlayError('INTERNAL', messageOf(cause), { cause });
    this.#host.runtime.log.error({ code: this.#error.code }, this.#error.message);
    this.#isLeaving = true;
    for (const leader of this.#leaders.keys()) leader.resign();
    this.#stop();
    this.#stay?.abandon();
  }

  #stop(): void {
    const cause = this.#error;
    const error = new OverlayError('CLOSED', `this replica is closed${cause ? `: ${cause.message}` : ''}`, {
      cause,
    });
    this.#ending.abort();
    this.#poller.close();
    this.membership.close(error);
    this.submits.fail(error);
    this.caller.fail(error);
  }

  async #live(): Promise<void> {
    const { signal } = this.#ending;
    try {
      while (!signal.aborted) await this.#stayIn(await this.#seeker.seek(signal));
    } catch (error) {
      this.fail(error);
    }
    this.#port.close();
    this.#ready.reject(this.#error ?? new OverlayError('CLOSED', 'this replica is closed'));
    this.#closed.resolve(this.#error ? { error: this.#error } : {});
  }

  #found(allHoldState: boolean): Daemon {
    const daemon = (this.#founded = this.#port.found(this.#settings.overlay));
    this.#changeLog(() => this.#log.found(this.#settings.expect, daemon, !allHoldState));
    return daemon;
  }

  #restore(snapshot: Snapshot): void {
    const log = this.#log;
    const isSameLog = log.lineage === snapshot.lineage && log.generation === snapshot.generation;
    const confirmed = isSameLog ? log.applied : 0;
    this.#changeLog(() => log.restore(snapshot));
    // This replica may have known of more confirmed items than the sender did, and its state must not go back.
    log.confirm(confirmed);
  }

  #changeLog(change: () => void): void {
    const log = this.#log;
    const { lineage, generation } = log;
    change();
    this.submits.restart(this.state.lastSerialOf(this.#self.instance));
    if (generation === 0) return;
    if (log.lineage !== lineage) this.#listener.warning(RIVAL_FOUND);
    else if (log.lossyGeneration > generation) this.#listener.warning(COMMANDS_LOST);
  }

  async #stayIn(daemon: Daemon): Promise<void> {
    const { runtime } = this.#host;
    const deps = {
      runtime,
      self: { ...this.#self, meta: this.#settings.meta },
      expect: this.#settings.expect,
      log: this.#log,
      takeLoad: () => this.submits.takeLoad(),
      restore: (snapshot: Snapshot) => this.#restore(snapshot),
      changed: () => this.#changed(),
      answers: (member: MemberRecord) => this.#answers(member),
      fail: (error: unknown) => this.fail(error),
    };
    const stay = (this.#stay = new Stay(deps, daemon, daemon === this.#founded));
    this.#serveThrough(daemon);
    const watch = new SeedWatch({
      ...deps,
      settings: this.#settings,
      self: this.#self,
      poller: this.#poller,
      stay,
    });
    // One of the founders may have died before it could join.
    const patience = runtime.after(this.#settings.timeoutMs, () => {
      this.#awaitsFounders = false;
      if (stay.isMember) this.#handOver();
    });
    if (this.#ending.signal.aborted) stay.abandon();
    const { reason, error } = await daemon.closed;
    stay.end();
    this.#stay = undefined;
    watch.stop();
    patience.cancel();
    this.#changed();
    this.responder.daemonEnded();
    if (reason === 'error') this.fail(error);
    else if (!this.#isLeaving) runtime.log.warn({ reason }, 'out of the cluster; joining again');
  }

  #serveThrough(daemon: Daemon): void {
    this.topics.attach(daemon);
    daemon.on('view', () => this.responder.viewChanged());
    // When a daemon is given up, the calls that were open reject, and the replica sends its own entries again.
    daemon.on(
      'warning',
      (warning) => (warning.code !== 'UNDELIVERED' || this.#isLeaving) && this.#listener.warning(warning),
    );
    daemon.subscribe(TOPICS.requests, (message, { from: rank, incarnation }) => {
      if (!conforms(requestMessage, message))
        this.#host.runtime.log.warn({ from: rank }, 'ignored a malformed request');
      else if (message.type === 'request') this.responder.requested(message, daemon, { rank, incarnation });
      else if (message.type === 'cancel') this.responder.cancelled(message.id, { rank, incarnation });
      else this.caller.answered(message);
    });
  }

  #changed(): void {
    const { membership } = this;
    const { members, applied } = this.#log;
    const now = this.#stay?.isMember ? { daemon: this.#stay.daemon, members: members.all } : undefined;
    for (const leader of this.#leaders.keys()) leader.review();
    this.submits.logApplied(applied);
    if (now?.members === membership.now?.members) return;
    if (!membership.now) this.#joins++;
    membership.update(now);
    this.caller.membersChanged();
    this.#listener.members(now?.members ?? []);
    if (now && (members.isComplete || !this.#awaitsFounders)) this.#handOver();
  }

  #handOver(): void {
    this.responder.handedOver();
    this.#ready.resolve();
  }

  #answer(question: Question): Answer {
    if (this.#isLeaving) return { type: 'busy', ...this.#self };
    const stay = this.#stay;
    if (!stay) return this.#seeker.answer(question);
    const { daemon } = stay;
    if (!stay.isMember || daemon.isolated) return { type: 'busy', ...this.#self };
    const { members } = this.#log;
    const rank = members.rankOf(question.name) ?? null;
    const listsAsker = members.named(question.name)?.instance === question.instance;
    return {
      type: 'member',
      ...this.#self,
      overlay: daemon.overlayId,
      members: members.all.length,
      rank,
      listsAsker,
    };
  }

  async #answers({ address, instance }: MemberRecord): Promise<boolean> {
    const reply = await this.#poller.ask(address, { type: 'status', ...this.#self });
    return reply.type === 'member' && reply.instance === instance;
  }
}
