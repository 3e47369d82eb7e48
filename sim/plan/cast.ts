import { routingTree } from '../../lib/overlay/consensus/tree.ts';
import type { View } from '../../lib/overlay/types.ts';
import { type Call, type Life, type Sight, TOPICS } from '../history/observation.ts';

/** What the director knows of one daemon, all of it from what that daemon reported. */
export class Actor {
  readonly life: Life;
  state: 'joining' | 'up' | 'leaving' | 'closed' | 'killed' = 'joining';
  rank: number | undefined;
  address: string | undefined;
  view: View | undefined;
  /** The faults in force on its host. */
  outages = 0;
  hostIsTaken = false;
  hasReported = false;
  readonly pending = new Map<number, Call>();

  constructor(life: Life, rank: number | undefined) {
    this.life = life;
    this.rank = rank;
  }

  get isRunning(): boolean {
    return this.state !== 'closed' && this.state !== 'killed';
  }

  see(sight: Sight): void {
    if (this.state === 'killed') return;
    if (sight.type === 'call') this.pending.set(sight.id, sight.call);
    else if (sight.type === 'view') this.view = sight.view;
    else if (sight.type === 'closed') this.state = 'closed';
    else if (sight.type === 'stats') this.hasReported = true;
    else if (sight.type === 'settled') {
      this.pending.delete(sight.id);
      if (this.state === 'joining') this.state = 'closed';
    } else if (sight.type === 'up') {
      this.state = 'up';
      this.rank = sight.rank;
      this.address = sight.address;
    }
  }
}

export type Kin = Record<'heir' | 'parent' | 'child', Actor | undefined>;

/** All the daemons of a run. */
export class Cast {
  readonly actors: Actor[] = [];
  readonly #radix: number;

  constructor(radix: number) {
    this.#radix = radix;
  }

  add(rank: number | undefined): Actor {
    const actor = new Actor(this.actors.length, rank);
    this.actors.push(actor);
    return actor;
  }

  get running(): Actor[] {
    return this.actors.filter((actor) => actor.isRunning);
  }

  get up(): Actor[] {
    return this.actors.filter((actor) => actor.state === 'up');
  }

  /** The root in the newest view that anyone has. */
  get root(): Actor | undefined {
    const newest = this.up.reduce<View | undefined>(
      (best, { view }) => (view && view.epoch > (best?.epoch ?? -1) ? view : best),
      undefined,
    );
    return this.#holderOf(newest?.root);
  }

  /** Its neighbours in its own view. The heir is the child that would take its seat. */
  kinOf({ view, rank }: Actor): Kin {
    if (!view || rank === undefined || !view.members.includes(rank)) {
      return { heir: undefined, parent: undefined, child: undefined };
    }
    const members = new Set(view.members);
    const absent = Array.from({ length: view.size }, (_, r) => r).filter((r) => !members.has(r));
    const tree = routingTree({ size: view.size, radix: this.#radix, absent, root: view.root });
    const children = tree.children(rank).toSorted((a, b) => tree.seatOf(a)! - tree.seatOf(b)!);
    return {
      heir: this.#holderOf(children.at(-1)),
      parent: this.#holderOf(tree.parent(rank)),
      child: this.#holderOf(children[0]),
    };
  }

  /** Those whose rank no daemon holds or is asking for. */
  get departed(): Actor[] {
    const latest = new Map(this.actors.map((actor) => [actor.rank, actor]));
    return [...latest.values()].filter((actor) => actor.rank !== undefined && !actor.isRunning);
  }

  /** Nobody is joining or leaving, and everyone's view holds exactly those who are up. */
  get isSettled(): boolean {
    const { running } = this;
    const epoch = running[0]?.view?.epoch;
    return running.every(
      ({ state, view }) => state === 'up' && view?.epoch === epoch && view?.members.length === running.length,
    );
  }

  hasPendingCalls({ slowToo }: { slowToo: boolean }): boolean {
    const isAwaited = (call: Call, { state }: Actor): boolean => {
      if (call.op === 'application') return state === 'up';
      return state !== 'killed' && (slowToo || !('topic' in call && call.topic === TOPICS.slow));
    };
    return this.actors.some((actor) => [...actor.pending.values()].some((call) => isAwaited(call, actor)));
  }

  #holderOf(rank: number | null | undefined): Actor | undefined {
    return this.actors.findLast(
      (actor) => actor.state !== 'joining' && actor.isRunning && actor.rank === rank,
    );
  }
}
