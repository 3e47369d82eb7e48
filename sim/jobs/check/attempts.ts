import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, lastSignMs, nameOfRun, type RunRecord } from './indexed-history.ts';

/** J1: at most one attempt of a rank or task executes at any time, and no attempt begins after a later one. */
export function checkAttempts(history: IndexedJobHistory, report: Report): void {
  for (const { title, sketch, runs } of history.jobs) {
    for (const [index, later] of runs.entries()) {
      for (const earlier of runs.slice(0, index)) {
        // Under `restart-all` the ranks of two attempts share files and ports, whatever their numbers.
        const areRivals =
          earlier.rank === later.rank ||
          (sketch.onFailure === 'restart-all' && earlier.attempt !== later.attempt);
        if (!areRivals) continue;
        if (lastSignMs(earlier) > later.startedMs)
          report(
            'J1',
            'two-attempts',
            `in ${title}, ${nameOfRun(earlier)} executed after ${nameOfRun(later)} had started`,
          );
        else if (earlier.attempt > later.attempt && !mayBeUnheardOf(history, earlier, later))
          report(
            'J1',
            'stale-attempt',
            `in ${title}, ${nameOfRun(later)} started after ${nameOfRun(earlier)}`,
          );
      }
    }
  }
}

/** A DVM's survivors count on from the last attempt that they heard of. One on a daemon that they lost may be later. */
function mayBeUnheardOf(history: IndexedJobHistory, earlier: RunRecord, later: RunRecord): boolean {
  const endOf = ({ host }: RunRecord): number => history.daemonOn(host)!.endedMs;
  return history.terms.survivors !== 'root' && endOf(earlier) < endOf(later);
}
