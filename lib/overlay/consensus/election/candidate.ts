import { assert } from '../../../errors.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Removal } from '../../wire/entries.ts';
import type { Identity, VoteRequest } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import { HealingWait } from '../membership/healing-wait.ts';
import type { Isolation } from '../membership/isolation.ts';
import { excusedIn, outnumbers, type Stance } from '../membership/quorum.ts';
import type { MemberRecord } from '../membership/roster.ts';
import type { Excused } from './excused.ts';
import type { Poll, PolledPeer } from './poll.ts';
import type { RootWatch } from './root-watch.ts';
import type { Term } from './term.ts';

/** A member that answers but does not back this candidate is given up on after this many timeouts. */
const MAX_WAIT_TIMEOUTS = 2;

export interface CandidateDeps extends Timekeeping {
  readonly self: Identity;
  readonly log: Pick<Log, 'tip' | 'stableView' | 'unstableViews' | 'position' | 'stabilize'>;
  readonly companion: number | null;
  readonly isolation: Pick<Isolation, 'active'>;
  readonly term: Pick<Term, 'promised' | 'raise'>;
  readonly rootWatch: Pick<RootWatch, 'lost' | 'departed'>;
  readonly poll: Pick<Poll, 'want'>;
  readonly excused: Pick<Excused, 'has' | 'toShare'>;
}

export type Campaign =
  | { readonly state: 'open' }
  | { readonly state: 'lost' }
  | { readonly state: 'won'; readonly term: number; readonly removed: readonly Removal[] };

/**
 * One bid to become the root.
 *
 * 1. The candidate calls every member, and fetches the newest log that any of them has.
 * 2. It waits until each one backs it, has departed or is silent. It has lost unless its side is a majority,
 *    but goes on calling, since the network may come back.
 * 3. It claims a new term. Its backers promise that term, which stops their logs.
 * 4. If its log is still the newest, it wins. Its first view removes everyone who did not back it.
 *
 * So no survivor has applied an entry that the new root lacks. `step` checks all of this in every turn, since any
 * answer can change until the end.
 */
export class Candidate {
  readonly #deps: CandidateDeps;
  readonly #sinceMs: number;
  readonly #healing: HealingWait;
  /** The term that the candidate has asked its backers to promise. */
  #claim: number | undefined;
  /** On the listening clock. */
  #claimedAtMs = 0;
  #reachesMajority = false;
  #isBacked = false;

  constructor(deps: CandidateDeps) {
    this.#deps = deps;
    this.#sinceMs = deps.clock.now();
    this.#healing = new HealingWait(deps);
    deps.loop.log.info({ root: deps.log.tip.root.rank }, 'the root does not answer; calling all members');
  }

  /**
   * A daemon that backs a candidate stops urging it. So backing is a cause to go on, and a new candidate waits for it.
   * Otherwise the two would call and release each other without a pause.
   */
  get isWanted(): boolean {
    const { clock, timing } = this.#deps;
    return this.#isBacked || clock.now() - this.#sinceMs < timing.graceMs;
  }

  get priority(): VoteRequest['priority'] {
    const { log, self, isolation } = this.#deps;
    const outnumbered = isolation.active && !this.#reachesMajority;
    return [outnumbered, log.tip.term, log.tip.epoch, log.tip.succession.indexOf(self.rank)];
  }

  get voteRequest(): VoteRequest {
    const { term, rootWatch, excused, isolation } = this.#deps;
    return {
      type: 'canvass',
      promised: term.promised,
      priority: this.priority,
      rootOut: rootWatch.departed,
      excused: excused.toShare(),
      claim: this.#claim ?? null,
      isolated: isolation.active,
    };
  }

  step(): Campaign {
    const { log, self, poll, rootWatch, clock, excused } = this.#deps;
    const others = log.tip.members
      .filter((rank) => rank !== self.rank)
      .map((rank) => poll.want(log.tip.member(rank) as MemberRecord));
    const waitedMs = clock.now() - this.#sinceMs;
    this.#reachesMajority = this.#hasMajority(others.filter(({ status, departure }) => status && !departure));
    this.#healing.note(this.#reachesMajority);
    const backers = new Set(others.filter(({ status }) => status && status.ballot !== 'none'));
    this.#isBacked = backers.size > 0;
    if (!rootWatch.lost || this.#catchUp(others)) return { state: 'open' };

    const rest = others.filter((peer) => !backers.has(peer));
    if (!rest.every(this.#canDoWithout(others, waitedMs))) return { state: 'open' };
    if (!this.#hasMajority(backers)) return { state: 'lost' };
    const mayReturn = ({ departure, link }: PolledPeer): boolean =>
      !departure && !excused.has(link.peer.nonce);
    if (this.#healing.active && rest.some(mayReturn)) return { state: 'open' };

    const claim = this.#renewClaim(others, backers);
    const hasPromised = ({ status }: PolledPeer): boolean =>
      status?.ballot === 'promised' && status.promised === claim;
    if (![...backers].every(hasPromised) || this.#rivalMayHoldLeases(claim, rest)) return { state: 'open' };
    assert(claim === this.#deps.term.promised, 'a winner has promised its term to itself, and no later one');
    assert(claim > log.tip.term, 'a term has one root');
    return { state: 'won', term: claim, removed: rest.map((peer) => this.#removalOf(peer)) };
  }

  /** If a peer has a newer log than this daemon, fetches the newest and returns true. */
  #catchUp(others: readonly PolledPeer[]): boolean {
    const { log, loop } = this.#deps;
    let newest: { peer?: PolledPeer; term: number; index: number } = log.position;
    for (const peer of others) {
      const theirs = peer.status?.log;
      if (theirs && (theirs.term - newest.term || theirs.index - newest.index) > 0)
        newest = { peer, ...theirs };
    }
    if (newest.peer) {
      loop.mark('candidate-fetched');
      newest.peer.fetch();
      return true;
    }
    for (const { status } of others) log.stabilize(status?.log?.stable ?? 0);
    return false;
  }

  /** Returns the test of whether the candidate may stop waiting for a member that does not back it. */
  #canDoWithout(others: readonly PolledPeer[], waitedMs: number): (peer: PolledPeer) => boolean {
    const { clock, timing } = this.#deps;
    // If one link has just come back, this daemon may have been the one cut off, and the other links may follow.
    const healing = others.some(({ link }) => clock.now() - link.revivedAtMs < timing.suspectMs);
    const waitedEnough = waitedMs >= MAX_WAIT_TIMEOUTS * timing.timeoutMs;
    return ({ departure, link }) =>
      departure !== undefined || (link.silent && !healing) || (waitedEnough && link.responsive);
  }

  /** Any of the views since the last stable one may have become stable, so it takes a majority of each. */
  #hasMajority(peers: Iterable<PolledPeer>): boolean {
    const { log, self, excused, loop, companion } = this.#deps;
    const { stableView, unstableViews } = log;
    if (unstableViews.length > 0) loop.mark('takeover-with-unconfirmed-view');
    const side = new Set([self.nonce, ...Array.from(peers, ({ link }) => link.peer.nonce)]);
    const excusedByViews = excusedIn(unstableViews);
    const stanceOf = ({ nonce }: MemberRecord): Stance => {
      if (side.has(nonce)) return 'with';
      return excusedByViews.has(nonce) || excused.has(nonce) ? 'excused' : 'against';
    };
    return [stableView, ...unstableViews].every((roster) => outnumbers(roster, stanceOf, companion));
  }

  /** Keeps the present claim if every backer can still promise it. Otherwise claims a term above all that are known. */
  #renewClaim(others: readonly PolledPeer[], backers: ReadonlySet<PolledPeer>): number {
    const { term, loop, self } = this.#deps;
    const claim = this.#claim;
    if (claim !== undefined) {
      const isOutbid = ({ status }: PolledPeer): boolean =>
        status !== undefined && status.promised >= claim + (status.ballot === 'promised' ? 1 : 0);
      if (term.promised === claim && ![...backers].some(isOutbid)) return claim;
      loop.mark('claim-outbid');
    }
    const highest = others.reduce((most, { status }) => Math.max(most, status?.promised ?? 0), term.promised);
    term.raise(highest + 1, self.nonce);
    this.#claimedAtMs = this.#deps.clock.now();
    return (this.#claim = highest + 1);
  }

  /**
   * A backer has promised a term that this log knows nothing of, and that term may have had a root. If its followers are
   * among the dead that this candidate excuses, the leases that it gave to the living can last for another timeout.
   */
  #rivalMayHoldLeases(claim: number, rest: readonly PolledPeer[]): boolean {
    const { log, clock, timing } = this.#deps;
    if (claim === log.tip.term + 1 || timing.leaseMs === Infinity) return false;
    if (clock.now() - this.#claimedAtMs >= timing.timeoutMs) return false;
    const removals = [
      ...log.unstableViews.flatMap(({ change }) => change.removed),
      ...rest.map((peer) => this.#removalOf(peer)),
    ];
    return removals.some(({ excused }) => excused) && removals.some(({ cause }) => cause === 'silent');
  }

  #removalOf({ link, departure }: PolledPeer): Removal {
    const { rank, nonce } = link.peer;
    return { rank, cause: departure ?? 'silent', excused: this.#deps.excused.has(nonce) };
  }
}
