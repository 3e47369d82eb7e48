import { routingTree } from '../../lib/overlay/consensus/tree.ts';
import type { View } from '../../lib/overlay/types.ts';
import { type Call, type DaemonObservation, type Life, TOPICS } from '../history/observation.ts';

/** What the runner knows of one daemon, all of it from what that daemon reported. */
export class TrackedDaemon {
  readonly life: Life;
  state: 'joining' | 'up' | 'leaving' | 'closed' | 'killed' = 'joining';
  rank: number | undefined;
  address: string | undefined;
  view: View | undefined;
  /** The faults in force on its host. */
  outages = 0;
  isolated = false;
  /** A later daemon has been started on its host. */
  hostIsTaken = false;
  /** The earlier lives on its host. */
  before: readonly Life[] = [];
  /** It has reported its statistics at the end of the run. */
  hasReported = false;
  readonly pending = new Map<number, Call>();

  constructor(life: Life, rank: number | undefined) {
    this.life = life;
    this.rank = rank;
  }

  get isRunning(): boolean {
    return this.state !== 'closed' && this.state !== 'killed';
  }

  observe(seen: DaemonObservation): void {
    if (this.state === 'killed') return;
    if (seen.type === 'call') this.pending.set(seen.id, seen.call);
    else if (seen.type === 'view') this.view = seen.view;
    else if (seen.type === 'closed') this.state = 'closed';
    else if (seen.type === 'isolated' || seen.type === 'resumed') this.isolated = seen.type === 'isolated';
    else if (seen.type === 'stats') this.hasReported = true;
    else if (seen.type === 'settled') {
      this.pending.delete(seen.id);
      if (this.state === 'joining') this.state = 'closed';
    } else if (seen.type === 'up') {
      this.state = 'up';
      this.rank = seen.rank;
      this.address = seen.address;
    }
  }
}

export type Neighbours = Record<'heir' | 'parent' | 'child', TrackedDaemon | undefined>;

/** Keeps track of all the daemons of a run, so that a step can choose its victim. */
export class DaemonTracker {
  readonly all: TrackedDaemon[] = [];
  readonly #radix: number;

  constructor(radix: number) {
    this.#radix = radix;
  }

  add(rank: number | undefined): TrackedDaemon {
    const daemon = new TrackedDaemon(this.all.length, rank);
    this.all.push(daemon);
    return daemon;
  }

  get running(): TrackedDaemon[] {
    return this.all.filter((daemon) => daemon.isRunning);
  }

  get up(): TrackedDaemon[] {
    return this.all.filter((daemon) => daemon.state === 'up');
  }

  /** The root in the newest view that anyone has. */
  get root(): TrackedDaemon | undefined {
    const newest = this.up.reduce<View | undefined>(
      (best, { view }) => (view && view.epoch > (best?.epoch ?? -1) ? view : best),
      undefined,
    );
    return this.#holderOf(newest?.root);
  }

  /** Returns a daemon's neighbours in its own view. The heir is the child that would take its seat. */
  neighboursOf({ view, rank }: TrackedDaemon): Neighbours {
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

  /** The daemons that could rejoin: they have ended, and no later daemon holds their rank or is asking for it. */
  get departed(): TrackedDaemon[] {
    const latest = new Map(this.all.map((daemon) => [daemon.rank, daemon]));
    return [...latest.values()].filter((daemon) => daemon.rank !== undefined && !daemon.isRunning);
  }

  /** Nobody is joining, leaving or isolated, and everyone's view holds exactly those who are up. */
  get isSettled(): boolean {
    const { running } = this;
    const epoch = running[0]?.view?.epoch;
    return running.every(
      ({ state, view, isolated }) =>
        state === 'up' && !isolated && view?.epoch === epoch && view?.members.length === running.length,
    );
  }

  /** Without `slowToo`, calls on the slow topic do not count, since a stalled handler may be holding them. */
  hasPendingCalls({ slowToo }: { slowToo: boolean }): boolean {
    const isAwaited = (call: Call, { state }: TrackedDaemon): boolean => {
      if (call.op === 'application') return state === 'up';
      return state !== 'killed' && (slowToo || !('topic' in call && call.topic === TOPICS.slow));
    };
    return this.all.some((daemon) => [...daemon.pending.values()].some((call) => isAwaited(call, daemon)));
  }

  #holderOf(rank: number | null | undefined): TrackedDaemon | undefined {
    return this.all.findLast(
      (daemon) => daemon.state !== 'joining' && daemon.isRunning && daemon.rank === rank,
    );
  }
}
