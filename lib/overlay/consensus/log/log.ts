import { assert } from '../../../errors.ts';
import type { Loop } from '../../link/loop.ts';
import type { Roster } from '../membership/roster.ts';
import { Queue } from '../../../queue.ts';
import { type Entry, entryBody, viewChange } from '../../wire/entries.ts';
import type { Position } from '../../wire/messages.ts';
import { unpack, WireError } from '../../wire/codec.ts';

export interface LoggedEntry extends Entry {
  /** The view in force once this entry is applied. */
  readonly roster: Roster;
}

/** What remains of the entries that have been dropped. A joiner starts from it. */
export interface Base {
  term: number;
  index: number;
  roster: Roster;
  /** By rank, the serial of its last request. */
  readonly requests: Map<number, number>;
}

function noteRequest(requests: Map<number, number>, entry: LoggedEntry): void {
  if (entry.serial > 0) requests.set(entry.origin, entry.serial);
  if (entry.kind === 'view') for (const { rank } of entry.roster.change.removed) requests.delete(rank);
}

/**
 * One daemon's copy of the ordered log. An entry is kept until every member has it. Under
 * `survivors: 'majority'` a view is confirmed only then, and the root adds nothing but views after an
 * unconfirmed one. So all that a new root can take back from a survivor is a run of views at the end.
 */
export class Log {
  /** Names this overlay among others in one process. */
  readonly overlay: string;
  readonly base: Base;
  /** Every member holds the entries up to here. */
  stable: number;
  applied: number;
  /** The last entry whose spreading someone waits for: any but a fence outcome. */
  awaited = 0;
  retainedBytes = 0;
  readonly #loop: Loop;
  readonly #needsConfirming: boolean;
  readonly #entries = new Queue<LoggedEntry>();
  #confirmed: number;

  constructor(loop: Loop, overlay: string, base: Base, needsConfirming: boolean) {
    this.#loop = loop;
    this.overlay = overlay;
    this.base = base;
    this.#needsConfirming = needsConfirming;
    this.stable = this.applied = this.#confirmed = base.index;
  }

  get length(): number {
    return this.#entries.length;
  }

  get last(): number {
    return this.base.index + this.#entries.length;
  }

  /** The newest view, which the links follow even before it is confirmed. */
  get tip(): Roster {
    return (this.#entries.last ?? this.base).roster;
  }

  get confirmed(): Roster {
    return (this.at(this.#confirmed) ?? this.base).roster;
  }

  get unconfirmed(): Roster[] {
    return [...this.after(this.#confirmed)].map(({ roster }) => roster);
  }

  get position(): Position {
    return { term: this.tip.term, index: this.last, applied: this.applied };
  }

  /** The next entry to apply, if it may be applied. */
  get due(): LoggedEntry | undefined {
    return this.applied < this.#confirmed ? this.at(this.applied + 1) : undefined;
  }

  at(index: number): LoggedEntry | undefined {
    return this.#entries.at(index - this.base.index - 1);
  }

  *after(index: number): Generator<LoggedEntry> {
    for (let next = Math.max(index, this.base.index) + 1; next <= this.last; next++) {
      yield this.at(next) as LoggedEntry;
    }
  }

  /** The index up to which a log at `position` is known to agree with this one. */
  sharedWith({ term, index, applied }: Position): number {
    const agrees = index > this.last ? term === this.tip.term : (this.at(index) ?? this.base).term === term;
    return agrees ? index : applied;
  }

  /** Returns false if the entry contradicts one that has been applied. */
  add(entry: Entry): boolean {
    if (entry.index <= this.base.index || this.at(entry.index)?.term === entry.term) return true;
    if (entry.index > this.last + 1) throw new WireError('an entry follows a gap');
    if (entry.index <= this.applied) return false;
    if (entry.index <= this.last) this.#truncate(entry.index - 1);
    const roster = entry.kind === 'view' ? this.#rosterAfter(entry) : this.tip;
    assert(roster.term === entry.term, 'a term begins with a view');
    this.#entries.push({ ...entry, roster });
    this.retainedBytes += entry.frame.length;
    if (entry.kind !== 'fence') this.awaited = entry.index;
    if (entry.kind !== 'view' || !this.#needsConfirming) this.#confirmed = entry.index;
    return true;
  }

  stabilize(index: number): void {
    this.stable = Math.max(this.stable, Math.min(index, this.last));
    this.#confirmed = Math.max(this.#confirmed, this.stable);
  }

  /** Drops what nobody can need any more. */
  trim(): void {
    const end = Math.min(this.stable, this.applied);
    for (const entry of this.#entries.shiftWhile(({ index }) => index <= end)) {
      Object.assign(this.base, { term: entry.term, index: entry.index, roster: entry.roster });
      noteRequest(this.base.requests, entry);
      this.retainedBytes -= entry.frame.length;
    }
  }

  /** By rank, the serial of its last request in the whole log. */
  requests(): Map<number, number> {
    const requests = new Map(this.base.requests);
    for (const entry of this.#entries) noteRequest(requests, entry);
    return requests;
  }

  #truncate(last: number): void {
    this.#loop.mark('log-truncated');
    for (const { frame } of this.after(last)) this.retainedBytes -= frame.length;
    this.#entries.truncate(last - this.base.index);
    this.#confirmed = Math.min(this.#confirmed, last);
  }

  #rosterAfter(entry: Entry): Roster {
    const { tip } = this;
    return this.#loop.share(`${this.overlay} view ${entry.term} ${tip.epoch + 1}`, () =>
      tip.next(entry.term, unpack(entryBody(entry), viewChange, 'a view')),
    );
  }
}
