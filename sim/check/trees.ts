import type { View } from '../../lib/overlay/types.ts';
import type { Place } from '../history/observation.ts';
import type { IndexedHistory } from './indexed-history.ts';
import type { Report } from './violation.ts';

/** G1: every daemon is where its view puts it, and the root changes only when it has to. */
export function checkTrees({ lives, terms }: IndexedHistory, report: Report): void {
  const trees = new Map<string, Map<number, Place>>();
  for (const life of lives) {
    let previous: View | undefined;
    for (const { view, place } of life.views) {
      const { died, left } = view.changes;
      if (previous && previous.root !== view.root && ![...died, ...left].includes(previous.root)) {
        report(
          'G1',
          'root-moved',
          `${String(life)} saw the root move from living ${previous.root} in view ${view.epoch}`,
        );
      }
      previous = view;
      if (!place || !view.members.includes(life.rank)) continue;
      const key = `${view.size}/${view.root}/${view.members.join()}`;
      if (!trees.has(key)) trees.set(key, plainTree(view, terms.radix));
      const [found, expected] = [describe(place), describe(trees.get(key)!.get(life.rank)!)];
      if (found !== expected) {
        report(
          'G1',
          'wrong-place',
          `in view ${view.epoch}, ${String(life)} has ${found} instead of ${expected}`,
        );
      }
    }
  }
}

function describe({ parent, children }: Place): string {
  return `parent ${parent} and children [${children.toSorted((a, b) => a - b).join()}]`;
}

/** The tree by its definition. It shares no code with lib/overlay/consensus/tree.ts, so that a fault there shows. */
function plainTree({ size, root, members }: View, radix: number): Map<number, Place> {
  const swap = (rank: number): number => (rank === 0 ? root : rank === root ? 0 : rank);
  const occupants = new Map(members.map((rank) => [swap(rank), rank]));
  const seatsBelow = (seat: number, width: number): number[] => {
    const count = Math.max(Math.min(radix, Math.ceil((size - seat) / width) - 1), 0);
    return Array.from({ length: count }, (_, index) => seat + (index + 1) * width);
  };
  const fill = (seat: number, width: number): void => {
    const heir = seatsBelow(seat, width).findLast((below) => occupants.has(below));
    if (heir === undefined) return;
    occupants.set(seat, occupants.get(heir)!);
    occupants.delete(heir);
    fill(heir, width * radix);
  };
  const repair = (seat: number, width: number): void => {
    for (const below of seatsBelow(seat, width)) repair(below, width * radix);
    if (!occupants.has(seat)) fill(seat, width);
  };
  const places = new Map<number, Place>();
  const read = (seat: number, width: number, parent: number | null): void => {
    const rank = occupants.get(seat)!;
    const taken = seatsBelow(seat, width).filter((below) => occupants.has(below));
    places.set(rank, { parent, children: taken.map((below) => occupants.get(below)!) });
    for (const below of taken) read(below, width * radix, rank);
  };
  repair(0, 1);
  read(0, 1, null);
  return places;
}
