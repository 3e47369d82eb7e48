import { assert } from '../../../errors.ts';
import type { Timer } from '../../../runtime.ts';
import type { OutboundLink } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Removal, ViewChange } from '../../wire/entries.ts';
import type { Identity, Survivors } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { Replicator } from '../log/replicator.ts';
import type { Status } from '../log/status.ts';
import { HealingWait } from '../membership/healing-wait.ts';
import type { Isolation } from '../membership/isolation.ts';
import type { Lease } from '../membership/lease.ts';
import type { Admissions } from './admissions.ts';
import type { Bypass } from './bypass.ts';
import type { FailureDetector } from './failure-detector.ts';
import type { Coverage, ProgressTracker } from './progress-tracker.ts';
import type { RootQuorum } from './root-quorum.ts';
import type { FenceArbiter, Sequencer } from './sequencer.ts';

/** While a view is still spreading, further changes gather for this long and then share the next one. */
const GATHER_MS = 15;

/** What a candidate hands over when it wins. */
export interface ElectionWin {
  readonly term: number;
  readonly removed: readonly Removal[];
  /** Its links to the voters. While those are open, the voters do not start a search of their own. */
  readonly voterLinks: readonly OutboundLink[];
}

export interface RootDeps extends Timekeeping {
  readonly self: Identity;
  readonly survivors: Survivors;
  readonly log: Pick<Log, 'tip' | 'confirmed' | 'last' | 'stable'>;
  readonly lease: Pick<Lease, 'inherit' | 'valid' | 'pulse'>;
  readonly isolation: Pick<Isolation, 'begin' | 'expired'>;
  readonly replicator: Pick<Replicator, 'commit' | 'commitFrame' | 'pingChildren'>;
  readonly admissions: Admissions;
  readonly sequencer: Sequencer;
  readonly fences: FenceArbiter;
  readonly detector: Pick<
    FailureDetector,
    'review' | 'checking' | 'suspects' | 'reached' | 'doubts' | 'ping' | 'close'
  >;
  readonly tracker: Pick<ProgressTracker, 'review'>;
  readonly bypass: Pick<Bypass, 'serve' | 'feed'>;
  readonly quorum: RootQuorum;
  /** The members that ask to leave. */
  leavers(): Removal[];
}

function isForSilence({ cause, excused }: Removal): boolean {
  return cause === 'silent' && !excused;
}

/** The part of a daemon that exists only while it is the root, for one term. It decides on views, and sends the pulse. */
export class Root {
  readonly term: number;
  readonly admissions: Admissions;
  readonly sequencer: Sequencer;
  readonly fences: FenceArbiter;
  readonly #deps: RootDeps;
  readonly #healing: HealingWait;
  #voterLinks: readonly OutboundLink[];
  /** When the latest pulse that a majority has answered was sent, on the runtime's clock. */
  #majorityAtMs: number;
  #pulsedAtMs = -Infinity;
  #isolated = false;
  /** An answer to an earlier pulse than this renews no lease, since that pulse left the member free to vote. */
  #resumedAtMs = -Infinity;
  #lastViewIndex = 0;
  #gathering: Timer | undefined;

  /** Without a win, this is the founder. */
  constructor(deps: RootDeps, win?: ElectionWin) {
    this.#deps = deps;
    this.term = win?.term ?? deps.log.tip.term;
    this.admissions = deps.admissions;
    this.sequencer = deps.sequencer;
    this.fences = deps.fences;
    this.#healing = new HealingWait(deps);
    this.#voterLinks = win?.voterLinks ?? [];
    // Promises give no lease. Until a voter has this term's first view, it is free to back another candidate.
    this.#majorityAtMs = win ? -Infinity : deps.loop.runtime.now();
    if (win) this.#appendView(win.removed, []);
    this.pulse();
  }

  /** True while too few members are within reach for this root to go on. */
  get isolated(): boolean {
    return this.#isolated;
  }

  tick(): void {
    const { loop, timing } = this.#deps;
    if (loop.runtime.now() - this.#pulsedAtMs > timing.periodMs - timing.tickMs || this.#hasClearedSuspect)
      this.pulse();
  }

  /** Sends a heartbeat down the tree, which renews every lease: see lease.ts. */
  pulse(): void {
    const { loop, log, lease, replicator, detector, timing, survivors } = this.#deps;
    this.#pulsedAtMs = loop.runtime.now();
    const limitMs = survivors === 'root' ? Infinity : this.#majorityAtMs + timing.suspectMs;
    const isolated = this.#isolated && survivors !== 'root';
    const pulse = {
      term: this.term,
      epoch: log.tip.epoch,
      atMs: this.#pulsedAtMs,
      suspects: detector.suspects,
      isolated,
    };
    lease.inherit({ pulse, vouchedAtMs: Math.min(this.#pulsedAtMs, limitMs) });
    replicator.pingChildren();
    detector.ping();
  }

  /** Acts on the status of the whole tree: commits what the members hold, and makes a view if anyone has come or gone. */
  review(status: Status): void {
    const { log, tracker, detector, admissions, self } = this.#deps;
    assert(log.tip.term === this.term && log.tip.root.nonce === self.nonce, 'the newest view names its root');
    const coverage = tracker.review(status);
    if (coverage) this.#commit(coverage);
    if (log.stable >= this.#lastViewIndex) this.#viewsSettled();
    const found = [
      ...detector.review(status, coverage?.unreported),
      ...admissions.reviewHolders(),
      ...this.#deps.leavers(),
    ];
    const removals = [...new Map(found.map((removal) => [removal.rank, removal])).values()];
    if (coverage) this.#pulseAnswered(status, removals);
    admissions.dismissStale();
    const due = this.#reviewReach(removals);
    if (!due || this.#gathering || (due.length === 0 && !admissions.reviewApplicants())) return;
    this.#changeView(due);
  }

  /** Sends the new entries to the members that the tree does not reach. */
  feedStragglers(): void {
    this.#deps.bypass.feed(this.#deps.replicator.commitFrame);
  }

  close(): void {
    this.#viewsSettled();
    this.#deps.detector.close();
    this.#deps.bypass.serve([]);
    this.admissions.close();
  }

  /** A member that the last pulse gave no lease has turned out to be well. */
  get #hasClearedSuspect(): boolean {
    const { lease, detector, log } = this.#deps;
    const suspects = new Set(detector.suspects);
    return lease.pulse?.suspects.some((rank) => !suspects.has(rank) && log.tip.member(rank)) === true;
  }

  /** The newest view takes effect once a majority holds it. From then on, what all its members hold is stable. */
  #commit({ progress, lackingView }: Coverage): void {
    const { log, loop, quorum, replicator } = this.#deps;
    // If all hold the view, they are the majority that was counted when it was made.
    if (lackingView.size > 0 && log.confirmed !== log.tip) {
      if (!quorum.hasMajority((rank) => !lackingView.has(rank))) return;
      loop.mark('view-confirmed-by-majority');
    }
    replicator.commit(progress, this.#lastViewIndex);
  }

  /** Every member holds every view, and so has a parent. */
  #viewsSettled(): void {
    this.#gathering?.cancel();
    this.#gathering = undefined;
    this.#releaseVoters();
  }

  #releaseVoters(): void {
    for (const link of this.#voterLinks) link.close();
    this.#voterLinks = [];
  }

  #pulseAnswered({ pulse, edges, unreported }: Status, removals: readonly Removal[]): void {
    const { timing, loop, detector, quorum } = this.#deps;
    if (pulse === null || pulse <= this.#majorityAtMs || this.#isolated || pulse < this.#resumedAtMs) return;
    const allAnswered = edges.length + unreported.length + removals.length === 0;
    if (!allAnswered && !quorum.hasMajority((rank) => detector.reached(rank, pulse), removals)) return;
    const leasesWereLimited = this.#majorityAtMs + timing.suspectMs < this.#pulsedAtMs;
    this.#majorityAtMs = pulse;
    // The last pulse could not renew the leases in full. Another one now saves them from running out.
    if (leasesWereLimited && loop.runtime.now() - pulse < timing.suspectMs) this.pulse();
  }

  /** Finds out whether this root is isolated. Returns the removals that may be made now, or undefined if no view may. */
  #reviewReach(removals: readonly Removal[]): readonly Removal[] | undefined {
    const { detector, quorum, survivors, isolation, lease, timing } = this.#deps;
    const isEnough = (isWith: (rank: number) => boolean): boolean =>
      quorum.hasMajority(isWith, removals) && !quorum.suspectsOwnNetwork(isWith, removals);
    // Suspects count as lost already. A view that this root left behind could split the majority of the others.
    const inReach =
      quorum.canSpare(detector.checking + removals.length) || isEnough((rank) => !detector.doubts(rank));
    this.#healing.note(inReach);
    // Members may vote for another root as soon as this one says that it is isolated, so its lease must be over.
    const isBoundByLease = survivors !== 'root' && timing.leaseMs < Infinity && lease.valid;
    if (inReach) this.#setIsolated(false);
    else if (!isBoundByLease && !isEnough(() => true)) this.#setIsolated(true);
    if (survivors === 'root' && isolation.expired) return removals;
    if (survivors !== 'root' && !inReach) return undefined;
    return this.#healing.active ? removals.filter((removal) => !isForSilence(removal)) : removals;
  }

  #setIsolated(isolated: boolean): void {
    const { loop, isolation } = this.#deps;
    if (isolated === this.#isolated) return;
    this.#isolated = isolated;
    if (isolated) {
      loop.mark('root-outnumbered');
      isolation.begin();
      this.#releaseVoters();
    } else this.#resumedAtMs = loop.runtime.now();
    this.pulse();
  }

  #changeView(removed: readonly Removal[]): void {
    const joined = this.admissions.admit();
    if (removed.length + joined.length > 0) this.#appendView(removed, joined);
  }

  #appendView(removed: readonly Removal[], joined: ViewChange['joined']): void {
    const { log, loop, self, sequencer } = this.#deps;
    if (log.confirmed !== log.tip) loop.mark('view-on-unconfirmed-view');
    sequencer.appendView({ root: self.rank, joined, removed });
    this.#lastViewIndex = log.last;
    this.#gathering = loop.after(GATHER_MS, () => {
      this.#gathering = undefined;
      loop.wake();
    });
    loop.wake();
  }
}
