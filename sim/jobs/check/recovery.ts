import type { Report } from '../../check/violation.ts';
import {
  type IndexedJobHistory,
  type JobRecord,
  lastSignMs,
  nameOfRun,
  resultsOf,
} from './indexed-history.ts';

/** Faults that come this close together are one event. */
const SAME_EVENT_MS = 0.001;

/** J5: one event costs one restart, and every attempt is placed as the user asked. */
export function checkRecovery(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    checkPlacement(job, report);
    const [told] = resultsOf(job);
    // Each task has a budget of its own.
    if (!told || job.sketch.work === 'tasks') continue;
    const hangs = job.runs.filter(({ stuckMs }) => stuckMs !== undefined).length;
    const events = countEvents(history, job, told.atMs) + hangs;
    if (told.result.restartsUsed > events)
      report(
        'J5',
        'restarts-overcharged',
        `${job.title} used ${told.result.restartsUsed} restarts for ${events} events`,
      );
  }
}

function countEvents(
  { harms, preemptionsMs }: IndexedJobHistory,
  { deeds }: JobRecord,
  byMs: number,
): number {
  const timesMs = [
    ...harms.flatMap(({ kind, atMs }) => (kind === 'drift' || kind === 'slow' ? [] : atMs)),
    ...deeds.flatMap(({ action, atMs }) => (action === 'suspend' || action === 'freeze' ? atMs : [])),
    ...preemptionsMs,
  ].sort((a, b) => a - b);
  return timesMs.filter(
    (atMs, index) => atMs <= byMs && atMs - (timesMs[index - 1] ?? -Infinity) > SAME_EVENT_MS,
  ).length;
}

/** The user's placement is for the launched ranks. */
function checkPlacement({ title, sketch, runs: all }: JobRecord, report: Report): void {
  const runs = all.filter(({ isSpawned }) => !isSpawned);
  for (const [index, run] of runs.entries()) {
    if (sketch.bound && run.cpus.length !== 1)
      report('J5', 'binding-lost', `${nameOfRun(run)} of ${title} is not bound to a core`);
    for (const other of runs.slice(0, index)) {
      if (other.host !== run.host || lastSignMs(other) <= run.startedMs) continue;
      const both = `${nameOfRun(other)} and ${nameOfRun(run)} of ${title}`;
      if (sketch.layout === 'ppr')
        report('J5', 'host-shared', `${both} ran together, though each was to have a host`);
      else if (run.cpus.some((cpu) => other.cpus.includes(cpu)))
        report('J5', 'core-shared', `${both} ran on one core`);
    }
  }
}
