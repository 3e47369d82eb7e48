import { Consensus } from './consensus/consensus.ts';
import type { AppliedView, LogEffects } from './consensus/log/applier.ts';
import type { Log } from './consensus/log/log.ts';
import { closedError } from './consensus/membership/closures.ts';
import type { MemberRecord } from './consensus/membership/roster.ts';
import { FenceCalls } from './fence/calls.ts';
import { Collectives } from './fence/collectives.ts';
import { FenceRelay } from './fence/relay.ts';
import { Rounds } from './fence/rounds.ts';
import { ListeningClock } from './link/listening-clock.ts';
import type { Loop } from './link/loop.ts';
import type { Callee } from './link/outbound-link.ts';
import type { Timekeeping } from './link/timekeeping.ts';
import { timingOf } from './link/timing.ts';
import { Backlog } from './messaging/backlog.ts';
import { MessageCounters } from './messaging/counters.ts';
import { DirectLines } from './messaging/direct-lines.ts';
import { Inbox } from './messaging/inbox.ts';
import { Modex } from './messaging/modex.ts';
import { totalOf } from './messaging/reliable/packets.ts';
import { Router } from './messaging/router.ts';
import { Rpc } from './messaging/rpc.ts';
import { Streams } from './messaging/streams.ts';
import { XcastReceiver } from './messaging/xcast-receiver.ts';
import { XcastSender } from './messaging/xcast-sender.ts';
import { type Emit, Notifier } from './notifier.ts';
import { type Settings, sharedSettingsOf } from './options.ts';
import type { Closure, Loss, Stats, Undelivered } from './types.ts';
import { RoutedKind } from './wire/routed.ts';
import { RPC_TOPIC } from './wire/rpc.ts';

export interface CoreDeps {
  readonly loop: Loop;
  readonly settings: Settings;
  readonly log: Log;
  readonly self: MemberRecord;
  readonly emit: Emit;
  /** By nonce, addresses that are known to work. They are preferred to what a daemon says of itself. */
  readonly reachedAt: ReadonlyMap<string, string>;
  /** The view that admits this daemon has been applied. */
  admitted(): void;
  /** The core has closed its links and rejected its calls. Its timers and other connections are the owner's to clear. */
  stopped(closure: Closure, rootClosed: boolean): void;
}

/**
 * One incarnation's protocol. This is the one file that knows every layer: it builds the parts, passes each one's news
 * to those that need it, and runs them in order once a turn. No part imports it.
 */
export class Core {
  readonly settings: Settings;
  readonly self: MemberRecord;
  readonly time: Timekeeping;
  readonly notifier: Notifier;
  readonly consensus: Consensus;
  readonly applied: AppliedView;
  readonly inbox: Inbox;
  readonly streams: Streams;
  readonly lines: DirectLines;
  readonly xcasts: XcastSender;
  readonly modex: Modex;
  readonly collectives: Collectives;
  readonly #deps: CoreDeps;
  readonly #counters = new MessageCounters();
  readonly #router: Router;
  readonly #xcastReceiver: XcastReceiver;
  readonly #rpc: Rpc;
  readonly #fenceRelay: FenceRelay;
  readonly #fenceCalls: FenceCalls;

  constructor(deps: CoreDeps) {
    const { loop, settings, log, self } = deps;
    const timing = timingOf(settings.keepalive);
    const notifier = new Notifier(loop, deps.emit);
    const clock = new ListeningClock(loop.runtime, timing, (ms) => notifier.paused(ms, timing));
    this.#deps = deps;
    this.settings = settings;
    this.self = self;
    this.notifier = notifier;
    this.time = { loop, clock, timing };

    const addressOf = ({ nonce, address }: Callee): string => deps.reachedAt.get(nonce) ?? address;
    const consensus = (this.consensus = new Consensus({
      ...this.time,
      self,
      log,
      settings: sharedSettingsOf(settings),
      effects: this.#logEffects(),
      addressOf,
      receiveRouted: (frame, neighbour) => this.#router.receive(frame, neighbour),
      acceptLine: (channel, hello) => this.lines.accept(channel, hello),
      sendToRoot: (proposal) => this.#router.send(this.applied.roster.root, RoutedKind.PROPOSAL, proposal),
      heldTopics: () => this.#xcastReceiver.heldTopics(),
      makeFenceArbiter: () =>
        new Rounds({ loop, applied: this.applied, generation: () => this.#fenceCalls.generation }),
      messagesDrained: () => this.streams.drain() && this.xcasts.idle && this.inbox.drained,
      announceIsolation: (isolated) => notifier.isolation(isolated, settings.outageMs),
      stopped: (closure, rootClosed) => this.#stopped(closure, rootClosed),
    }));
    const { proposals, replicator, roles, shutdown } = consensus;
    const applied = (this.applied = consensus.applier);
    const stopped = (): boolean => shutdown.stopped;
    const base = { loop, self, applied };

    const { limits, strategy, countersStartAt, radix } = settings;
    const counters = this.#counters;
    const backlog = new Backlog(limits);
    const router = (this.#router = new Router({
      ...base,
      hopTo: (neighbour) => consensus.hopTo(neighbour),
      relay: (frame, route, next) => this.streams.relayRings?.pass(frame, route, next),
      deliver: (from, kind, body) => this.#deliver(from, kind, body),
    }));
    const inbox = (this.inbox = new Inbox({
      ...base,
      counters,
      stopped,
      warn: (warning) => notifier.warn(warning),
      lost: (loss) => this.#lost(loss),
    }));
    const streams = (this.streams = new Streams({
      ...base,
      router,
      inbox,
      backlog,
      counters,
      strategy,
      limits,
      countersStartAt,
      silenceTimeoutMs: timing.timeoutMs,
      isolation: consensus.isolation,
      lost: (loss) => notifier.nextTurn(() => this.#lost(loss)),
    }));
    this.lines = new DirectLines({ ...base, addressOf, helloTo: (member) => consensus.helloTo(member) });
    const xcasts = (this.xcasts = new XcastSender({
      loop,
      log,
      proposals,
      replicator,
      backlog,
      counters,
      limits,
    }));
    this.#xcastReceiver = new XcastReceiver({ ...base, inbox });
    const rpc: Rpc = (this.#rpc = new Rpc({
      log: loop.log,
      applied,
      streams,
      inbox,
      requested: (subject, request) => {
        if (subject === 'value') this.modex.serve(request);
        else rpc.answer(request, roles.root?.fences.absentees(request.name, request.from) ?? null);
      },
      withdrawn: (request) => this.modex.withdraw(request),
    }));
    this.modex = new Modex({ applied, rpc });

    const isRoot = (): boolean => roles.current.kind === 'root';
    const relay = (this.#fenceRelay = new FenceRelay({ ...base, router, radix, isRoot }));
    const calls = (this.#fenceCalls = new FenceCalls({ ...base, log, relay, rpc, stopped }));
    this.collectives = new Collectives({
      ...base,
      calls,
      xcasts,
      notifier,
      checkOpen: () => shutdown.checkOpen(),
    });

    consensus.start();
    loop.drive((onlyTraffic) => (onlyTraffic && !shutdown.closing ? this.#lightTurn() : this.#turn()));
    this.#tickLater();
    loop.wake();
  }

  /** Throws CLOSED unless the user may start something new. */
  checkOpen(): void {
    this.consensus.shutdown.checkOpen();
  }

  closeNow(): void {
    this.consensus.shutdown.closeNow();
  }

  /** Begins a graceful close. Sends and xcasts drain, but fences and gets could wait for ever, so they reject. */
  leave(timeoutMs: number): void {
    this.consensus.shutdown.leave(timeoutMs);
    const error = closedError({ reason: 'closed' });
    this.#fenceCalls.fail(error);
    this.#rpc.fail(error);
  }

  stats(): Stats {
    const { proposals, log } = this.consensus;
    const { loop } = this.time;
    const retained = totalOf([
      this.streams.retained(),
      { messages: proposals.length, bytes: proposals.retainedBytes },
      { messages: log.length, bytes: log.retainedBytes },
    ]);
    const queued = totalOf([...this.streams.queued(), ...this.xcasts.queued()]);
    const waiting = totalOf(this.inbox.waiting());
    return {
      retainedMessages: retained.messages,
      retainedBytes: retained.bytes,
      queuedMessages: queued.messages,
      queuedBytes: queued.bytes,
      inboxMessages: waiting.messages,
      inboxBytes: waiting.bytes,
      openFences: this.#fenceCalls.open,
      links: loop.openChannels,
      ...this.#counters.totals,
      ...loop.traffic,
    };
  }

  /** All that follows from the frames, timers and calls since the last turn. */
  #turn(): void {
    const { consensus } = this;
    consensus.applier.beginTurn();
    this.notifier.flush();
    this.inbox.step();
    consensus.elect();
    consensus.advance();
    this.streams.flush();
    this.xcasts.step();
    this.#fenceRelay.step();
    consensus.shutdown.stepDrain();
    // The root's own proposals and contributions reach it here. It logs them now, so that they leave in this turn.
    if (this.#router.deliverToSelf() || consensus.roles.root) consensus.advance();
    if (!this.#router.idle) this.time.loop.wake();
    consensus.report();
    consensus.shutdown.stopIfDecided();
  }

  /** A turn in which only sends have moved. */
  #lightTurn(): void {
    this.inbox.step();
    this.streams.flush();
    this.#router.deliverToSelf();
    if (!this.#router.idle) this.time.loop.wakeForTraffic();
  }

  #tickLater(): void {
    const { loop, clock, timing } = this.time;
    if (timing.tickMs === Infinity) return;
    loop.after(timing.tickMs, () => {
      this.#tickLater();
      // The listening clock takes a long gap between two readings for a pause.
      clock.now();
      this.consensus.tick();
      loop.wake();
    });
  }

  #logEffects(): LogEffects {
    return {
      admitted: (index) => {
        this.#fenceCalls.newGeneration(index);
        this.#router.viewApplied();
        // A join must not resolve to a daemon that is closed before its caller can use it.
        if (!this.consensus.shutdown.decided) this.#deps.admitted();
      },
      xcast: (entry, xcast) => this.#xcastReceiver.apply(entry, xcast),
      fenceOutcome: (entry, outcome) => this.#fenceCalls.apply(entry, outcome),
      membersRemoved: (ranks) => {
        for (const rank of ranks) this.streams.forget(rank);
        this.#rpc.membersRemoved();
        this.modex.membersRemoved();
        this.inbox.forget(ranks);
      },
      membersJoined: () => {
        this.#xcastReceiver.membersJoined();
        this.xcasts.membersJoined();
      },
      pathsTouched: (isTouched) => this.streams.repair(isTouched),
      view: (roster, index) => {
        this.#fenceCalls.viewApplied(roster);
        this.#fenceCalls.newGeneration(index);
        this.collectives.viewApplied(roster);
        this.notifier.view(roster.view);
        this.#router.viewApplied();
      },
      linkMended: (index) => this.#fenceCalls.newGeneration(index),
    };
  }

  /** Hands a routed frame to the part that it is for. */
  #deliver(from: MemberRecord, kind: RoutedKind, body: Buffer): void {
    if (kind !== RoutedKind.PROPOSAL && kind !== RoutedKind.CONTRIBUTIONS)
      return this.streams.receive(from, kind, body);
    const { root } = this.consensus.roles;
    if (kind === RoutedKind.PROPOSAL) root?.sequencer.propose(from, body);
    else (root?.fences ?? this.#fenceRelay).receive(body);
    this.time.loop.wake();
  }

  #lost(loss: Loss): void {
    if (loss.topic === RPC_TOPIC) return this.#rpc.repeat(loss.from === this.self.rank ? loss.to : loss.from);
    this.#counters.lost(loss.count);
    this.notifier.loss(loss);
  }

  #stopped(closure: Closure, rootClosed: boolean): void {
    const error = closedError(closure);
    const undelivered = closure.reason === 'closed' ? this.#undelivered() : undefined;
    for (const part of [this.streams, this.xcasts, this.#fenceCalls, this.#rpc]) part.fail(error);
    if (undelivered) this.notifier.undelivered(undelivered);
    this.#deps.stopped(undelivered ? { ...closure, undelivered } : closure, rootClosed);
  }

  #undelivered(): Undelivered | undefined {
    const [sends, xcasts, unhandled] = [
      this.streams.undelivered(),
      this.xcasts.unsettled,
      this.inbox.unhandled,
    ];
    return sends.length + xcasts + unhandled > 0 ? { sends, xcasts, unhandled } : undefined;
  }
}
