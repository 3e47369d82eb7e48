import { Fences } from './fence/fences.ts';
import { FenceRelay } from './fence/relay.ts';
import type { Answer } from './link/answer.ts';
import type { Call } from './link/call.ts';
import { Reception } from './link/reception.ts';
import { ListeningClock, type Timing, timingOf } from './link/timing.ts';
import { Applier } from './consensus/log/applier.ts';
import { Branch } from './consensus/log/branch.ts';
import type { Log } from './consensus/log/log.ts';
import { Proposals } from './consensus/log/proposals.ts';
import type { Loop } from './link/loop.ts';
import { Ending } from './consensus/membership/ending.ts';
import { Lease } from './consensus/membership/lease.ts';
import type { Roster, Slot } from './consensus/membership/roster.ts';
import { Backlog } from './messaging/backlog.ts';
import { Inbox } from './messaging/inbox.ts';
import { QUESTIONS_TOPIC, Questions } from './messaging/questions.ts';
import { Router } from './messaging/router.ts';
import { Streams } from './messaging/streams.ts';
import { Xcasts } from './messaging/xcasts.ts';
import type { Settings } from './options.ts';
import { type Mandate, Root } from './consensus/root/root.ts';
import { Seeker } from './consensus/election/seeker.ts';
import { Voter } from './consensus/election/voter.ts';
import type { Closure, Loss, MemberEvents, Warning } from './types.ts';
import { readEntry } from './wire/entries.ts';
import { FrameType, typeOf } from './wire/frame.ts';
import { bye, type MessageOf, type Purpose, type Standing } from './wire/messages.ts';
import { pack, WireError } from './wire/codec.ts';

export interface CoreHost {
  /** The view that admits this daemon has been applied. */
  admitted(): void;
  emit<K extends keyof MemberEvents>(event: K, value: MemberEvents[K][0]): void;
  /** The core has said its last words. Its timers and connections are the host's to clear. */
  stopped(closure: Closure, rootClosed: boolean): void;
  /** By nonce, addresses that are known to work, and so are better than what a daemon says of itself. */
  readonly reachedAt: ReadonlyMap<string, string>;
}

/** One incarnation's protocol: it holds the parts, and runs them in order once a turn. */
export class Core {
  readonly loop: Loop;
  readonly host: CoreHost;
  readonly settings: Settings;
  readonly timing: Timing;
  readonly self: Slot;
  readonly log: Log;
  readonly clock: ListeningClock;
  readonly calls = new Set<Call>();
  readonly answers = new Set<Answer>();
  readonly counters = { messagesSent: 0, messagesDelivered: 0, messagesReplayed: 0, messagesLost: 0 };

  readonly reception = new Reception(this);
  readonly router = new Router(this);
  readonly ending = new Ending(this);
  readonly xcasts = new Xcasts(this);
  readonly fenceRelay = new FenceRelay(this);
  readonly seeker = new Seeker(this);
  readonly inbox: Inbox;
  readonly applier: Applier;
  readonly lease: Lease;
  readonly branch: Branch;
  readonly voter: Voter;
  readonly proposals: Proposals;
  readonly backlog: Backlog;
  readonly streams: Streams;
  readonly fences: Fences;
  readonly questions: Questions;
  root: Root | undefined;

  #chores: (() => void)[] = [];
  #helloSerial = 0;

  constructor(loop: Loop, host: CoreHost, settings: Settings, log: Log, self: Slot) {
    this.loop = loop;
    this.host = host;
    this.settings = settings;
    this.timing = timingOf(settings.keepalive);
    this.self = self;
    this.log = log;
    this.clock = new ListeningClock(loop.runtime, this.timing, (ms) => this.#paused(ms));
    this.inbox = new Inbox(this);
    this.applier = new Applier(this);
    this.lease = new Lease(this);
    this.branch = new Branch(this);
    this.voter = new Voter(this);
    this.proposals = new Proposals(this);
    this.backlog = new Backlog(settings.limits);
    this.streams = new Streams(this);
    this.fences = new Fences(this);
    this.questions = new Questions(this);
    if (log.tip.root === self) this.root = new Root(this);
    loop.turn = (onlyTraffic) =>
      onlyTraffic && !this.ending.departure ? this.#carryTraffic() : this.#turn();
    this.#tickLater();
    loop.wake();
  }

  /** The applied view. */
  get roster(): Roster {
    return this.applier.roster;
  }

  get admitted(): boolean {
    return this.roster.epoch >= this.self.since;
  }

  get role(): Standing['role'] {
    if (this.root) return 'root';
    if (this.ending.departure?.leaving) return 'leaving';
    return this.log.confirmed.has(this.self) ? 'member' : 'joining';
  }

  addressOf({ nonce, address }: Slot): string {
    return this.host.reachedAt.get(nonce) ?? address;
  }

  hello(purpose: Purpose, peer: Slot): MessageOf<'hello'> {
    const identify = ({ rank, incarnation, nonce }: Slot): MessageOf<'hello'>['to'] => ({
      rank,
      incarnation,
      nonce,
    });
    const { term, epoch } = this.log.tip;
    return {
      type: 'hello',
      purpose,
      from: identify(this.self),
      to: identify(peer),
      term,
      epoch,
      serial: ++this.#helloSerial,
    };
  }

  /** For callers' listeners, which must not run in the middle of the protocol's own work. */
  later(chore: () => void): void {
    this.#chores.push(chore);
    this.loop.wake();
  }

  warn(warning: Warning): void {
    this.loop.log.warn({ code: warning.code, topic: warning.topic }, warning.message);
    this.later(() => this.host.emit('warning', warning));
  }

  lost(loss: Loss): void {
    if (loss.topic === QUESTIONS_TOPIC)
      return this.questions.repeat(loss.from === this.self.rank ? loss.to : loss.from);
    this.counters.messagesLost += loss.count;
    this.loop.log.warn(loss, 'messages were lost');
    this.host.emit('loss', loss);
  }

  receiveEntry(frame: Buffer): void {
    if (typeOf(frame) !== FrameType.ENTRY) throw new WireError('a frame is of an unexpected type');
    if (this.ending.decided || this.root) return;
    const { log, voter } = this;
    const { term } = log.tip;
    if (!log.add(readEntry(frame)) || !log.tip.has(this.self)) return this.ending.hearBye(bye('removed'));
    if (log.tip.term !== term) voter.rootOut = null;
    voter.raise(log.tip.term);
    this.loop.wake();
  }

  /** The link to this neighbour is back, and may have lost frames. Their senders learn it from the log. */
  mend(neighbour: number): void {
    this.loop.mark('link-resumed');
    if (!this.admitted) return;
    // The proposal itself would be stuck behind any earlier one that the link lost.
    this.proposals.replay();
    this.proposals.submit('mended', [pack([this.self.rank, neighbour])]);
    this.loop.wake();
  }

  /** The term has risen: the links of the earlier one are void. */
  enterTerm(): void {
    if (this.root) this.loop.mark('root-deposed');
    this.root?.close();
    this.root = undefined;
    this.branch.uplink.drop();
    this.branch.dropChildren();
    this.lease.heardRoot();
    this.loop.wake();
  }

  takeOver(mandate: Mandate): void {
    this.loop.mark('took-over');
    this.loop.log.info({ term: mandate.term }, 'taking over as the root');
    this.voter.rootOut = null;
    this.root = new Root(this, mandate);
  }

  #carryTraffic(): void {
    this.inbox.step();
    this.streams.flush();
    this.router.deliverToSelf();
    if (!this.router.idle) this.loop.wakeForTraffic();
  }

  #turn(): void {
    this.applier.resume();
    for (const chore of this.#chores.splice(0)) chore();
    this.inbox.step();
    if (!this.ending.decided) this.#elect();
    this.#advance();
    this.#produce();
    this.ending.departure?.step();
    // What the root asks of itself, and what follows from it, leaves in the same turn.
    if (this.router.deliverToSelf() || this.root) this.#advance();
    if (!this.router.idle) this.loop.wake();
    this.#report();
    this.log.trim();
    this.ending.step();
  }

  #elect(): void {
    this.voter.choose(this.seeker.priority);
    this.seeker.step();
  }

  /** Moves the log along. A daemon that has promised a new term waits for that term's root. */
  #advance(): void {
    if (this.voter.frozen) return;
    const abdicated = this.log.tip.root.nonce === this.self.nonce && !this.root;
    if (this.root && !this.ending.decided) {
      this.root.review(this.branch.status());
      this.root.sequencer.step();
    }
    if (!abdicated) this.branch.spread();
    this.root?.admissions.releaseChannels();
    this.applier.run();
  }

  #produce(): void {
    this.streams.flush();
    this.xcasts.step();
    this.fenceRelay.step();
  }

  #report(): void {
    const { branch, voter, log } = this;
    voter.publish();
    if (this.root || voter.frozen || this.role === 'leaving') return;
    branch.uplink.report(log.tip, branch.status(), log.awaited);
  }

  #tickLater(): void {
    const { tickMs, timeoutMs } = this.timing;
    if (tickMs === Infinity) return;
    this.loop.after(tickMs, () => {
      this.#tickLater();
      this.clock.now();
      this.root?.tick();
      for (const call of this.calls) call.tick();
      for (const answer of this.answers) if (answer.quietMs > 2 * timeoutMs) answer.close();
      this.loop.wake();
    });
  }

  #paused(ms: number): void {
    this.loop.mark('own-pause-noticed');
    if (ms < this.timing.suspectMs) return;
    const message = `the event loop stood still for ${Math.round(ms)} ms; from ${this.timing.timeoutMs - this.timing.periodMs} ms on, that can get this daemon evicted`;
    this.warn({ code: 'LOOP_PAUSED', message });
  }
}
