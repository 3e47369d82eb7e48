import type { Channel } from '../link/channel.ts';
import type { Hop } from '../link/hop.ts';
import { Links } from '../link/links.ts';
import type { Callee } from '../link/outbound-link.ts';
import type { Timekeeping } from '../link/timekeeping.ts';
import type { Closure } from '../types.ts';
import { bye, type HeldTopics, type Hello, type SharedSettings } from '../wire/messages.ts';
import { Candidate } from './election/candidate.ts';
import { Election } from './election/election.ts';
import { Excused } from './election/excused.ts';
import { Poll } from './election/poll.ts';
import { RootSearch } from './election/root-search.ts';
import { RootWatch } from './election/root-watch.ts';
import { Term } from './election/term.ts';
import { Voter } from './election/voter.ts';
import { Applier, type LogEffects } from './log/applier.ts';
import { DirectFeed } from './log/direct-feed.ts';
import type { Log } from './log/log.ts';
import { Proposals } from './log/proposals.ts';
import { Replicator } from './log/replicator.ts';
import { sendSnapshot } from './log/snapshot.ts';
import { Uplink } from './log/uplink.ts';
import { EvictionNotices } from './membership/eviction-notices.ts';
import { Handshakes } from './membership/handshakes.ts';
import { Isolation } from './membership/isolation.ts';
import { Lease } from './membership/lease.ts';
import type { MemberRecord, Roster } from './membership/roster.ts';
import { Shutdown } from './membership/shutdown.ts';
import { Roles } from './roles.ts';
import { Admissions } from './root/admissions.ts';
import { Bypass } from './root/bypass.ts';
import { FailureDetector } from './root/failure-detector.ts';
import { ProgressTracker } from './root/progress-tracker.ts';
import { type ElectionWin, Root } from './root/root.ts';
import { RootQuorum } from './root/root-quorum.ts';
import { type FenceArbiter, Sequencer } from './root/sequencer.ts';

/** All that consensus needs of the layers above it. */
export interface ConsensusDeps extends Timekeeping {
  readonly self: MemberRecord;
  readonly log: Log;
  readonly settings: SharedSettings;
  readonly effects: LogEffects;
  addressOf(member: Callee): string;
  receiveRouted(frame: Buffer, neighbour: number): void;
  acceptLine(channel: Channel, hello: Hello): void;
  sendToRoot(proposal: Buffer): void;
  heldTopics(): HeldTopics;
  makeFenceArbiter(): FenceArbiter;
  messagesDrained(): boolean;
  announceIsolation(isolated: boolean): void;
  stopped(closure: Closure, rootClosed: boolean): void;
}

/**
 * The consensus layer as one piece: it keeps a daemon's log, and its place in the tree, in agreement with the others'.
 * This file only connects the layer's parts and says in which order they run. None of them imports it.
 */
export class Consensus {
  readonly log: Log;
  readonly lease: Lease;
  readonly isolation: Isolation;
  readonly roles: Roles;
  readonly replicator: Replicator;
  readonly proposals: Proposals;
  readonly applier: Applier;
  readonly handshakes: Handshakes;
  readonly shutdown: Shutdown;
  readonly #deps: ConsensusDeps;
  readonly #links: Links;
  readonly #term: Term;
  readonly #rootWatch: RootWatch;
  readonly #uplink: Uplink;
  readonly #directFeed: DirectFeed;
  readonly #voter: Voter;
  readonly #election: Election;
  readonly #notices: EvictionNotices;
  #lifelinesSettledIn: Roster | undefined;

  constructor(deps: ConsensusDeps) {
    const { loop, clock, timing, self, log, settings } = deps;
    const { survivors, outageMs, companion, countersStartAt } = settings;
    const base = { loop, clock, timing, self, log, survivors, outageMs, companion };
    this.#deps = deps;
    this.log = log;

    const links = (this.#links = new Links({
      ...base,
      addressOf: (callee) => deps.addressOf(callee),
      sendSnapshot: (channel) => sendSnapshot(channel, log, settings),
      holdsLease: () => lease.valid,
      trustsLongRefusals: survivors === 'majority',
      member: (daemon) => (log.tip.has(daemon) ? log.tip.member(daemon.rank) : undefined),
      awaitsRepair: (daemon) => log.tip !== log.stableView && log.stableView.has(daemon),
      isForgotten: (daemon) => log.stableView.isPast(daemon),
      heardBye: (message) => this.shutdown.hearBye(message),
    }));
    const term = (this.#term = new Term(log, () => this.#termRaised()));
    const rootWatch = (this.#rootWatch = new RootWatch({ ...base, term, isRoot: () => this.#isRoot }));
    const lease: Lease = (this.lease = new Lease({
      ...base,
      heardRoot: (pulse) => {
        rootWatch.heard();
        rootWatch.notePulse(pulse);
      },
    }));
    const isolation = (this.isolation = new Isolation({
      ...base,
      announce: (isolated) => deps.announceIsolation(isolated),
    }));
    const shared = { ...base, links, term, rootWatch, lease, isolation };

    const proposals = (this.proposals = new Proposals({
      ...base,
      countersStartAt,
      admitted: () => this.applier.admitted,
      sendToRoot: (draft) => deps.sendToRoot(draft),
    }));
    const treeLinks = {
      ...shared,
      receiveRouted: (frame: Buffer, neighbour: number) => deps.receiveRouted(frame, neighbour),
      linkMended: (neighbour: number) => proposals.announceMendedLink(neighbour),
    };
    const replicator = (this.replicator = new Replicator({
      ...treeLinks,
      takesEntries: () => !this.shutdown.decided && !this.#isRoot,
      sawTerm: (number, isNew) => {
        if (isNew) rootWatch.notePresent();
        term.raise(number);
      },
      removed: () => this.shutdown.removed(),
      heldTopics: () => deps.heldTopics(),
      takeJoinChannel: (child) => this.roles.root?.admissions.takeChannel(child),
    }));
    const uplink = (this.#uplink = new Uplink({ ...treeLinks, replicator }));
    const directFeed = (this.#directFeed = new DirectFeed({ ...shared, replicator }));
    const notices = (this.#notices = new EvictionNotices({ ...shared, isRoot: () => this.#isRoot }));
    this.applier = new Applier({
      ...base,
      proposals,
      effects: {
        ...deps.effects,
        membersRemoved: (ranks) => {
          deps.effects.membersRemoved(ranks);
          links.dismissCallers((hello) => this.handshakes.isRemoved(hello), bye('removed'));
        },
      },
      stopped: () => this.shutdown.stopped,
      applied: (entry) => {
        if (entry.kind === 'view' && survivors === 'majority') notices.viewApplied(entry.roster);
        this.roles.root?.sequencer.applied(entry);
      },
    });

    const voting = { ...shared, excused: new Excused(), role: () => this.roles.announced };
    const voter = (this.#voter = new Voter({ ...voting, isOutnumbered: () => this.roles.isOutnumbered }));
    const poll = new Poll({ ...voting, receiveEntry: (frame) => replicator.receive(frame) });
    const roles = (this.roles = new Roles({
      loop,
      isConfirmedMember: () => log.confirmed.has(self),
      makeCandidate: () => new Candidate({ ...voting, poll }),
      makeRoot: (win) => this.#makeRoot(win),
      abdicate: () => {
        lease.forfeit();
        replicator.dropChildren(null);
      },
    }));
    this.#election = new Election({
      ...shared,
      roles,
      voter,
      poll,
      search: new RootSearch({ ...voting, poll, lifelines: links.lifelines }),
      isOrphaned: () => uplink.orphaned,
      noRoot: () => this.shutdown.giveUp(),
    });

    const direct = { accept: (channel: Channel, hello: Hello) => deps.acceptLine(channel, hello) };
    const receivers = { adopt: uplink, lifeline: links.lifelines, feed: directFeed, direct };
    this.handshakes = new Handshakes({
      ...base,
      addressOf: (member) => deps.addressOf(member),
      receiverOf: (purpose) => receivers[purpose as keyof typeof receivers] ?? voter,
      admissions: () => roles.root?.admissions,
    });
    this.shutdown = new Shutdown({
      ...shared,
      roles,
      voter,
      messagesDrained: () => deps.messagesDrained(),
      stopped: (closure, rootClosed) => deps.stopped(closure, rootClosed),
    });
  }

  /** To be called once the layers above are ready. */
  start(): void {
    if (this.log.tip.root === this.#deps.self) this.roles.becomeFounder();
  }

  /** To be called every `tickMs`. */
  tick(): void {
    this.roles.root?.tick();
    this.#links.tick();
    this.#notices.tick();
  }

  /** Votes, and looks for a root if this daemon has lost its own. */
  elect(): void {
    if (this.shutdown.decided) return;
    this.#election.step();
    this.#reviewIsolation();
  }

  /** Moves the log along: the root adds to it, and every daemon passes it down and applies what is confirmed. */
  advance(): void {
    if (this.#term.frozen) return;
    const { root } = this.roles;
    if (root && !this.shutdown.decided) {
      root.review(this.replicator.status());
      this.#reviewIsolation();
      // Without a lease there may be another root by now, and what this one logged would only mislead its side.
      if (this.lease.valid) root.sequencer.step();
    }
    // A root that has stepped down is still the root of its newest view, but must not call its old children.
    if (root || this.log.tip.root.nonce !== this.#deps.self.nonce) this.replicator.spread();
    if (this.lease.catchUp()) this.replicator.pingChildren();
    root?.feedStragglers();
    root?.admissions.releaseChannels();
    this.applier.run();
  }

  /** Tells callers and the parent what has changed in this turn, and drops the entries that all have. */
  report(): void {
    this.#links.shareDeaths();
    this.#voter.publish();
    const { kind } = this.roles.current;
    if ((kind === 'follower' || kind === 'candidate') && !this.#term.frozen) {
      this.#uplink.report(this.replicator.status());
      this.#directFeed.report();
    }
    this.#settleLifelines();
    this.log.trim();
  }

  /** The way to a neighbour in the applied view. */
  hopTo(rank: number): Hop | undefined {
    const { roster } = this.applier;
    if (rank !== roster.tree.parent(this.#deps.self.rank)) return this.replicator.hopToChild(rank);
    return this.#uplink.hopTo(roster.member(rank) as MemberRecord, roster);
  }

  /** The first word on a direct line. */
  helloTo(member: Callee): Hello {
    return this.#links.hello('direct', member);
  }

  /** The root is about to be stopped on purpose, so its silence must not count. The death of its machine must. */
  setSuspended(suspended: boolean): void {
    const { clock, timing } = this.#deps;
    const hasParent = this.#uplink.probeParent(
      suspended && timing.periodMs < Infinity ? timing.periodMs : null,
    );
    clock.setSuspended(suspended && (hasParent || this.#isRoot));
    if (!suspended) this.roles.root?.pulse();
  }

  get #isRoot(): boolean {
    return this.roles.current.kind === 'root';
  }

  /** Isolation ends when the daemon is in touch with a root that has a majority, or else with the daemon. */
  #reviewIsolation(): void {
    const { isolation, shutdown, lease } = this;
    if (!isolation.active) return;
    const { root } = this.roles;
    if (lease.valid && !(root ? root.isolated : this.#rootWatch.lost)) isolation.end();
    else if (!isolation.expired) return;
    else if (this.#deps.settings.survivors !== 'root') shutdown.concede();
    // A root that needs no majority goes on alone.
    else if (!root) shutdown.giveUp();
  }

  /** While views are spreading, the lifelines of the old tree may be the only witnesses of a death, so they stay. */
  #settleLifelines(): void {
    const { tip, stableView } = this.log;
    if (tip !== stableView || tip === this.#lifelinesSettledIn) return;
    this.#lifelinesSettledIn = tip;
    this.#links.lifelines.settle(
      (peer) => tip.has(peer) && tip.tree.parent(peer.rank) === this.#deps.self.rank,
    );
  }

  /** The tree of the earlier term is void, and the new term's root gets a whole timeout to make itself heard. */
  #termRaised(): void {
    if (this.#isRoot) this.roles.becomeFollower();
    this.#uplink.drop();
    this.#directFeed.drop();
    this.replicator.dropChildren();
    this.#rootWatch.heard();
    this.#deps.loop.wake();
  }

  #makeRoot(win: ElectionWin | undefined): Root {
    const { loop, clock, timing, self, log, settings } = this.#deps;
    const { survivors, companion, radix, countersStartAt, strategy } = settings;
    const { lease, replicator, isolation } = this;
    const shared = { loop, clock, timing, self, log, survivors, links: this.#links, lease };
    const fences = this.#deps.makeFenceArbiter();
    const bypass = new Bypass({ ...shared, receiveRouted: () => {}, linkMended: () => {} });
    return new Root(
      {
        ...shared,
        fences,
        replicator,
        isolation,
        bypass,
        tracker: new ProgressTracker({ ...shared, bypass }, replicator.committed),
        quorum: new RootQuorum({ ...shared, companion }),
        admissions: new Admissions({ ...shared, radix, strategyName: strategy.name }),
        sequencer: new Sequencer({ ...shared, countersStartAt, fences }, win?.term ?? log.tip.term),
        detector: new FailureDetector({ ...shared, term: this.#term }),
        leavers: () => this.#voter.leavers(),
      },
      win,
    );
  }
}
