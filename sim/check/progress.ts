import { routingTree } from '../../lib/overlay/consensus/tree.ts';
import type { View } from '../../lib/overlay/types.ts';
import { type Life, TOPICS } from '../history/observation.ts';
import { healthyOutnumber } from './closures.ts';
import { type DaemonHistory, describeCall, type IndexedHistory } from './indexed-history.ts';
import { isSilentEnd } from './outages.ts';
import type { Report } from './violation.ts';

// These lengths of time are in timeouts. The 1.01 allows for a drifting clock.
const EVICTION_TIMEOUTS = 1.25 * 1.01;
/** An xcast waits for those who were silent before it was made, and then for those who miss the view that evicts them. */
const XCAST_AMID_CRASHES_TIMEOUTS = 2.5;
const XCAST_TIMEOUTS = 0.4;
/** A fault that ended this long ago may still be under repair. */
const REPAIR_TIMEOUTS = 4;
/** With a smaller window, xcasts also wait for one another. */
const AMPLE_WINDOW_MESSAGES = 1000;

/** G11: while one root has a majority that can talk, crashes delay evictions and xcasts by no more than a fixed time. */
export function checkProgress(history: IndexedHistory, report: Report): void {
  if (!history.terms.timed || history.terms.holdsFrames) return;
  checkEvictions(history, report);
  if (history.terms.windowMessages >= AMPLE_WINDOW_MESSAGES) checkXcastWaits(history, report);
}

function checkEvictions(history: IndexedHistory, report: Report): void {
  const { timeoutMs } = history.terms;
  for (const { view, atMs } of history.views.values()) {
    for (const { rank, incarnation } of view.deaths) {
      const life = history.find(rank, incarnation);
      if (life?.killedAtMs === undefined || !crashesAround(history, life.killedAtMs, atMs)) continue;
      const took = (atMs - watchedSinceMs(history, life, view.epoch)) / timeoutMs;
      if (took > EVICTION_TIMEOUTS)
        report(
          'G11',
          'evicted-late',
          `view ${view.epoch} evicted ${String(life)} after ${took.toFixed(2)} timeouts`,
        );
    }
  }
}

/** A daemon's silence is timed by those above it. So it counts from when it got its parent, or one above it died. */
function watchedSinceMs(history: IndexedHistory, life: DaemonHistory, evictedIn: number): number {
  const evictedAtMs = history.views.get(evictedIn)!.atMs;
  const killedAtMs = life.killedAtMs!;
  let sinceMs = killedAtMs;
  for (let epoch = evictedIn - 1; history.views.has(epoch); epoch--) {
    const { view, atMs } = history.views.get(epoch)!;
    const above = ancestorsIn(history, view, life.rank);
    for (const other of history.lives) {
      if (above.includes(other.rank) && (other.killedAtMs ?? Infinity) <= evictedAtMs)
        sinceMs = Math.max(sinceMs, other.killedAtMs!);
    }
    if (atMs <= killedAtMs) break;
    const previous = history.views.get(epoch - 1)?.view;
    if (!previous || String(ancestorsIn(history, previous, life.rank)) !== String(above))
      sinceMs = Math.max(sinceMs, atMs);
  }
  return sinceMs;
}

function ancestorsIn({ terms }: IndexedHistory, { size, root, members }: View, rank: number): number[] {
  const absent = Array.from({ length: size }, (_, each) => each).filter((each) => !members.includes(each));
  const tree = routingTree({ size, radix: terms.radix, absent, root });
  const ranks = [];
  for (let above = tree.parent(rank); above !== null; above = tree.parent(above)) ranks.push(above);
  return ranks;
}

/** A sender below a silent daemon waits for its path too, so amid crashes only the root's xcasts are judged. */
function checkXcastWaits(history: IndexedHistory, report: Report): void {
  const { timeoutMs } = history.terms;
  for (const record of history.callsOf('xcast')) {
    const { call, by, epoch, atMs, settled, outcome } = record;
    if (call.topic !== TOPICS.quick || !settled || outcome?.error) continue;
    const took = (settled.atMs - atMs) / timeoutMs;
    const crashed = took > XCAST_TIMEOUTS && crashesAround(history, atMs, settled.atMs);
    if (!crashed) continue;
    const isOfRoot = history.views.get(epoch)?.view.root === by.rank;
    if (crashed.size === 0 || (isOfRoot && took > XCAST_AMID_CRASHES_TIMEOUTS))
      report('G11', 'xcast-late', `${describeCall(record)} took ${took.toFixed(2)} timeouts`);
  }
}

/**
 * The daemons that fell silent for good at about this time. Undefined if anything else may have held the overlay up: a
 * lasting fault, the end of a root, or the loss of the majority. A joiner that cannot be dialled is no such excuse,
 * unless it has got in as the root's own child.
 */
function crashesAround(history: IndexedHistory, fromMs: number, untilMs: number): Set<Life> | undefined {
  const { terms, lives, harms } = history;
  const sinceMs = fromMs - REPAIR_TIMEOUTS * terms.timeoutMs;
  const isNear = (startMs = Infinity, endMs = startMs): boolean => startMs <= untilMs && endMs >= sinceMs;
  const crashed = new Set<Life>();
  for (const harm of harms) {
    if (!isNear(harm.atMs, harm.atMs + ('forMs' in harm ? harm.forMs : 0))) continue;
    if (isSilentEnd(terms, harm)) crashed.add(harm.lives[0]!);
    else if (harm.kind === 'undialable' && !joinsBelowRoot(history, harm.atMs)) continue;
    else if ('forMs' in harm) return undefined;
  }
  for (const { views, rank, killedAtMs, leftAtMs, closed, isolations } of lives) {
    const wasRoot = views.some(({ view }) => view.root === rank);
    if (wasRoot && (isNear(killedAtMs) || isNear(leftAtMs, closed?.atMs))) return undefined;
    if (closed?.reason !== 'closed' && isNear(closed?.atMs)) return undefined;
    if (
      isolations.some((each) => isNear(each.fromMs, each.untilMs ?? closed?.atMs ?? killedAtMs ?? Infinity))
    )
      return undefined;
  }
  // A daemon that was killed before any view named it as the root may have been taking over.
  const roots = new Set(
    [...history.views.values()].filter(({ atMs }) => isNear(atMs)).map(({ view }) => view.root),
  );
  if (roots.size > 1) return undefined;
  const upByMs = Math.max(sinceMs, history.phases.get('begun')!.atMs);
  return crashed.size === 0 || healthyOutnumber(history, crashed, upByMs, untilMs) ? crashed : undefined;
}

/** Whether a joiner that asked at this time may have been given a seat right below the root. */
function joinsBelowRoot({ views, terms }: IndexedHistory, atMs: number): boolean {
  const size = [...views.values()].findLast((seen) => seen.atMs <= atMs)?.view.size ?? 0;
  return size <= terms.radix;
}
