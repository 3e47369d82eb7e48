import type { Removal } from '../../wire/entries.ts';
import type { Identity, Survivors } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import { excusedIn, outnumbers, type Stance } from '../membership/quorum.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';

export interface RootQuorumDeps {
  readonly self: Identity;
  readonly survivors: Survivors;
  readonly companion: number | null;
  readonly log: Pick<Log, 'tip' | 'stableView' | 'unstableViews'>;
}

/** Says whether some members are enough for the root to go on with. */
export class RootQuorum {
  readonly #deps: RootQuorumDeps;
  /** The views of earlier roots that were not known to be stable. For all that this root knows, any of them was. */
  readonly #inheritedViews: ReadonlySet<Roster>;

  constructor(deps: RootQuorumDeps) {
    this.#deps = deps;
    this.#inheritedViews = new Set(deps.log.unstableViews);
  }

  /** A quick test that spares the count: whether the root has a majority, whichever `count` members it has lost. */
  canSpare(count: number): boolean {
    const { tip, stableView } = this.#deps.log;
    return count === 0 || (tip === stableView && 2 * count + 2 < tip.members.length);
  }

  /**
   * Whether the members that are `with` the root, less the `removals`, are a majority. A root that evicted the others
   * one at a time would always hold a majority of its latest view, so the count is against the last stable one.
   */
  hasMajority(isWith: (rank: number) => boolean, removals: readonly Removal[] = []): boolean {
    const { log, survivors, companion } = this.#deps;
    if (survivors === 'root') return true;
    const { tip, stableView, unstableViews } = log;
    const removed = new Set(removals.map(({ rank }) => rank));
    const excused = excusedIn(unstableViews);
    for (const { rank } of removals.filter((each) => each.excused))
      excused.add((tip.member(rank) as MemberRecord).nonce);
    const stanceOf = (member: MemberRecord): Stance => {
      if (excused.has(member.nonce)) return 'excused';
      return tip.has(member) && !removed.has(member.rank) && isWith(member.rank) ? 'with' : 'against';
    };
    const inherited = unstableViews.filter((roster) => this.#inheritedViews.has(roster));
    return [stableView, ...inherited].every((roster) => outnumbers(roster, stanceOf, companion));
  }

  /**
   * Under `survivors: 'root'` the root needs nobody. But if two or more other machines are silent and none answers, the
   * fault is more likely in its own network than in all of theirs.
   */
  suspectsOwnNetwork(isWith: (rank: number) => boolean, removals: readonly Removal[]): boolean {
    const { log, self, companion, survivors } = this.#deps;
    if (survivors !== 'root') return false;
    const causes = new Map(removals.map(({ rank, cause }) => [rank, cause]));
    const others = log.tip.members.filter(
      (rank) => rank !== self.rank && rank !== companion && (causes.get(rank) ?? 'silent') === 'silent',
    );
    return others.length >= 2 && !others.some((rank) => isWith(rank) && !causes.has(rank));
  }
}
