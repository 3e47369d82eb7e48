import type { Core } from '../../core.ts';
import type { Roster } from '../membership/roster.ts';
import { TimeSlice } from '../../messaging/slice.ts';
import { type EntryKind, entryBody, mendedEdge } from '../../wire/entries.ts';
import { unpack } from '../../wire/codec.ts';
import type { LoggedEntry } from './log.ts';

type ViewWatcher = (roster: Roster) => void;

/** Makes the entries of the log take effect, in order. */
export class Applier {
  /** The applied view: the one that callers see, and that frames are routed by. */
  roster: Roster;
  readonly #core: Core;
  readonly #watchers = new Set<ViewWatcher>();
  readonly #slice: TimeSlice;
  /** The kind of the entry that has settled a caller's promise in this turn. */
  #settled: EntryKind | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#slice = new TimeSlice(core.loop.runtime);
    this.roster = core.log.base.roster;
  }

  watchViews(watcher: ViewWatcher): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** Once a turn. */
  resume(): void {
    this.#settled = undefined;
    this.#slice.renew();
  }

  /**
   * Code that awaits a fence or the join must run before the next view or xcast takes effect, or it would
   * not see the log's order. So those wait for the next turn.
   */
  run(): void {
    const { log, loop } = this.#core;
    for (let entry = log.due; entry && !this.#core.ending.over && !this.#slice.spent; entry = log.due) {
      if (this.#settled === 'view' || (this.#settled && entry.kind !== 'fence')) break;
      log.applied = entry.index;
      if (this.#apply(entry)) this.#settled = entry.kind;
      this.#core.root?.sequencer.applied(entry);
    }
    if (log.due) loop.wake();
  }

  /** Makes up for whatever was lost on the link between two neighbours. */
  #edgeMended(a: number, b: number): void {
    const { tree } = this.roster;
    this.#repair((rank) => {
      const path = tree.path(this.#core.self.rank, rank);
      return path.includes(a) && path.includes(b);
    });
  }

  /** Returns whether it settled a fence or the join. */
  #apply(entry: LoggedEntry): boolean {
    const core = this.#core;
    if (!core.admitted) return this.#applyBeforeJoining(entry);
    if (entry.serial > 0 && entry.origin === core.self.rank) core.proposals.applied(entry);
    switch (entry.kind) {
      case 'fence':
        return core.fences.apply(entry);
      case 'xcast':
        core.xcasts.apply(entry);
        return false;
      case 'view':
        this.#applyView(entry);
        return false;
      case 'mended':
        this.#edgeMended(...unpack(entryBody(entry), mendedEdge, 'a mended edge'));
        core.fences.newGeneration(entry.index);
        return false;
    }
  }

  #applyBeforeJoining({ roster, index }: LoggedEntry): boolean {
    const core = this.#core;
    this.roster = roster;
    if (!core.admitted) return false;
    core.fences.newGeneration(index);
    core.router.viewApplied();
    // A join must not resolve to a daemon that is closed before its caller can use it.
    if (!core.ending.decided) core.host.admitted();
    return true;
  }

  #applyView({ roster, index }: LoggedEntry): void {
    const core = this.#core;
    const previous = this.roster;
    this.roster = roster;
    if (roster.change.removed.length > 0) this.#forgetRemoved();
    if (roster.change.joined.length > 0) core.xcasts.someoneJoined();
    // A takeover replaces every link.
    this.#repair((rank) => roster.term !== previous.term || !this.#samePath(previous, rank));
    core.fences.viewApplied(roster);
    core.fences.newGeneration(index);
    for (const watcher of this.#watchers) watcher(roster);
    const { epoch, root, changes } = roster.view;
    core.loop.log.info({ epoch, root, ...changes }, 'a new view');
    core.host.emit('view', roster.view);
    core.router.viewApplied();
  }

  #forgetRemoved(): void {
    const { streams, inbox, questions, reception } = this.#core;
    const ranks = this.roster.change.removed.map(({ rank }) => rank);
    for (const rank of ranks) streams.forget(rank);
    questions.membersRemoved();
    inbox.forget(ranks);
    reception.dismissRemoved();
  }

  #samePath(previous: Roster, to: number): boolean {
    const from = this.#core.self.rank;
    return String(previous.tree.path(from, to)) === String(this.roster.tree.path(from, to));
  }

  #repair(isTouched: (rank: number) => boolean): void {
    const { streams, proposals } = this.#core;
    streams.repair(isTouched);
    if (proposals.length > 0 && isTouched(this.roster.root.rank)) proposals.replay();
  }
}
