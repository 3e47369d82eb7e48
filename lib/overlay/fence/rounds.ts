import type { AppliedView } from '../consensus/log/applier.ts';
import type { FenceArbiter } from '../consensus/root/sequencer.ts';
import type { Loop } from '../link/loop.ts';
import { type Bundle, readBundles } from '../wire/contributions.ts';
import type { FenceOutcome } from '../wire/entries.ts';
import { fromRuns, toRuns } from '../wire/ranks.ts';
import { Round } from './round.ts';

export interface RoundsDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly applied: Pick<AppliedView, 'roster'>;
  /** Contributions of any other generation are stale. */
  generation(): number;
}

/**
 * The open fences, at the root. A member has one call of each name on its way at a time, and makes the
 * next only after the outcome. So rounds need no numbers, and a new root needs nothing from the old one.
 */
export class Rounds implements FenceArbiter {
  readonly #deps: RoundsDeps;
  /** They wait for `decide`, which runs only when the root has applied its newest view. */
  readonly #received: Bundle[] = [];
  /** By name, a round for each list of members. There is seldom more than one. */
  readonly #open = new Map<string, readonly Round[]>();
  /** The names that have had contributions since the last `decide`. */
  readonly #changed = new Set<string>();
  /**
   * By name and rank, the index of a mismatch that settled a member's call before the call had reached the root. A
   * contribution that was sent before that index is the settled call, and must not start another round.
   */
  readonly #preempted = new Map<string, Map<number, number>>();

  constructor(deps: RoundsDeps) {
    this.#deps = deps;
  }

  receive(body: Buffer): void {
    for (const bundle of readBundles(body)) this.#received.push(bundle);
  }

  newGeneration(isView: boolean): void {
    this.#preempted.clear();
    for (const [name, rounds] of this.#open) {
      for (const round of rounds) round.newGeneration(this.#deps.applied.roster, isView);
      this.#prune(name);
    }
  }

  decide(append: (outcome: FenceOutcome) => number): void {
    for (const bundle of this.#received.splice(0)) this.#add(bundle);
    for (const name of this.#changed) {
      while (this.#decideOne(name, append));
      this.#prune(name);
    }
    this.#changed.clear();
  }

  absentees(name: string, rank: number): number[] | null {
    const round = this.#open.get(name)?.find(({ entrants }) => entrants.has(rank));
    return round?.awaited(this.#deps.applied.roster).filter((each) => !round.entrants.has(each)) ?? null;
  }

  #add({ terms, contributions }: Bundle): void {
    const {
      loop,
      applied: { roster },
    } = this.#deps;
    if (terms.generation !== this.#deps.generation()) return loop.mark('stale-contribution');
    const { name } = terms;
    for (const [rank, applied, data] of contributions) {
      const member = roster.member(rank);
      if (!member || applied < (this.#preempted.get(name)?.get(rank) ?? 0)) continue;
      this.#roundFor(terms).add(rank, { terms, data, since: member.since });
      this.#changed.add(name);
    }
  }

  #roundFor(terms: Bundle['terms']): Round {
    const rounds = this.#open.get(terms.name) ?? [];
    const known = rounds.find((round) => round.isFor(terms));
    if (known) return known;
    const round = new Round(terms);
    this.#open.set(terms.name, rounds.concat(round));
    return round;
  }

  #prune(name: string): void {
    const rounds = this.#open.get(name);
    if (!rounds?.some(({ isEmpty }) => isEmpty)) return;
    const left = rounds.filter(({ isEmpty }) => !isEmpty);
    if (left.length > 0) this.#open.set(name, left);
    else this.#open.delete(name);
  }

  #decideOne(name: string, append: (outcome: FenceOutcome) => number): boolean {
    const rounds = (this.#open.get(name) ?? []).filter(({ entrants }) => entrants.size > 0);
    for (const round of rounds) {
      const outcome = round.outcome(this.#deps.applied.roster);
      if (!outcome) continue;
      round.remove(fromRuns(outcome.to));
      append(outcome);
      return true;
    }
    return rounds.length > 1 && this.#findMismatch(rounds, append);
  }

  /** Rounds of one name may be open side by side, unless one waits for a member that has entered another. */
  #findMismatch(rounds: readonly Round[], append: (outcome: FenceOutcome) => number): boolean {
    const { roster } = this.#deps.applied;
    const entered = new Map(
      rounds.flatMap((round) => Array.from(round.entrants.keys(), (rank) => [rank, round] as const)),
    );
    for (const round of rounds) {
      const awaited = round.awaited(roster);
      const other = awaited.map((rank) => entered.get(rank)).find((each) => each && each !== round);
      if (!other) continue;
      const { name } = round;
      const to = [...awaited, ...other.awaited(roster)].filter((rank) => roster.member(rank));
      const detail = `members is both ${round.description} and ${other.description}`;
      for (const each of rounds) each.remove(to);
      const index = append({
        name,
        result: 'mismatch',
        to: toRuns(to),
        failed: [],
        diedSince: [],
        data: [],
        detail,
      });
      const preempted = this.#preempted.get(name) ?? new Map<number, number>();
      for (const rank of to) if (!entered.has(rank)) this.#preempted.set(name, preempted.set(rank, index));
      return true;
    }
    return false;
  }
}
