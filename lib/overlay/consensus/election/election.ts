import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Request } from '../../wire/messages.ts';
import type { Isolation } from '../membership/isolation.ts';
import type { Roles } from '../roles.ts';
import type { Poll } from './poll.ts';
import type { RootSearch } from './root-search.ts';
import type { RootWatch } from './root-watch.ts';
import type { Term } from './term.ts';
import type { Voter } from './voter.ts';

export interface ElectionDeps extends Pick<Timekeeping, 'loop' | 'timing'> {
  readonly roles: Pick<Roles, 'current' | 'becomeCandidate' | 'becomeRoot' | 'becomeFollower'>;
  readonly term: Pick<Term, 'promised'>;
  readonly rootWatch: Pick<RootWatch, 'lost' | 'notePresent'>;
  readonly voter: Pick<Voter, 'choose' | 'backed' | 'backsIsolated' | 'backsOutnumbered' | 'urged'>;
  readonly search: Pick<RootSearch, 'step'>;
  readonly poll: Pick<Poll, 'endStep' | 'release'>;
  readonly isolation: Pick<Isolation, 'begin'>;
  /** Whether this daemon has no parent that answers, and no longer expects one. */
  isOrphaned(): boolean;
  /** There is no root, and nobody who could become one. */
  noRoot(): void;
}

/** Runs one daemon's side of replacing a root: it votes, searches when it has cause to, and stands if the search ends at it. */
export class Election {
  readonly #deps: ElectionDeps;
  #willLookAgain = false;

  constructor(deps: ElectionDeps) {
    this.#deps = deps;
  }

  /** Once a turn. */
  step(): void {
    const { roles, voter, poll, rootWatch, isolation } = this.#deps;
    const role = roles.current;
    voter.choose(role.kind === 'candidate' ? role.candidate.priority : undefined);
    if (voter.backsIsolated && rootWatch.lost) isolation.begin();
    if (this.#needsRoot()) return poll.endStep(this.#search());
    this.#withdraw();
    poll.endStep(undefined);
  }

  #needsRoot(): boolean {
    const deps = this.#deps;
    const { roles, voter, rootWatch } = deps;
    if (roles.current.kind === 'root') return false;
    // A leaving daemon needs a root to make the view that removes it.
    if (roles.current.kind === 'leaving') return true;
    // While a candidate is calling, this daemon only has to settle whether it has lost the root too.
    // One that is outnumbered does not hold it back, because this daemon's own links may reach a majority.
    if (voter.backed !== undefined && !voter.backsOutnumbered) return deps.isOrphaned() && !rootWatch.lost;
    if (roles.current.kind === 'candidate' && roles.current.candidate.isWanted) return true;
    return deps.isOrphaned() || rootWatch.lost || voter.urged;
  }

  /** Returns the request to make of the members that the search has called. */
  #search(): Request | undefined {
    const { roles, search, term } = this.#deps;
    const finding = search.step();
    if (finding === 'myself') return this.#campaign();
    this.#withdraw();
    if (finding === 'nobody') this.#deps.noRoot();
    if (finding === 'cut-off') this.#deps.isolation.begin();
    if (finding === 'waiting') this.#lookAgainSoon();
    return roles.current.kind === 'leaving' ? { type: 'leave' } : { type: 'urge', promised: term.promised };
  }

  /** Returns the vote request for the members that this candidate has dialled, unless it has won. */
  #campaign(): Request | undefined {
    const { roles, poll, rootWatch, loop } = this.#deps;
    const role = roles.current;
    const candidate = role.kind === 'candidate' ? role.candidate : roles.becomeCandidate();
    const campaign = candidate.step();
    if (campaign.state === 'lost') {
      loop.mark('candidate-outnumbered');
      this.#deps.isolation.begin();
    }
    if (campaign.state !== 'won') return candidate.voteRequest;
    const { term, removed } = campaign;
    rootWatch.notePresent();
    roles.becomeRoot({ term, removed, voterLinks: poll.release() });
    return undefined;
  }

  #withdraw(): void {
    if (this.#deps.roles.current.kind === 'candidate') this.#deps.roles.becomeFollower();
  }

  /** The search widens as its calls age, which no frame would wake the loop for. */
  #lookAgainSoon(): void {
    const { loop, timing } = this.#deps;
    if (this.#willLookAgain) return;
    this.#willLookAgain = true;
    loop.after(timing.graceMs / 4, () => {
      this.#willLookAgain = false;
      loop.wake();
    });
  }
}
