import { assert } from '../../errors.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import { LIMITS } from '../limits.ts';
import type { FenceParameters } from '../wire/contributions.ts';
import type { FenceOutcome } from '../wire/entries.ts';
import { fromRuns, inRuns, toRuns } from '../wire/ranks.ts';
import { lostOf, noteDeaths, type Participants } from './participants.ts';

interface Entrant {
  readonly terms: FenceParameters;
  readonly data: Uint8Array | null;
  /** The epoch in which its incarnation joined. */
  readonly since: number;
}

/** The root's record of the calls that have one name and one list of members. */
export class Round {
  readonly name: string;
  /** The calls of this generation, by rank. */
  readonly #entrants = new Map<number, Entrant>();
  readonly #members: FenceParameters['members'];
  readonly #ranks: readonly number[] | undefined;
  /** Calls of earlier generations. The living will repeat theirs, and those of the dead still count as having entered. */
  #earlier: Map<number, Entrant> | undefined;
  /** Who is in the round, according to the call that was made in the oldest view. */
  #participants: (Participants & { readonly epoch: number }) | undefined;
  /** The member that was last found missing. Most often it still is, which spares a search of all members. */
  #straggler = -1;

  constructor({ name, members }: FenceParameters) {
    this.name = name;
    this.#members = members;
    this.#ranks = members ? fromRuns(members) : undefined;
  }

  get entrants(): ReadonlyMap<number, Entrant> {
    return this.#entrants;
  }

  /** The list of members, for an error. */
  get description(): string {
    return this.#ranks
      ? `[${this.#ranks.slice(0, 20).join(', ')}${this.#ranks.length > 20 ? ', …' : ''}]`
      : 'all';
  }

  get isEmpty(): boolean {
    return this.#entrants.size === 0 && !this.#earlier?.size;
  }

  isFor({ members }: FenceParameters): boolean {
    return String(members) === String(this.#members);
  }

  add(rank: number, entrant: Entrant): void {
    this.#entrants.set(rank, entrant);
    this.#noteTerms(entrant.terms);
    if (this.#earlier?.get(rank)?.since === entrant.since) this.#earlier.delete(rank);
  }

  /** Takes out the calls that an outcome has settled. Any that are left start the next round. */
  remove(ranks: Iterable<number>): void {
    for (const rank of ranks) this.#entrants.delete(rank);
    this.#earlier = undefined;
    this.#participants = undefined;
    for (const { terms } of this.#entrants.values()) this.#noteTerms(terms);
  }

  newGeneration(roster: Roster, isView: boolean): void {
    const earlier = (this.#earlier ??= new Map<number, Entrant>());
    for (const [rank, entrant] of this.#entrants) if (!earlier.has(rank)) earlier.set(rank, entrant);
    this.#entrants.clear();
    if (isView && this.#participants) noteDeaths(this.#participants, roster);
    const anyLiving = [...earlier].some(([rank, { since }]) => roster.member(rank)?.since === since);
    if (!anyLiving) this.remove([]);
  }

  /** The living members that the round waits for, whether they have entered or not. */
  awaited(roster: Roster): number[] {
    return (this.#ranks ?? roster.members).filter(this.#awaits(roster));
  }

  /** Undefined while members are missing. */
  outcome(roster: Roster): FenceOutcome | undefined {
    if (this.#entrants.size === 0) return undefined;
    const awaits = this.#awaits(roster);
    const isMissing = (rank: number): boolean => !this.#entrants.has(rank) && awaits(rank);
    if (this.#straggler >= 0 && isMissing(this.#straggler)) return undefined;
    this.#straggler = (this.#ranks ?? roster.members).findLast(isMissing) ?? -1;
    if (this.#straggler >= 0) return undefined;
    const living = this.awaited(roster);
    if (living.length > 0) return this.#conclude(living);
    if (!this.#earlier?.size) return undefined;
    // All its members have died. Those who joined since are in the next round.
    this.remove([]);
    return this.outcome(roster);
  }

  /** A daemon that joined after this epoch takes no part. */
  get #cutoff(): number {
    return this.#participants?.asOf ?? Infinity;
  }

  #noteTerms({ members, asOf, epoch, lost }: FenceParameters): void {
    if (epoch < (this.#participants?.epoch ?? Infinity))
      this.#participants = { members, asOf, epoch, lost: lostOf(fromRuns(lost)) };
  }

  #awaits(roster: Roster): (rank: number) => boolean {
    const cutoff = this.#cutoff;
    const lost = this.#participants?.lost;
    const members = this.#members;
    return (rank) => {
      if (lost?.has(rank) || (members && !inRuns(members, rank))) return false;
      const record = roster.record(rank);
      return record ? record.state === 'member' && record.since <= cutoff : members !== null;
    };
  }

  #conclude(living: readonly number[]): FenceOutcome {
    assert(
      living.every((rank) => this.#entrants.has(rank)),
      'a round ends only when all its living members have entered',
    );
    const lost = new Set(this.#participants?.lost);
    const entrants = new Map(living.map((rank) => [rank, this.#entrants.get(rank) as Entrant]));
    const policies = new Set(Array.from(entrants.values(), ({ terms }) => terms.onFailure));
    const dead = [...(this.#earlier ?? [])].filter(
      ([rank, { since }]) => since <= this.#cutoff && lost.has(rank),
    );
    for (const [rank, entrant] of dead) {
      lost.delete(rank);
      entrants.set(rank, entrant);
    }
    const outcome = (
      result: FenceOutcome['result'],
      data: FenceOutcome['data'] = [],
      detail: string | null = null,
    ): FenceOutcome => ({
      name: this.name,
      to: toRuns(living),
      failed: result === 'mismatch' ? [] : toRuns(lost),
      diedSince: toRuns(dead.map(([rank]) => rank)),
      data,
      detail,
      result,
    });
    if (policies.size > 1) return outcome('mismatch', [], `onFailure is both 'error' and 'continue'`);
    if (lost.size > 0 && policies.has('error')) return outcome('failed');
    const data = [...entrants].flatMap(([rank, entrant]) =>
      entrant.data ? [[rank, entrant.data] as const] : [],
    );
    if (data.reduce((sum, [, bytes]) => sum + bytes.length, 0) > LIMITS.maxFenceBytes)
      return outcome('too-large');
    return outcome(
      'ok',
      data.sort(([a], [b]) => a - b),
    );
  }
}
