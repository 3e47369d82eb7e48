import { assert } from '../../../errors.ts';
import type { Loop } from '../../link/loop.ts';
import { TimeSlice } from '../../link/time-slice.ts';
import type { EntryKind, FenceOutcome } from '../../wire/entries.ts';
import type { XcastPiece } from '../../wire/xcast.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';
import type { Log, LoggedEntry } from './log.ts';
import type { Proposals } from './proposals.ts';

/** The view that has taken effect. It is the one that users see, and that frames are routed by. */
export interface AppliedView {
  readonly roster: Roster;
  /** False in a joiner until the view that admits it has taken effect. */
  readonly admitted: boolean;
}

/**
 * What the log's entries do to the layers above it. Every member gets these calls in the same order. For a view they
 * come in the order in which they stand here, and `index` is always the entry's place in the log.
 */
export interface LogEffects {
  /** A joiner's own view. It gets no calls for earlier entries. */
  admitted(index: number): void;
  xcast(entry: LoggedEntry, xcast: XcastPiece): void;
  /** Returns whether the outcome settled a call of this daemon. */
  fenceOutcome(entry: LoggedEntry, outcome: FenceOutcome): boolean;
  membersRemoved(ranks: readonly number[]): void;
  membersJoined(): void;
  /** After a view or a mended link: frames on the paths to some daemons may have been lost. */
  pathsTouched(isTouched: (rank: number) => boolean): void;
  view(roster: Roster, index: number): void;
  linkMended(index: number): void;
}

export interface ApplierDeps {
  readonly loop: Pick<Loop, 'runtime' | 'wake'>;
  readonly self: MemberRecord;
  readonly log: Pick<Log, 'base' | 'due' | 'markApplied'>;
  readonly proposals: Pick<Proposals, 'length' | 'logged' | 'replay'>;
  readonly effects: LogEffects;
  stopped(): boolean;
  /** Called after each entry's effects. */
  applied(entry: LoggedEntry): void;
}

/** Makes the confirmed entries of the log take effect, in order. */
export class Applier implements AppliedView {
  readonly #deps: ApplierDeps;
  readonly #slice: TimeSlice;
  #roster: Roster;
  /** The kind of the entry that has settled a user's promise in this turn. */
  #settledBy: EntryKind | undefined;

  constructor(deps: ApplierDeps) {
    this.#deps = deps;
    this.#slice = new TimeSlice(deps.loop.runtime);
    this.#roster = deps.log.base.roster;
  }

  get roster(): Roster {
    return this.#roster;
  }

  get admitted(): boolean {
    return this.#roster.epoch >= this.#deps.self.since;
  }

  beginTurn(): void {
    this.#settledBy = undefined;
    this.#slice.renew();
  }

  /**
   * The code that awaits a fence or the join runs only after this turn. It must run before the next view or xcast takes
   * effect, or it would see the log out of order. So such entries wait for the next turn.
   */
  run(): void {
    const deps = this.#deps;
    const { log, loop } = deps;
    for (let entry = log.due; entry && !deps.stopped() && !this.#slice.spent; entry = log.due) {
      if (this.#settledBy === 'view' || (this.#settledBy && entry.kind !== 'fence')) break;
      log.markApplied(entry);
      if (this.#apply(entry)) this.#settledBy = entry.kind;
      deps.applied(entry);
    }
    if (log.due) loop.wake();
  }

  /** Returns whether it settled a fence or the join. */
  #apply(entry: LoggedEntry): boolean {
    const { self, proposals, effects } = this.#deps;
    const epoch = this.#roster.epoch + (entry.kind === 'view' ? 1 : 0);
    assert(entry.roster.epoch === epoch, 'each view, and nothing else, raises the epoch by one');
    if (!this.admitted) return this.#applyBeforeAdmission(entry);
    if (entry.serial > 0 && entry.origin === self.rank) proposals.logged(entry);
    const { content } = entry;
    switch (content.kind) {
      case 'fence':
        return effects.fenceOutcome(entry, content.outcome);
      case 'xcast':
        effects.xcast(entry, content.xcast);
        return false;
      case 'view':
        this.#applyView(entry);
        return false;
      case 'mended':
        this.#applyMendedLink(entry.index, content.edge);
        return false;
    }
  }

  #applyBeforeAdmission({ roster, index }: LoggedEntry): boolean {
    this.#roster = roster;
    if (this.admitted) this.#deps.effects.admitted(index);
    return this.admitted;
  }

  #applyView({ roster, index }: LoggedEntry): void {
    const { effects, self } = this.#deps;
    const previous = this.#roster;
    const { removed, joined } = roster.change;
    this.#roster = roster;
    if (removed.length > 0) effects.membersRemoved(removed.map(({ rank }) => rank));
    if (joined.length > 0) effects.membersJoined();
    const pathIn = ({ tree }: Roster, to: number): string => String(tree.path(self.rank, to));
    // A takeover replaces every link, so it touches every path.
    this.#repair((rank) => roster.term !== previous.term || pathIn(previous, rank) !== pathIn(roster, rank));
    effects.view(roster, index);
  }

  #applyMendedLink(index: number, [a, b]: readonly [number, number]): void {
    const { effects, self } = this.#deps;
    this.#repair((rank) => {
      const path = this.#roster.tree.path(self.rank, rank);
      return path.includes(a) && path.includes(b);
    });
    effects.linkMended(index);
  }

  #repair(isTouched: (rank: number) => boolean): void {
    const { effects, proposals } = this.#deps;
    effects.pathsTouched(isTouched);
    if (proposals.length > 0 && isTouched(this.#roster.root.rank)) proposals.replay();
  }
}
