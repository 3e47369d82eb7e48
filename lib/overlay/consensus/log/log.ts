import { assert } from '../../../errors.ts';
import { Queue } from '../../../queue.ts';
import type { Loop } from '../../link/loop.ts';
import { unpack, WireError } from '../../wire/codec.ts';
import { type Entry, entryBody, viewChange } from '../../wire/entries.ts';
import { type EntryContent, readContent } from '../../wire/entry-content.ts';
import type { Position, Survivors } from '../../wire/messages.ts';
import type { Roster } from '../membership/roster.ts';

export type LogDeps = Pick<Loop, 'mark' | 'share'>;

export interface LoggedEntry extends Entry {
  readonly content: EntryContent;
  /** The view in force once this entry is applied. */
  readonly roster: Roster;
}

/** The sum of the entries that have been dropped: the last one's term, index and view. A joiner starts from it. */
export interface LogBase {
  term: number;
  index: number;
  roster: Roster;
  /** By rank, the serial of its last proposal. */
  readonly serials: Map<number, number>;
}

function noteSerial(serials: Map<number, number>, entry: LoggedEntry): void {
  if (entry.serial > 0) serials.set(entry.origin, entry.serial);
  if (entry.kind === 'view') for (const { rank } of entry.roster.change.removed) serials.delete(rank);
}

/**
 * One daemon's copy of the ordered log of views, xcasts and fence outcomes. An entry here is
 * - stable once every member holds it,
 * - confirmed once it may be applied, and
 * - dropped once it is both stable and applied.
 *
 * Most entries are confirmed on arrival. A view is confirmed only when the root says that a majority holds it, except
 * under `survivors: 'root'`, and until then the root adds nothing but further views. So all that a new root can take
 * back from a survivor is a run of unconfirmed views at the end.
 */
export class Log {
  /** The overlay's id. */
  readonly overlay: string;
  readonly #deps: LogDeps;
  readonly #viewsNeedConfirming: boolean;
  readonly #base: LogBase;
  readonly #entries = new Queue<LoggedEntry>();
  /** The views that are not stable yet. */
  #unstableViews: LoggedEntry[] = [];
  #stable: number;
  #confirmed: number;
  #applied: number;
  #awaited = 0;
  #retainedBytes = 0;

  constructor(deps: LogDeps, overlay: string, base: LogBase, survivors: Survivors) {
    this.#deps = deps;
    this.overlay = overlay;
    this.#base = base;
    this.#viewsNeedConfirming = survivors !== 'root';
    this.#stable = this.#applied = this.#confirmed = base.index;
  }

  get base(): Readonly<LogBase> {
    return this.#base;
  }

  /** The number of entries that are kept. */
  get length(): number {
    return this.#entries.length;
  }

  get retainedBytes(): number {
    return this.#retainedBytes;
  }

  get last(): number {
    return this.#base.index + this.#entries.length;
  }

  get stable(): number {
    return this.#stable;
  }

  get applied(): number {
    return this.#applied;
  }

  /** The index of the last entry that someone waits to see stable. Nobody waits so for a fence outcome. */
  get awaited(): number {
    return this.#awaited;
  }

  get position(): Position {
    return { term: this.tip.term, index: this.last, applied: this.#applied };
  }

  /** The newest view. The links of the tree follow it even before it is confirmed. */
  get tip(): Roster {
    return (this.#entries.last ?? this.#base).roster;
  }

  /** The newest confirmed view. */
  get confirmed(): Roster {
    return (this.at(this.#confirmed) ?? this.#base).roster;
  }

  /** The newest view that every member holds. Majorities are counted in it: see membership/quorum.ts. */
  get stableView(): Roster {
    return (this.at(this.#stable) ?? this.#base).roster;
  }

  /** The views after that one, oldest first. */
  get unstableViews(): Roster[] {
    return this.#unstableViews.map(({ roster }) => roster);
  }

  /** The next entry to apply, if it is confirmed. */
  get due(): LoggedEntry | undefined {
    return this.#applied < this.#confirmed ? this.at(this.#applied + 1) : undefined;
  }

  at(index: number): LoggedEntry | undefined {
    return this.#entries.at(index - this.#base.index - 1);
  }

  *after(index: number): Generator<LoggedEntry> {
    for (let next = Math.max(index, this.#base.index) + 1; next <= this.last; next++) {
      yield this.at(next) as LoggedEntry;
    }
  }

  /**
   * The index up to which a log at `position` is known to agree with this one. Two logs that have an entry of the same
   * term at one index agree up to there. Otherwise only what the other has applied is safe, and none of a later term:
   * a daemon that has applied other entries in its place must get that term's view, and so learn that it is out.
   */
  sharedWith({ term, index, applied }: Position): number {
    const agrees = index > this.last ? term === this.tip.term : (this.at(index) ?? this.#base).term === term;
    if (agrees) return index;
    const laterTerm = this.#unstableViews.find((view) => view.term > term);
    return Math.min(applied, (laterTerm?.index ?? Infinity) - 1);
  }

  /**
   * Whether a log at `position` lacks entries that this one has dropped. Every member has those. A joiner may not, if it
   * took its state from a root that had been replaced, and the next root has admitted it too.
   */
  hasOutrun({ term, index }: Position): boolean {
    return index < this.#base.index || term < this.#base.term;
  }

  /** By rank, the serial of its last proposal in the whole log. */
  lastSerials(): Map<number, number> {
    const serials = new Map(this.#base.serials);
    for (const entry of this.#entries) noteSerial(serials, entry);
    return serials;
  }

  /**
   * Ignores an entry that is here already. An entry of another term replaces the one at its index, and all that follow.
   * Returns false, and changes nothing, if that would take back an entry that has been applied.
   * Throws `WireError` if the entry is malformed.
   */
  add(entry: Entry): boolean {
    if (entry.index <= this.#base.index || this.at(entry.index)?.term === entry.term) return true;
    if (entry.index > this.last + 1) throw new WireError('an entry follows a gap');
    if (entry.index <= this.#applied) return false;
    const content = readContent(entry);
    if (entry.index <= this.last) this.#truncate(entry.index - 1);
    const roster = entry.kind === 'view' ? this.#rosterAfter(entry) : this.tip;
    assert(roster.term === entry.term, 'a term begins with a view');
    const { kind, term, index, origin, serial, frame } = entry;
    const logged = { kind, term, index, origin, serial, frame, content, roster };
    this.#entries.push(logged);
    if (entry.kind === 'view') this.#unstableViews.push(logged);
    this.#retainedBytes += entry.frame.length;
    if (entry.kind !== 'fence') this.#awaited = entry.index;
    // The root adds other entries only after its views are confirmed, so such an entry confirms them too.
    if (entry.kind !== 'view' || !this.#viewsNeedConfirming) this.#confirmed = entry.index;
    return true;
  }

  /** Every member holds the entries up to `index`. */
  stabilize(index: number): void {
    this.#stable = Math.max(this.#stable, Math.min(index, this.last));
    this.confirm(this.#stable);
    if (this.#unstableViews.length > 0)
      this.#unstableViews = this.#unstableViews.filter((view) => view.index > this.#stable);
  }

  /** A majority holds the entries up to `index`. */
  confirm(index: number): void {
    this.#confirmed = Math.max(this.#confirmed, Math.min(index, this.last));
  }

  markApplied({ index }: LoggedEntry): void {
    assert(index === this.#applied + 1, 'entries are applied once each, in order');
    assert(index <= this.#confirmed, 'only a confirmed entry is applied');
    this.#applied = index;
  }

  /** Drops the entries that nobody can need any more. */
  trim(): void {
    const end = Math.min(this.#stable, this.#applied);
    for (const entry of this.#entries.shiftWhile(({ index }) => index <= end)) {
      Object.assign(this.#base, { term: entry.term, index: entry.index, roster: entry.roster });
      noteSerial(this.#base.serials, entry);
      this.#retainedBytes -= entry.frame.length;
    }
    assert(this.length > 0 || this.#retainedBytes === 0, 'an empty log retains no bytes');
  }

  #truncate(last: number): void {
    assert(last >= this.#applied, 'an applied entry is never taken back');
    this.#deps.mark('log-truncated');
    for (const { frame } of this.after(last)) this.#retainedBytes -= frame.length;
    this.#entries.truncate(last - this.#base.index);
    this.#unstableViews = this.#unstableViews.filter(({ index }) => index <= last);
    this.#confirmed = Math.min(this.#confirmed, last);
  }

  #rosterAfter(entry: Entry): Roster {
    const { tip } = this;
    // Under 'majority', a firewall that refuses for the whole outage limit can give one term two roots.
    return this.#deps.share(`${this.overlay} view ${entry.term} ${entry.origin} ${tip.epoch + 1}`, () =>
      tip.next(entry.term, unpack(entryBody(entry), viewChange, 'a view')),
    );
  }
}
