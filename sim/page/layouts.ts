import { routingTree } from '../../lib/overlay/consensus/tree.ts';
import type { View } from '../../lib/overlay/types.ts';
import type { Harm, Life } from '../history/observation.ts';
import type { Trace } from '../trace/trace.ts';

/** Where a daemon is drawn: `x` from 0 to 1, and `row` from the root down. */
export interface TreeNode {
  readonly life: Life;
  readonly x: number;
  readonly row: number;
  readonly parent: Life | undefined;
  /** This view moved it up into a seat nearer the root. */
  readonly promoted: boolean;
}

/** The tree of one view. */
export interface TreeLayout {
  readonly epoch: number;
  readonly nodes: readonly TreeNode[];
}

/** Turns the views of a trace into trees whose seats stay where they are. */
export class TreeLayouts {
  readonly layouts: TreeLayout[] = [];
  readonly rows: number;
  readonly #radix: number;
  readonly #seats = new Map<number, { x: number; row: number }>();
  readonly #holders = new Map<number, Life>();
  readonly #layoutOfView = new Map<string, number>();
  readonly #seatsHeld = new Map<number, Map<number, number>>();

  constructor({ plan, events }: Trace) {
    this.#radix = plan.radix;
    const size = events.reduce((most, e) => (e.type === 'view' ? Math.max(most, e.view.size) : most), 1);
    const full = routingTree({ size, radix: plan.radix });
    let leaves = 0;
    const place = (seat: number, row: number): number => {
      const below = full.children(seat).map((child) => place(child, row + 1));
      const x = below.length > 0 ? (below[0]! + below.at(-1)!) / 2 : leaves++ + 0.5;
      this.#seats.set(seat, { x, row });
      return x;
    };
    place(0, 0);
    for (const seat of this.#seats.values()) seat.x = Number((seat.x / leaves).toFixed(4));
    this.rows = Math.max(...[...this.#seats.values()].map(({ row }) => row)) + 1;
  }

  /** The number of the view's layout. `holderOf` names the life that holds a rank which joins in it. */
  layoutOf(view: View, holderOf: (rank: number) => Life | undefined): number {
    const key = `${view.epoch}/${view.root}/${view.members.join()}`;
    const known = this.#layoutOfView.get(key);
    if (known !== undefined) return known;
    for (const rank of view.members) {
      const life =
        view.changes.joined.includes(rank) || !this.#holders.has(rank) ? holderOf(rank) : undefined;
      if (life !== undefined) this.#holders.set(rank, life);
    }
    this.#layoutOfView.set(key, this.layouts.length);
    return this.layouts.push({ epoch: view.epoch, nodes: this.#nodesOf(view) }) - 1;
  }

  #nodesOf({ epoch, size, root, members, changes }: View): TreeNode[] {
    const present = new Set(members);
    const absent = Array.from({ length: size }, (_, rank) => rank).filter((rank) => !present.has(rank));
    const tree = routingTree({ size, radix: this.#radix, absent, root });
    const before = changes.died.length + changes.left.length > 0 ? this.#seatsHeld.get(epoch - 1) : undefined;
    this.#seatsHeld.set(epoch, new Map(members.map((rank) => [rank, tree.seatOf(rank)!])));
    return members.flatMap((rank) => {
      const [life, seat] = [this.#holders.get(rank), tree.seatOf(rank)!];
      const parent = this.#holders.get(tree.parent(rank) ?? -1);
      const promoted = seat < (before?.get(rank) ?? -1);
      return life === undefined ? [] : [{ life, ...this.#seats.get(seat)!, parent, promoted }];
    });
  }
}

/** The word that the page shows under a fault's victims, and for how long. */
export function conditionOf(
  harm: Harm,
): { word: string; lives: readonly Life[]; forMs?: number } | undefined {
  if (harm.kind === 'kill') return { word: 'killed', lives: harm.lives };
  if (harm.kind === 'crash') return { word: 'crashed', lives: harm.lives };
  if (!('forMs' in harm)) return undefined;
  const words = {
    pause: 'paused',
    cut: 'cut off',
    'cut-link': 'link cut',
    partition: 'split off',
    slow: 'slow',
    suspend: 'suspended',
    outage: 'cut off',
    reject: 'rejected',
    undialable: 'undialable',
  };
  return { word: words[harm.kind], lives: harm.lives, forMs: harm.forMs };
}
