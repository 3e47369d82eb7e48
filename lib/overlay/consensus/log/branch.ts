import type { Core } from '../../core.ts';
import type { Hop } from '../../link/hop.ts';
import type { Roster, Slot } from '../membership/roster.ts';
import { type Bye, encodeMessage, type Held } from '../../wire/messages.ts';
import { Downlink } from './downlink.ts';
import { mergeStatuses, NO_STATUS, type Status, sameHeld } from './status.ts';
import { Uplink } from './uplink.ts';

/** This daemon's place in the tree of the newest view, and its part in spreading the log along it. */
export class Branch {
  readonly uplink: Uplink;
  readonly #core: Core;
  readonly #children = new Map<number, Downlink>();
  #wired: Roster | undefined;
  /** The root's last word on what all members hold, and on the topics that some handler is holding back. */
  #commit: { readonly stable: number; readonly held: Held; readonly frame: Buffer } | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.uplink = new Uplink(core);
  }

  /** The way to a neighbour in the applied view. */
  hopTo(rank: number): Hop | undefined {
    const { roster, self } = this.#core;
    if (rank !== roster.tree.parent(self.rank)) return this.#children.get(rank)?.hop;
    return this.uplink.hopTo(roster.member(rank) as Slot);
  }

  /** Makes the links those of the newest view, and passes the new entries down. */
  spread(): void {
    const { tip } = this.#core.log;
    if (tip !== this.#wired) this.#rewire(tip);
    for (const child of this.#children.values()) child.feed(this.#commit?.frame);
  }

  commit(stable: number, held: Held): void {
    if (stable === this.#commit?.stable && sameHeld(held, this.#commit.held)) return;
    this.#core.log.stabilize(stable);
    this.#commit = { stable, held, frame: encodeMessage({ type: 'commit', stable, held }) };
    this.#core.loop.wake();
  }

  /**
   * For a topic, the index up to which all handlers have finished with it. Only a commit tells: the log also
   * learns what is stable from voters, who say nothing of handlers.
   */
  handledUpTo(): (topic: string) => number {
    const { stable = 0, held } = this.#commit ?? {};
    const oldest = new Map(held);
    return (topic) => Math.min(stable, (oldest.get(topic) ?? Infinity) - 1);
  }

  pingChildren(): void {
    for (const { call } of this.#children.values()) call.ping();
    this.#core.loop.wake();
  }

  /** Of this daemon's subtree in the newest view. */
  status(): Status {
    const { log, lease, xcasts } = this.#core;
    const { tip } = log;
    if (tip !== this.#wired) return NO_STATUS;
    const pulse = lease.pulse?.[0] === tip.term ? lease.pulse[1] : null;
    return mergeStatuses(
      { index: log.due ? log.applied : log.last, held: xcasts.held(), pulse, edges: [] },
      Array.from(this.#children.values(), (child) => child.statusIn(tip)),
    );
  }

  dropChildren(lastWord?: Bye | null): void {
    for (const { call } of this.#children.values()) call.close(lastWord);
    this.#children.clear();
    this.#wired = undefined;
  }

  #rewire(roster: Roster): void {
    const core = this.#core;
    if (roster.term !== this.#wired?.term) this.dropChildren();
    this.#wired = roster;
    for (const [rank, { call }] of this.#children) {
      if (roster.has(call.peer) && roster.tree.parent(rank) === core.self.rank) continue;
      call.close();
      this.#children.delete(rank);
    }
    for (const rank of roster.has(core.self) ? roster.tree.children(core.self.rank) : []) {
      if (this.#children.has(rank)) continue;
      const child = roster.member(rank) as Slot;
      this.#children.set(rank, new Downlink(core, child, core.root?.admissions.takeChannel(child)));
    }
  }
}
