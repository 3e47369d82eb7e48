import type { Life } from '../history/observation.ts';
import { type DaemonHistory, type IndexedHistory, nameOf } from './indexed-history.ts';
import { findOutages, type Outage } from './outages.ts';
import type { Report } from './violation.ts';

/** How long after an outage, in timeouts, a daemon may still be lost by it. */
const AFTERMATH_TIMEOUTS = 4;

/** How long after its join, in timeouts, a daemon may still lack a vote. */
const NO_VOTE_TIMEOUTS = 0.1;

/** G2, G7 and G8: no daemon is lost without cause, and a leave is no failure. */
export function checkClosures(history: IndexedHistory, report: Report): void {
  const outages = findOutages(history);
  for (const life of history.lives) {
    if (!life.closed) continue;
    const { reason, message, atMs } = life.closed;
    const closure = `${String(life)} closed as '${reason}' at ${atMs.toFixed(1)} ms`;
    if (reason === 'error' || (reason === 'closed' && life.leftAtMs === undefined)) {
      report('G7', 'closed-by-error', `${closure}: ${message}`);
    } else if (reason === 'root-lost' && history.terms.survivors !== 'root') {
      report('G7', 'closed-by-error', `${closure}, though a majority may go on`);
    } else if (reason !== 'closed' && !hasCause(history, outages, life, atMs)) {
      report('G2', 'lost-without-cause', `${closure}, with no fault to explain it: ${message}`);
    }
  }
  for (const { view, atMs } of history.views.values()) {
    for (const death of view.deaths) {
      const life = history.find(death.rank, death.incarnation);
      if (!life || (life.killedAtMs ?? Infinity) <= atMs || hasCause(history, outages, life, atMs)) continue;
      // A daemon that had closed by itself was not healthy, and the loop above has judged its closure.
      if (life.closed && life.closed.reason !== 'closed' && life.closed.atMs <= atMs) continue;
      if (life.leftAtMs === undefined) {
        report(
          'G2',
          'lost-without-cause',
          `view ${view.epoch} declares healthy ${nameOf(death)} ${death.cause}`,
        );
      } else if (
        !outages.some((outage) => isRecent(history, outage, Math.min(atMs, life.closed?.atMs ?? atMs)))
      ) {
        report(
          'G2',
          'leave-failed',
          `view ${view.epoch} declares ${nameOf(death)} ${death.cause}, though it left`,
        );
      }
    }
  }
  checkLoneLink(history, outages, report);
}

function isRecent({ terms }: IndexedHistory, { fromMs, untilMs }: Outage, atMs: number): boolean {
  return fromMs <= atMs && atMs <= untilMs + AFTERMATH_TIMEOUTS * terms.timeoutMs;
}

function endOf({ killedAtMs, leftAtMs, closed }: DaemonHistory): number {
  return Math.min(killedAtMs ?? Infinity, leftAtMs ?? Infinity, closed?.atMs ?? Infinity);
}

/** An isolated daemon waits before it is lost, so the cause may lie at the start of its wait, or of one that it joined. */
function hasCause(
  history: IndexedHistory,
  outages: readonly Outage[],
  life: DaemonHistory,
  atMs: number,
): boolean {
  const wait = life.isolations.findLast(
    ({ fromMs, untilMs = Infinity }) => fromMs <= atMs && atMs <= untilMs,
  );
  const isJoined = ({ fromMs, untilMs = Infinity }: NonNullable<typeof wait>): boolean =>
    wait !== undefined &&
    fromMs <= wait.fromMs &&
    wait.fromMs <= Math.min(untilMs, fromMs + AFTERMATH_TIMEOUTS * history.terms.timeoutMs);
  const joined = history.lives.flatMap(({ isolations }) => isolations.filter(isJoined));
  return [atMs, ...joined.map(({ fromMs }) => fromMs)].some((ms) => hasCauseAt(history, outages, life, ms));
}

function hasCauseAt(
  history: IndexedHistory,
  outages: readonly Outage[],
  life: DaemonHistory,
  atMs: number,
): boolean {
  const recent = outages.filter((outage) => isRecent(history, outage, atMs));
  const silent = new Set(recent.flatMap(({ lives }) => lives));
  if (silent.has(life.life)) return true;
  if (history.terms.survivors === 'root') return silent.has(0) || endOf(history.lives[0]!) <= atMs;
  if (outlivedAllVoters(history, life, atMs)) return true;
  if (recent.some((outage) => healsAroundRoot(history, outage, atMs))) return true;
  const fromMs = Math.min(...recent.map((outage) => outage.fromMs));
  return recent.length > 0 && !healthyOutnumber(history, silent, fromMs, atMs);
}

/** A joiner gets its vote when all members hold its view, which a death at that time delays. It cannot go on alone. */
function outlivedAllVoters({ lives, terms }: IndexedHistory, joiner: DaemonHistory, atMs: number): boolean {
  const upMs = joiner.up?.atMs ?? Infinity;
  const elders = lives.filter(({ up }) => up && up.atMs < upMs);
  const endedByMs = Math.max(...elders.map(endOf));
  return elders.length > 0 && endedByMs <= Math.min(atMs, upMs + NO_VOTE_TIMEOUTS * terms.timeoutMs);
}

/** The links of a root that was cut off come back one by one, so it may still evict a daemon just after the heal. */
function healsAroundRoot({ lives, terms }: IndexedHistory, outage: Outage, atMs: number): boolean {
  if (!['cut', 'partition', 'reject'].includes(outage.kind)) return false;
  if (atMs < outage.untilMs || atMs > outage.untilMs + terms.timeoutMs) return false;
  return outage.lives.some((life) => {
    const { views, rank } = lives[life]!;
    return views.findLast((seen) => seen.atMs <= atMs)?.view.root === rank;
  });
}

/**
 * Whether the daemons that no fault touched are sure to be a majority. The count is cautious: a daemon that was
 * killed lately counts against them, since one that is cut off cannot tell it from a silent one, and a joiner
 * never counts for them.
 */
export function healthyOutnumber(
  { lives, terms }: IndexedHistory,
  silent: Set<Life>,
  fromMs: number,
  atMs: number,
): boolean {
  let lead = 0;
  for (const life of lives) {
    const { calls, up, killedAtMs = Infinity, leftAtMs = Infinity } = life;
    const isForgotten = endOf(life) < fromMs - terms.timeoutMs && !silent.has(life.life);
    if (isForgotten || (calls[0]?.atMs ?? Infinity) > atMs) continue;
    const isStruck = silent.has(life.life) || Math.min(killedAtMs, leftAtMs) <= atMs || endOf(life) < fromMs;
    if (isStruck || !up) lead--;
    else if (up.atMs < fromMs) lead++;
  }
  return lead > 0;
}

/** If the only fault of a run is one cut link, at most one of its two ends may be lost. */
function checkLoneLink(history: IndexedHistory, outages: readonly Outage[], report: Report): void {
  const [outage, another] = outages;
  if (outage?.kind !== 'cut-link' || another) return;
  if (history.lives.some(({ killedAtMs, leftAtMs }) => (killedAtMs ?? leftAtMs) !== undefined)) return;
  const ends = outage.lives.map((life) => history.lives[life]!);
  if (ends.every(({ closed }) => closed)) {
    report('G2', 'link-cost-both-ends', `one bad link closed both ${ends.join(' and ')}`);
  }
}
