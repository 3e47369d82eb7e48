import type { HeldTopics, MessageOf } from '../../wire/messages.ts';

/** A link from a parent to `child` that does not work. */
export interface BrokenEdge {
  readonly child: number;
  /** When the parent last heard the child, on this daemon's listening clock. */
  readonly sinceMs: number;
  /** Whether the link ever worked. */
  readonly heard: boolean;
}

/** How far some daemons have come with the log. Once true of a daemon, it stays true. */
export interface Progress {
  /** All hold the log up to here. */
  readonly index: number;
  readonly held: HeldTopics;
}

/** What holds for a subtree in one view. Statuses are merged on their way up to the root. */
export interface Status extends Progress {
  /** The daemons that have not reported in this view. The other fields say nothing of them, or of those below them. */
  readonly unreported: readonly number[];
  /** The time of the newest pulse that all have seen, except for those below `edges`. Null while some have seen none. */
  readonly pulse: number | null;
  readonly edges: readonly BrokenEdge[];
}

/** The status of a subtree whose top daemon has not reported. */
export function unreportedStatus(rank: number): Status {
  return { index: Infinity, held: [], unreported: [rank], pulse: Infinity, edges: [] };
}

/** What is true of all of them. */
export function leastProgress(all: Iterable<Progress>): Progress {
  let index = Infinity;
  const held = new Map<string, number>();
  for (const each of all) {
    index = Math.min(index, each.index);
    for (const [topic, oldest] of each.held) held.set(topic, Math.min(oldest, held.get(topic) ?? oldest));
  }
  return { index, held: [...held] };
}

export function mergeStatuses(all: readonly Status[]): Status {
  let pulse: number | null = Infinity;
  const unreported: number[] = [];
  const edges: BrokenEdge[] = [];
  for (const each of all) {
    pulse = pulse === null || each.pulse === null ? null : Math.min(pulse, each.pulse);
    for (const rank of each.unreported) unreported.push(rank);
    for (const edge of each.edges) edges.push(edge);
  }
  const { index, held } = leastProgress(all);
  return { index, held, unreported, pulse, edges };
}

export function sameRanks(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((rank, at) => b[at] === rank);
}

export function sameHeld(a: HeldTopics, b: HeldTopics): boolean {
  return a.length === b.length && a.every(([topic, index], at) => b[at]?.[0] === topic && b[at][1] === index);
}

export function sameEdges(a: readonly BrokenEdge[], b: readonly BrokenEdge[]): boolean {
  return (
    a.length === b.length &&
    a.every(({ child, sinceMs }, at) => b[at]?.child === child && b[at].sinceMs === sinceMs)
  );
}

export function readStatus(
  { index, held, unreported, pulse, edges }: MessageOf<'status'>,
  nowMs: number,
): Status {
  return {
    index,
    held,
    unreported,
    pulse,
    edges: edges.map(({ child, quietMs, heard }) => ({ child, sinceMs: nowMs - quietMs, heard })),
  };
}

export function writeStatus(
  status: Status,
  view: { term: number; epoch: number },
  nowMs: number,
): MessageOf<'status'> {
  const edges = status.edges.map(({ child, sinceMs, heard }) => ({ child, quietMs: nowMs - sinceMs, heard }));
  return {
    type: 'status',
    term: view.term,
    epoch: view.epoch,
    ...status,
    unreported: [...status.unreported],
    edges,
  };
}
