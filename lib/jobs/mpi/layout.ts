import type { WorldView } from '../host/machine.ts';

/** A host, as MPI calls it. */
export interface Node {
  /** From 0, in the order of the nodes' first ranks. */
  readonly id: number;
  readonly name: string;
  readonly ranks: readonly number[];
}

export interface Place {
  readonly node: Node;
  /** Its index in `node.ranks`. */
  readonly localRank: number;
  readonly program: number;
  /** Empty if it is not bound. */
  readonly cpus: readonly number[];
}

export interface Layout {
  readonly nodes: readonly Node[];
  /** By rank. */
  readonly places: readonly Place[];
}

/** Where the ranks are, in the terms that MPI libraries ask in. */
export function layoutOf(ranks: WorldView['ranks']): Layout {
  const nodes = new Map<string, Node & { readonly ranks: number[] }>();
  const places = ranks.map(({ host, program, cpus }, rank) => {
    const node = nodes.get(host) ?? { id: nodes.size, name: host, ranks: [] };
    nodes.set(host, node);
    return { node, localRank: node.ranks.push(rank) - 1, program, cpus };
  });
  return { nodes: [...nodes.values()], places };
}
