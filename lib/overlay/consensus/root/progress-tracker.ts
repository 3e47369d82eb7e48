import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Log } from '../log/log.ts';
import { ReportWait } from '../log/report-wait.ts';
import { leastProgress, type Progress, type Status, sameRanks } from '../log/status.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';
import type { Bypass } from './bypass.ts';

export interface ProgressTrackerDeps extends Pick<Timekeeping, 'loop' | 'timing'> {
  readonly log: Pick<Log, 'tip'>;
  readonly bypass: Pick<Bypass, 'serve' | 'progressOf'>;
}

/** What the root knows of the members of its newest view. */
export interface Coverage {
  /** How far all of them have come. */
  readonly progress: Progress;
  /** The ranks that the tree's status says nothing of. It stays the same set until they change. */
  readonly unreported: ReadonlySet<number>;
  /** Those of them that have not told the root directly, either, that they hold the view. */
  readonly lackingView: ReadonlySet<number>;
}

const NOBODY: ReadonlySet<number> = new Set();

/**
 * Remembers how far each member has come with the log. A new view voids all statuses, and a silent member never sends
 * another. What it held before still counts, so an xcast waits only for those who fell silent before they had it.
 */
export class ProgressTracker {
  readonly #deps: ProgressTrackerDeps;
  readonly #wait: ReportWait;
  /** True of every member that is not in `#stragglers`. Of a joiner it is true because it needs nothing that old. */
  #common: Progress;
  #stragglers = new Map<MemberRecord, Progress>();
  #listed: { roster: Roster; tops: readonly number[]; ranks: ReadonlySet<number> } | undefined;

  /** `committed` is what an earlier root has said of all members. */
  constructor(deps: ProgressTrackerDeps, committed: Progress) {
    this.#deps = deps;
    this.#wait = new ReportWait(deps);
    this.#common = committed;
  }

  /** Takes the status of the whole tree. Returns undefined while the missing reports may well be on their way. */
  review(status: Status): Coverage | undefined {
    if (!this.#wait.admits(status)) return undefined;
    const unreported = this.#listStragglers(status.unreported);
    this.#common = status;
    if (unreported.size === 0) return { progress: status, unreported, lackingView: NOBODY };
    const lackingView = new Set<number>();
    for (const member of this.#stragglers.keys()) {
      const progress = this.#deps.bypass.progressOf(member);
      if (progress) this.#stragglers.set(member, progress);
      else lackingView.add(member.rank);
    }
    return { progress: leastProgress([status, ...this.#stragglers.values()]), unreported, lackingView };
  }

  /** The stragglers are the members of the subtrees of `tops`. Returns their ranks. */
  #listStragglers(tops: readonly number[]): ReadonlySet<number> {
    const { log, bypass } = this.#deps;
    const roster = log.tip;
    if (this.#listed?.roster === roster && sameRanks(this.#listed.tops, tops)) return this.#listed.ranks;
    const ranks = tops.flatMap((top) => roster.tree.subtree(top));
    const members = ranks.map((rank) => roster.member(rank) as MemberRecord);
    this.#stragglers = new Map(
      members.map((member) => [member, this.#stragglers.get(member) ?? this.#common]),
    );
    bypass.serve(members);
    this.#listed = { roster, tops, ranks: new Set(ranks) };
    return this.#listed.ranks;
  }
}
