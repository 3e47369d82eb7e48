import { assert } from '../../../errors.ts';
import type { Timer } from '../../../runtime.ts';
import type { OutboundLink } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Removal, ViewChange } from '../../wire/entries.ts';
import type { Identity } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { Replicator } from '../log/replicator.ts';
import type { Status } from '../log/status.ts';
import type { Lease } from '../membership/lease.ts';
import { excusedIn, outnumbers } from '../membership/quorum.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';
import type { Admissions } from './admissions.ts';
import type { FailureDetector } from './failure-detector.ts';
import type { FenceArbiter, Sequencer } from './sequencer.ts';

/** While a view is still spreading, further changes gather for this long and then share the next one. */
const GATHER_MS = 15;

/** What a candidate hands over when it wins. */
export interface ElectionWin {
  readonly term: number;
  readonly removed: readonly Removal[];
  /** When it asked for the promises, on the runtime's clock. */
  readonly claimedAtMs: number;
  /** Its links to the voters. While those are open, the voters do not start a search of their own. */
  readonly voterLinks: readonly OutboundLink[];
}

export interface RootDeps extends Pick<Timekeeping, 'loop' | 'timing'> {
  readonly self: Identity;
  readonly survivors: 'majority' | 'root';
  readonly log: Pick<Log, 'tip' | 'confirmed' | 'unconfirmed' | 'last' | 'stable'>;
  readonly lease: Pick<Lease, 'inherit'>;
  readonly replicator: Pick<Replicator, 'commit' | 'pingChildren'>;
  readonly admissions: Admissions;
  readonly sequencer: Sequencer;
  readonly fences: FenceArbiter;
  readonly detector: Pick<FailureDetector, 'review' | 'reached' | 'doubts' | 'ping' | 'close'>;
  /** The members that ask to leave. */
  leavers(): Removal[];
  /** The members that are left would be no majority. */
  outnumbered(): void;
}

/** The part of a daemon that exists only while it is the root, for one term. It decides on views, and sends the pulse. */
export class Root {
  readonly term: number;
  readonly admissions: Admissions;
  readonly sequencer: Sequencer;
  readonly fences: FenceArbiter;
  readonly #deps: RootDeps;
  /** Unconfirmed views of earlier roots. For all that this root knows, any of them may have taken effect. */
  #inheritedViews: readonly Roster[];
  #voterLinks: readonly OutboundLink[];
  /** When the latest pulse that a majority has answered was sent, on the runtime's clock. */
  #majorityAtMs: number;
  #pulsedAtMs = -Infinity;
  #lastViewIndex = 0;
  #gathering: Timer | undefined;

  /** Without a win, this is the founder. */
  constructor(deps: RootDeps, win?: ElectionWin) {
    this.#deps = deps;
    this.term = win?.term ?? deps.log.tip.term;
    this.admissions = deps.admissions;
    this.sequencer = deps.sequencer;
    this.fences = deps.fences;
    this.#inheritedViews = deps.log.unconfirmed;
    this.#voterLinks = win?.voterLinks ?? [];
    this.#majorityAtMs = win?.claimedAtMs ?? deps.loop.runtime.now();
    if (win) this.#appendView(win.removed, []);
    this.pulse();
  }

  tick(): void {
    const { loop, timing } = this.#deps;
    if (loop.runtime.now() - this.#pulsedAtMs > timing.periodMs - timing.tickMs) this.pulse();
  }

  /** Sends a heartbeat down the tree, which renews every lease: see lease.ts. */
  pulse(): void {
    const { loop, lease, replicator, detector, timing, survivors } = this.#deps;
    this.#pulsedAtMs = loop.runtime.now();
    const limitMs = survivors === 'root' ? Infinity : this.#majorityAtMs + timing.suspectMs;
    lease.inherit({ pulse: [this.term, this.#pulsedAtMs], vouchedAtMs: Math.min(this.#pulsedAtMs, limitMs) });
    replicator.pingChildren();
    detector.ping();
  }

  /** Acts on the status of the whole tree: commits what all hold, and makes a view if anyone has come or gone. */
  review(status: Status): void {
    const { log, replicator, detector, admissions, self } = this.#deps;
    assert(log.tip.term === this.term && log.tip.root.nonce === self.nonce, 'the newest view names its root');
    if (status.index !== null) replicator.commit(status.index, status.held);
    if (log.stable >= this.#lastViewIndex) this.#viewsSettled();
    const dead = detector.review(status);
    if (status.pulse !== null && status.pulse > this.#majorityAtMs)
      this.#pulseAnswered(status.pulse, status.edges.length > 0);
    const removals = [...dead, ...admissions.reviewHolders(), ...this.#deps.leavers()];
    admissions.dismissStale();
    if (this.#gathering || (removals.length === 0 && !admissions.reviewApplicants())) return;
    this.#changeView([...new Map(removals.map((removal) => [removal.rank, removal])).values()]);
  }

  close(): void {
    this.#viewsSettled();
    this.#deps.detector.close();
    this.admissions.close();
  }

  /** Every member holds every view, and so has a parent. */
  #viewsSettled(): void {
    this.#gathering?.cancel();
    this.#gathering = undefined;
    this.#inheritedViews = [];
    for (const link of this.#voterLinks) link.close();
    this.#voterLinks = [];
  }

  #pulseAnswered(pulse: number, someAreCutOff: boolean): void {
    const { timing, loop, detector } = this.#deps;
    if (someAreCutOff && !this.#hasMajority(({ rank }) => detector.reached(rank, pulse), [])) return;
    const leasesWereLimited = this.#majorityAtMs + timing.suspectMs < this.#pulsedAtMs;
    this.#majorityAtMs = pulse;
    // The last pulse could not renew the leases in full. Another one now saves them from running out.
    if (leasesWereLimited && loop.runtime.now() - pulse < timing.suspectMs) this.pulse();
  }

  /**
   * A root that evicted the others one at a time would always hold a majority of its latest view. So the count is
   * against the last confirmed view, and a view is confirmed only when all who are in it hold it.
   */
  #hasMajority(isWith: (member: MemberRecord) => boolean, removals: readonly Removal[]): boolean {
    const { log, survivors } = this.#deps;
    if (survivors === 'root') return true;
    const excused = excusedIn(log.unconfirmed);
    for (const { rank } of removals.filter((each) => each.excused))
      excused.add((log.tip.member(rank) as MemberRecord).nonce);
    return [log.confirmed, ...this.#inheritedViews].every((roster) =>
      outnumbers(roster, (member) => {
        if (excused.has(member.nonce)) return 'excused';
        return log.tip.has(member) && isWith(member) ? 'with' : 'against';
      }),
    );
  }

  #changeView(removed: readonly Removal[]): void {
    const { loop, detector, admissions } = this.#deps;
    if (removed.length > 0) {
      const ranks = new Set(removed.map(({ rank }) => rank));
      if (!this.#hasMajority(({ rank }) => !ranks.has(rank), removed)) {
        loop.mark('root-outnumbered');
        return this.#deps.outnumbered();
      }
      // If the suspects would cost this root its majority, it waits for their verdicts. A view that it left behind
      // could split the majority of the others.
      if (!this.#hasMajority(({ rank }) => !ranks.has(rank) && !detector.doubts(rank), removed)) return;
    }
    const joined = admissions.admit();
    if (removed.length + joined.length > 0) this.#appendView(removed, joined);
  }

  #appendView(removed: readonly Removal[], joined: ViewChange['joined']): void {
    const { log, loop, self, sequencer } = this.#deps;
    if (log.unconfirmed.length > 0) loop.mark('view-on-unconfirmed-view');
    sequencer.appendView({ root: self.rank, joined, removed });
    this.#lastViewIndex = log.last;
    this.#gathering = loop.after(GATHER_MS, () => {
      this.#gathering = undefined;
      loop.wake();
    });
    loop.wake();
  }
}
