import type { Hop } from '../link/hop.ts';
import { Links } from '../link/links.ts';
import type { Callee } from '../link/outbound-link.ts';
import type { Timekeeping } from '../link/timekeeping.ts';
import type { Closure } from '../types.ts';
import { bye, type HeldTopics, type SharedSettings } from '../wire/messages.ts';
import { Candidate } from './election/candidate.ts';
import { Election } from './election/election.ts';
import { Excused } from './election/excused.ts';
import { Poll } from './election/poll.ts';
import { RootSearch } from './election/root-search.ts';
import { RootWatch } from './election/root-watch.ts';
import { Term } from './election/term.ts';
import { Voter } from './election/voter.ts';
import { Applier, type LogEffects } from './log/applier.ts';
import type { Log } from './log/log.ts';
import { Proposals } from './log/proposals.ts';
import { Replicator } from './log/replicator.ts';
import { sendSnapshot } from './log/snapshot.ts';
import { Uplink } from './log/uplink.ts';
import { Handshakes } from './membership/handshakes.ts';
import { Lease } from './membership/lease.ts';
import type { MemberRecord } from './membership/roster.ts';
import { Shutdown } from './membership/shutdown.ts';
import { Roles } from './roles.ts';
import { Admissions } from './root/admissions.ts';
import { FailureDetector } from './root/failure-detector.ts';
import { type ElectionWin, Root } from './root/root.ts';
import { type FenceArbiter, Sequencer } from './root/sequencer.ts';

/** All that consensus needs of the layers above it. */
export interface ConsensusDeps extends Timekeeping {
  readonly self: MemberRecord;
  readonly log: Log;
  readonly settings: SharedSettings;
  readonly effects: LogEffects;
  addressOf(member: Callee): string;
  receiveRouted(frame: Buffer, neighbour: number): void;
  sendToRoot(proposal: Buffer): void;
  heldTopics(): HeldTopics;
  makeFenceArbiter(): FenceArbiter;
  messagesDrained(): boolean;
  stopped(closure: Closure, rootClosed: boolean): void;
}

/**
 * The consensus layer as one piece: it keeps a daemon's log, and its place in the tree, in agreement with the others'.
 * This file only connects the layer's parts and says in which order they run. None of them imports it.
 */
export class Consensus {
  readonly log: Log;
  readonly lease: Lease;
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
  readonly #voter: Voter;
  readonly #election: Election;

  constructor(deps: ConsensusDeps) {
    const { loop, clock, timing, self, log, settings } = deps;
    const { survivors, countersStartAt } = settings;
    const base = { loop, clock, timing, self, log, survivors };
    this.#deps = deps;
    this.log = log;

    const links = (this.#links = new Links({
      ...base,
      addressOf: (callee) => deps.addressOf(callee),
      sendSnapshot: (channel) => sendSnapshot(channel, log, settings),
      holdsLease: () => lease.valid,
      heardBye: (message) => this.shutdown.hearBye(message),
    }));
    const term = (this.#term = new Term(log, () => this.#termRaised()));
    const rootWatch = (this.#rootWatch = new RootWatch({ ...base, term, isRoot: () => this.#isRoot }));
    const lease: Lease = (this.lease = new Lease({ ...base, heardRoot: () => rootWatch.heard() }));
    const shared = { ...base, links, term, rootWatch, lease };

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
    this.applier = new Applier({
      ...base,
      proposals,
      effects: {
        ...deps.effects,
        membersRemoved: (ranks) => {
          deps.effects.membersRemoved(ranks);
          links.dismissCallers((caller) => log.confirmed.isPast(caller), bye('removed'));
        },
      },
      stopped: () => this.shutdown.stopped,
      applied: (entry) => this.roles.root?.sequencer.applied(entry),
    });

    const voting = { ...shared, excused: new Excused(), role: () => this.roles.announced };
    const voter = (this.#voter = new Voter(voting));
    const poll = new Poll({ ...voting, receiveEntry: (frame) => replicator.receive(frame) });
    const roles = (this.roles = new Roles({
      loop,
      isConfirmedMember: () => log.confirmed.has(self),
      makeCandidate: () => new Candidate({ ...voting, poll }),
      makeRoot: (win) => this.#makeRoot(win),
      abandonChildren: () => replicator.dropChildren(null),
    }));
    this.#election = new Election({
      ...shared,
      roles,
      voter,
      poll,
      search: new RootSearch({ ...voting, poll }),
      isOrphaned: () => uplink.orphaned,
      outnumbered: () => this.shutdown.concede(),
      noRoot: () => this.shutdown.giveUp(),
    });

    this.handshakes = new Handshakes({
      ...base,
      addressOf: (member) => deps.addressOf(member),
      acceptParent: (channel, hello) => uplink.accept(channel, hello),
      acceptPeer: (channel, hello) => voter.accept(channel, hello),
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
  }

  /** Votes, and looks for a root if this daemon has lost its own. */
  elect(): void {
    if (!this.shutdown.decided) this.#election.step();
  }

  /** Moves the log along: the root adds to it, and every daemon passes it down and applies what is confirmed. */
  advance(): void {
    if (this.#term.frozen) return;
    const { root } = this.roles;
    if (root && !this.shutdown.decided) {
      root.review(this.replicator.status());
      root.sequencer.step();
    }
    // A root that has stepped down is still the root of its newest view, but must not call its old children.
    if (root || this.log.tip.root.nonce !== this.#deps.self.nonce) this.replicator.spread();
    root?.admissions.releaseChannels();
    this.applier.run();
  }

  /** Tells callers and the parent what has changed in this turn, and drops the entries that all have. */
  report(): void {
    this.#voter.publish();
    const { kind } = this.roles.current;
    if ((kind === 'follower' || kind === 'candidate') && !this.#term.frozen)
      this.#uplink.report(this.replicator.status());
    this.log.trim();
  }

  /** The way to a neighbour in the applied view. */
  hopTo(rank: number): Hop | undefined {
    const { roster } = this.applier;
    if (rank !== roster.tree.parent(this.#deps.self.rank)) return this.replicator.hopToChild(rank);
    return this.#uplink.hopTo(roster.member(rank) as MemberRecord, roster);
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

  /** The tree of the earlier term is void, and the new term's root gets a whole timeout to make itself heard. */
  #termRaised(): void {
    if (this.#isRoot) this.roles.becomeFollower();
    this.#uplink.drop();
    this.replicator.dropChildren();
    this.#rootWatch.heard();
    this.#deps.loop.wake();
  }

  #makeRoot(win: ElectionWin | undefined): Root {
    const { loop, clock, timing, self, log, settings } = this.#deps;
    const { survivors, countersStartAt, strategy } = settings;
    const shared = { loop, clock, timing, self, log, links: this.#links, lease: this.lease };
    const fences = this.#deps.makeFenceArbiter();
    return new Root(
      {
        ...shared,
        survivors,
        fences,
        replicator: this.replicator,
        admissions: new Admissions({ ...shared, strategyName: strategy.name }),
        sequencer: new Sequencer({ ...shared, countersStartAt, fences }, win?.term ?? log.tip.term),
        detector: new FailureDetector({ ...shared, term: this.#term }),
        leavers: () => this.#voter.leavers(),
        outnumbered: () => this.shutdown.concede(),
      },
      win,
    );
  }
}
