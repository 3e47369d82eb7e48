import type { Channel } from '../../link/channel.ts';
import type { Hop } from '../../link/hop.ts';
import { WireError } from '../../wire/codec.ts';
import { readEntry } from '../../wire/entries.ts';
import { FrameType, typeOf } from '../../wire/frame.ts';
import { type Bye, type Commit, encodeMessage, type HeldTopics, type Identity } from '../../wire/messages.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';
import { Downlink, type DownlinkDeps } from './downlink.ts';
import type { Log } from './log.ts';
import { mergeStatuses, type Progress, type Status, sameHeld, unreportedStatus } from './status.ts';

export interface ReplicatorDeps extends DownlinkDeps {
  readonly self: Identity;
  readonly log: DownlinkDeps['log'] &
    Pick<Log, 'tip' | 'last' | 'applied' | 'due' | 'add' | 'stabilize' | 'confirm'>;
  /** False in the root, which makes its own entries, and in a daemon whose end has been decided. */
  takesEntries(): boolean;
  /** The log's newest view is of this term. `isNew` says that the entry just added changed it. */
  sawTerm(term: number, isNew: boolean): void;
  /** The log has gone on without this daemon. */
  removed(): void;
  /** The topics that this daemon's own handlers are holding back. */
  heldTopics(): HeldTopics;
  /** At the root: the connection on which a new child asked to join. */
  takeJoinChannel(child: MemberRecord): Channel | undefined;
}

/**
 * This daemon's part in copying the log down the tree. It takes entries, passes them and the root's commits on to its
 * children in the newest view, and merges the children's statuses with its own.
 */
export class Replicator {
  readonly #deps: ReplicatorDeps;
  readonly #children = new Map<number, Downlink>();
  /** The view that `#children` was made for. */
  #linkedView: Roster | undefined;
  /** The root's latest word on what the members hold, and on the topics that some handler is holding back. */
  #commit: (Commit & { readonly frame: Buffer }) | undefined;

  constructor(deps: ReplicatorDeps) {
    this.#deps = deps;
  }

  get commitFrame(): Buffer | undefined {
    return this.#commit?.frame;
  }

  /** What the latest commit says of all members. */
  get committed(): Progress {
    return { index: this.#commit?.stable ?? 0, held: this.#commit?.held ?? [] };
  }

  /** What this daemon itself has done with the log. */
  get progress(): Progress {
    const deps = this.#deps;
    // An entry that could be applied counts only once it is, so that `held` covers every xcast up to `index`.
    return { index: deps.log.due ? deps.log.applied : deps.log.last, held: deps.heldTopics() };
  }

  /** Takes an entry from the parent or the root, or in a candidate from a voter. */
  receive(frame: Buffer): void {
    const deps = this.#deps;
    const { log, self, loop } = deps;
    if (typeOf(frame) !== FrameType.ENTRY) throw new WireError('a frame is of an unexpected type');
    if (!deps.takesEntries()) return;
    const { term } = log.tip;
    if (!log.add(readEntry(frame)) || !log.tip.has(self)) return deps.removed();
    deps.sawTerm(log.tip.term, log.tip.term !== term);
    loop.wake();
  }

  /** Makes the links to children those of the newest view, and passes the new entries down. */
  spread(): void {
    const { tip } = this.#deps.log;
    if (tip !== this.#linkedView) this.#relink(tip);
    for (const child of this.#children.values()) child.feed(this.#commit?.frame);
  }

  /** For the root: all members have come as far as `progress`, and entries up to `confirmed` may be applied. */
  commit({ index: stable, held }: Progress, confirmed: number): void {
    const last = this.#commit;
    if (stable === last?.stable && confirmed === last.confirmed && sameHeld(held, last.held)) return;
    const { term } = this.#deps.log.tip;
    this.receiveCommit({ type: 'commit', term, serial: (last?.serial ?? 0) + 1, stable, confirmed, held });
  }

  /** Commits can come both from the parent and straight from the root, so an older one may come later. */
  receiveCommit(commit: Commit): void {
    const { log, loop } = this.#deps;
    const last = this.#commit;
    if (last && (commit.term - last.term || commit.serial - last.serial) <= 0) return;
    log.stabilize(commit.stable);
    log.confirm(commit.confirmed);
    this.#commit = { ...commit, frame: encodeMessage(commit) };
    loop.wake();
  }

  /**
   * Returns, for a topic, the index up to which the handlers of all members have finished with it. This goes by the
   * commit and not by the log's `stable`, which a candidate also learns from voters, who say nothing of handlers.
   */
  handledUpTo(): (topic: string) => number {
    const { index: stable, held } = this.committed;
    const oldest = new Map(held);
    return (topic) => Math.min(stable, (oldest.get(topic) ?? Infinity) - 1);
  }

  /** The status of this daemon's subtree in the newest view. */
  status(): Status {
    const { log, lease, self } = this.#deps;
    const { tip } = log;
    const { index, held } = this.progress;
    const pulse = lease.pulse?.term === tip.term ? lease.pulse.atMs : null;
    const statuses: Status[] = [{ index, held, unreported: [], pulse, edges: [] }];
    if (tip !== this.#linkedView) statuses.push(unreportedStatus(self.rank));
    else for (const child of this.#children.values()) statuses.push(child.statusIn(tip));
    return mergeStatuses(statuses);
  }

  hopToChild(rank: number): Hop | undefined {
    return this.#children.get(rank)?.hop;
  }

  pingChildren(): void {
    for (const { link } of this.#children.values()) link.ping();
    this.#deps.loop.wake();
  }

  /** With a null `lastWord` the children see a broken link. */
  dropChildren(lastWord?: Bye | null): void {
    for (const { link } of this.#children.values()) link.close(lastWord);
    this.#children.clear();
    this.#linkedView = undefined;
  }

  #relink(roster: Roster): void {
    const deps = this.#deps;
    const { self } = deps;
    if (roster.term !== this.#linkedView?.term) this.dropChildren();
    this.#linkedView = roster;
    for (const [rank, { link }] of this.#children) {
      if (roster.has(link.peer) && roster.tree.parent(rank) === self.rank) continue;
      link.close();
      this.#children.delete(rank);
    }
    for (const rank of roster.has(self) ? roster.tree.children(self.rank) : []) {
      if (this.#children.has(rank)) continue;
      const child = roster.member(rank) as MemberRecord;
      this.#children.set(rank, new Downlink(deps, child, 'adopt', deps.takeJoinChannel(child)));
    }
  }
}
