import type { HeldTopics, MessageOf } from '../../wire/messages.ts';

/** A link from a parent to `child` that does not work. */
export interface BrokenEdge {
  readonly child: number;
  /** When the parent last heard the child, on this daemon's listening clock. */
  readonly sinceMs: number;
  /** Whether the link ever worked. */
  readonly heard: boolean;
}

/** What holds for a whole subtree in one view. Statuses are merged on their way up to the root. */
export interface Status {
  /** All hold the log up to here. Null while some have not reported in this view. */
  readonly index: number | null;
  readonly held: HeldTopics;
  /** The time of the newest pulse that all have seen, except for those below `edges`. Null while some have seen none. */
  readonly pulse: number | null;
  readonly edges: readonly BrokenEdge[];
}

export const NO_STATUS: Status = { index: null, held: [], pulse: null, edges: [] };

function least(a: number | null, b: number | null): number | null {
  return a === null || b === null ? null : Math.min(a, b);
}

export function mergeStatuses(own: Status, children: Iterable<Status>): Status {
  let { index, pulse } = own;
  const held = new Map(own.held);
  const edges = [...own.edges];
  for (const child of children) {
    index = least(index, child.index);
    pulse = least(pulse, child.pulse);
    for (const [topic, oldest] of child.held) held.set(topic, Math.min(oldest, held.get(topic) ?? oldest));
    for (const edge of child.edges) edges.push(edge);
  }
  return { index, held: index === null ? [] : [...held], pulse, edges };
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

export function readStatus({ index, held, pulse, edges }: MessageOf<'status'>, nowMs: number): Status {
  return {
    index,
    held,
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
  return { type: 'status', term: view.term, epoch: view.epoch, ...status, edges };
}
