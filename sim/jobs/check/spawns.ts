import type { Report } from '../../check/violation.ts';
import { SLOTS } from '../plan/plan.ts';
import { type IndexedJobHistory, lastSignMs, nameOfRun, type RunRecord } from './indexed-history.ts';

/** J5: a spawn takes only free slots. J3: a parent that is told of its children has them all. */
export function checkSpawns(history: IndexedJobHistory, report: Report): void {
  const everyRun = history.jobs.flatMap(({ runs }) => runs);
  for (const { title, runs } of history.jobs) {
    for (const run of runs) {
      if (run.isSpawned && everyRun.filter((other) => wasBeside(other, run)).length >= SLOTS)
        report('J5', 'slots-exceeded', `${nameOfRun(run)} of ${title} was spawned on a host that was full`);
      if (!run.spawn) continue;
      const { children, atMs } = run.spawn;
      const missing = children.find(
        (child) =>
          !runs.some(
            ({ rank, attempt, startedMs }) => rank === child && attempt === run.attempt && startedMs <= atMs,
          ),
      );
      if (missing !== undefined)
        report(
          'J3',
          'false-spawn',
          `${nameOfRun(run)} of ${title} was told of rank ${missing}, which had not started`,
        );
    }
  }
}

function wasBeside(other: RunRecord, { pid, host, startedMs }: RunRecord): boolean {
  return (
    other.pid !== pid && other.host === host && other.startedMs <= startedMs && lastSignMs(other) > startedMs
  );
}
