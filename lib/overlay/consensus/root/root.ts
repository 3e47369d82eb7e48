import type { Core } from '../../core.ts';
import type { Call } from '../../link/call.ts';
import type { Status } from '../log/status.ts';
import { excusedIn, outnumbers } from '../membership/quorum.ts';
import type { Roster, Slot } from '../membership/roster.ts';
import type { Timer } from '../../../runtime.ts';
import type { Removal } from '../../wire/entries.ts';
import { Admissions } from './admissions.ts';
import { Inquest } from './inquest.ts';
import { Sequencer } from './sequencer.ts';

/** While a view is still spreading, further changes gather for this long and then share the next one. */
const GATHER_MS = 15;

/** What a candidate hands over when it wins. */
export interface Mandate {
  readonly term: number;
  readonly removed: readonly Removal[];
  /** When it asked for the promises, on the runtime's clock. */
  readonly claimedAtMs: number;
  /** Its calls to the voters, which keep them from seeking a root until they have a parent. */
  readonly calls: readonly Call[];
}

/** The part of a daemon that exists only while it is the root: it decides on views, and sends the pulse. */
export class Root {
  readonly term: number;
  readonly admissions: Admissions;
  readonly sequencer: Sequencer;
  readonly #core: Core;
  readonly #inquest: Inquest;
  /** Unconfirmed views of earlier roots. For all this one knows, each of them did take effect. */
  #inherited: readonly Roster[];
  #campaignCalls: readonly Call[];
  /** When a majority last showed that it hears this root, on the runtime's clock. */
  #inTouchAtMs: number;
  #pulsedAtMs = -Infinity;
  #viewIndex = 0;
  #gathering: Timer | undefined;

  /** Without a mandate, this is the founder. */
  constructor(core: Core, mandate?: Mandate) {
    this.#core = core;
    this.term = mandate?.term ?? core.log.tip.term;
    this.admissions = new Admissions(core);
    this.sequencer = new Sequencer(core, this.term);
    this.#inquest = new Inquest(core, () => ({
      pulse: core.lease.pulse,
      vouchedAtMs: core.lease.inheritedAtMs,
    }));
    this.#inherited = core.log.unconfirmed;
    this.#campaignCalls = mandate?.calls ?? [];
    this.#inTouchAtMs = mandate?.claimedAtMs ?? core.loop.runtime.now();
    if (mandate) this.#appendView(mandate.removed, []);
    this.pulse();
  }

  tick(): void {
    const { loop, timing } = this.#core;
    if (loop.runtime.now() - this.#pulsedAtMs > timing.periodMs - timing.tickMs) this.pulse();
  }

  pulse(): void {
    const { loop, lease, branch, timing, settings } = this.#core;
    this.#pulsedAtMs = loop.runtime.now();
    const limitMs = settings.survivors === 'root' ? Infinity : this.#inTouchAtMs + timing.suspectMs;
    lease.inherit([this.term, this.#pulsedAtMs], Math.min(this.#pulsedAtMs, limitMs));
    branch.pingChildren();
    this.#inquest.ping();
  }

  /** Acts on the status of the whole tree. */
  review(status: Status): void {
    const { log, branch, voter } = this.#core;
    if (status.index !== null) branch.commit(status.index, status.held);
    if (log.stable >= this.#viewIndex) this.#viewSettled();
    const dead = this.#inquest.review(status);
    if (status.pulse !== null && status.pulse > this.#inTouchAtMs)
      this.#renewTouch(status.pulse, status.edges.length);
    const removals = [...dead, ...this.admissions.reviewHolders(), ...voter.leavers()];
    this.admissions.dismissStale();
    if (this.#gathering || (removals.length === 0 && !this.admissions.reviewApplicants())) return;
    this.#changeView([...new Map(removals.map((removal) => [removal.rank, removal])).values()]);
  }

  close(): void {
    this.#viewSettled();
    this.#inquest.close();
    this.admissions.close();
  }

  #viewSettled(): void {
    this.#gathering?.cancel();
    this.#gathering = undefined;
    this.#inherited = [];
    for (const call of this.#campaignCalls) call.close();
    this.#campaignCalls = [];
  }

  #renewTouch(pulse: number, brokenEdges: number): void {
    const { timing, loop } = this.#core;
    if (brokenEdges > 0 && !this.#prevails(({ rank }) => this.#inquest.reached(rank, pulse), [])) return;
    const wasOutOfTouch = this.#inTouchAtMs + timing.suspectMs < this.#pulsedAtMs;
    this.#inTouchAtMs = pulse;
    if (wasOutOfTouch && loop.runtime.now() - pulse < timing.suspectMs) this.pulse();
  }

  /**
   * A root that evicted the others one at a time would always hold a majority of its latest view. So the
   * count is against the last confirmed view, and a view is confirmed only when all in it have it.
   */
  #prevails(isWith: (member: Slot) => boolean, removals: readonly Removal[]): boolean {
    const { log, settings } = this.#core;
    if (settings.survivors === 'root') return true;
    const excused = excusedIn(log.unconfirmed);
    for (const { rank } of removals.filter((each) => each.excused))
      excused.add((log.tip.member(rank) as Slot).nonce);
    return [log.confirmed, ...this.#inherited].every((roster) =>
      outnumbers(roster, (member) => {
        if (excused.has(member.nonce)) return 'excused';
        return log.tip.has(member) && isWith(member) ? 'with' : 'against';
      }),
    );
  }

  #changeView(removed: readonly Removal[]): void {
    const ranks = new Set(removed.map(({ rank }) => rank));
    if (removed.length > 0 && !this.#prevails(({ rank }) => !ranks.has(rank), removed)) {
      this.#core.loop.mark('root-outnumbered');
      return this.#core.ending.concede();
    }
    // A root that is about to be outnumbered must not leave the others a view that splits their majority.
    if (
      removed.length > 0 &&
      !this.#prevails(({ rank }) => !ranks.has(rank) && !this.#inquest.doubts(rank), removed)
    )
      return;
    const joined = this.admissions.admit();
    if (removed.length + joined.length > 0) this.#appendView(removed, joined);
  }

  #appendView(removed: readonly Removal[], joined: ReturnType<Admissions['admit']>): void {
    const { log, loop, self } = this.#core;
    if (log.unconfirmed.length > 0) loop.mark('view-on-unconfirmed-view');
    this.sequencer.appendView({ root: self.rank, joined, removed });
    this.#viewIndex = log.last;
    this.#gathering = loop.after(GATHER_MS, () => {
      this.#gathering = undefined;
      loop.wake();
    });
    loop.wake();
  }
}
