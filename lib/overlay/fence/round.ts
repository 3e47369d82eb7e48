import { LIMITS } from '../limits.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import type { FenceOutcome } from '../wire/entries.ts';
import { fromRuns, inRuns, toRuns } from '../wire/ranks.ts';
import type { Terms } from './bundle.ts';
import { noteDeaths, type Party } from './party.ts';

interface Entrant {
  readonly terms: Terms;
  readonly data: Uint8Array | null;
  /** The epoch in which its incarnation joined. */
  readonly since: number;
}

/** The root's record of the calls that have one name and one list of members. */
export class Round {
  readonly name: string;
  /** The calls of this generation, by rank. */
  readonly entrants = new Map<number, Entrant>();
  readonly #members: Terms['members'];
  readonly #ranks: readonly number[] | undefined;
  /** Calls of earlier generations. Their owners will repeat them, unless they have died. */
  readonly #earlier = new Map<number, Entrant>();
  /** As the call that was made in the oldest view has it, which settles who is in the round. */
  #party: (Party & { readonly epoch: number }) | undefined;
  /** The member that was last found missing, which most often still is. */
  #straggler = -1;

  constructor({ name, members }: Terms) {
    this.name = name;
    this.#members = members;
    this.#ranks = members ? fromRuns(members) : undefined;
  }

  get description(): string {
    return this.#ranks
      ? `[${this.#ranks.slice(0, 20).join(', ')}${this.#ranks.length > 20 ? ', …' : ''}]`
      : 'all';
  }

  get isEmpty(): boolean {
    return this.entrants.size + this.#earlier.size === 0;
  }

  add(rank: number, entrant: Entrant): void {
    this.entrants.set(rank, entrant);
    this.#witness(entrant.terms);
    if (this.#earlier.get(rank)?.since === entrant.since) this.#earlier.delete(rank);
  }

  remove(ranks: Iterable<number>): void {
    for (const rank of ranks) this.entrants.delete(rank);
    this.#earlier.clear();
    this.#party = undefined;
    for (const { terms } of this.entrants.values()) this.#witness(terms);
  }

  newGeneration(roster: Roster, isView: boolean): void {
    for (const [rank, entrant] of this.entrants)
      if (!this.#earlier.has(rank)) this.#earlier.set(rank, entrant);
    this.entrants.clear();
    if (isView && this.#party) noteDeaths(this.#party, roster);
    const anyLiving = [...this.#earlier].some(([rank, { since }]) => roster.member(rank)?.since === since);
    if (!anyLiving) this.remove([]);
  }

  /** The living members that the round waits for, whether they have entered or not. */
  awaited(roster: Roster): number[] {
    return (this.#ranks ?? roster.members).filter(this.#awaits(roster));
  }

  /** Undefined while members are missing. */
  outcome(roster: Roster): FenceOutcome | undefined {
    if (this.entrants.size === 0) return undefined;
    const awaits = this.#awaits(roster);
    const isMissing = (rank: number): boolean => !this.entrants.has(rank) && awaits(rank);
    if (this.#straggler >= 0 && isMissing(this.#straggler)) return undefined;
    this.#straggler = (this.#ranks ?? roster.members).findLast(isMissing) ?? -1;
    if (this.#straggler >= 0) return undefined;
    const living = this.awaited(roster);
    if (living.length > 0) return this.#conclude(living);
    if (this.#earlier.size === 0) return undefined;
    // All its members have died. Those who joined since are in the next round.
    this.remove([]);
    return this.outcome(roster);
  }

  get #cutoff(): number {
    return this.#party?.asOf ?? Infinity;
  }

  #witness({ members, asOf, epoch, lost }: Terms): void {
    if (epoch < (this.#party?.epoch ?? Infinity))
      this.#party = { members, asOf, epoch, lost: new Set(fromRuns(lost)) };
  }

  #awaits(roster: Roster): (rank: number) => boolean {
    const cutoff = this.#cutoff;
    const lost = this.#party?.lost;
    const members = this.#members;
    return (rank) => {
      if (lost?.has(rank) || (members && !inRuns(members, rank))) return false;
      const slot = roster.slot(rank);
      return slot ? slot.state === 'member' && slot.since <= cutoff : members !== null;
    };
  }

  #conclude(living: readonly number[]): FenceOutcome {
    const lost = new Set(this.#party?.lost);
    const entrants = new Map(living.map((rank) => [rank, this.entrants.get(rank) as Entrant]));
    const policies = new Set(Array.from(entrants.values(), ({ terms }) => terms.onFailure));
    const dead = [...this.#earlier].filter(([rank, { since }]) => since <= this.#cutoff && lost.has(rank));
    for (const [rank, entrant] of dead) {
      lost.delete(rank);
      entrants.set(rank, entrant);
    }
    const diedSince = toRuns(dead.map(([rank]) => rank));
    const common = {
      name: this.name,
      to: toRuns(living),
      failed: toRuns(lost),
      diedSince,
      data: [],
      detail: null,
    };
    if (policies.size > 1)
      return {
        ...common,
        result: 'mismatch',
        failed: [],
        detail: `onFailure is both 'error' and 'continue'`,
      };
    if (lost.size > 0 && policies.has('error')) return { ...common, result: 'failed' };
    const data = [...entrants].flatMap(([rank, entrant]) =>
      entrant.data ? [[rank, entrant.data] as const] : [],
    );
    if (data.reduce((sum, [, bytes]) => sum + bytes.length, 0) > LIMITS.maxFenceBytes)
      return { ...common, result: 'too-large' };
    return { ...common, result: 'ok', data: data.sort(([a], [b]) => a - b) };
  }
}
