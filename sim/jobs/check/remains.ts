import { HOST_PROBING_MS } from '../../../lib/runtime.ts';
import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, lastSignMs, nameOfRun, resultsOf } from './indexed-history.ts';
import { mayBeForgotten, mayHaveLostItsNumber } from './promises.ts';

/** The time that the manual states, from a job's end until none of its ranks executes on any host. */
const EXECUTES_TIMEOUTS = 4;

/** J4: once a job or its overlay has ended, nothing of it executes for long, and in the end nothing of it is left. */
export function checkRemains(history: IndexedJobHistory, report: Report): void {
  const { jobs, terms, daemons } = history;
  const overlayEndedMs = Math.max(...daemons.map(({ endedMs }) => endedMs));
  for (const job of jobs) {
    const told = resultsOf(job).find(
      ({ atMs }) => !mayBeForgotten(history, atMs) && !mayHaveLostItsNumber(history, job),
    );
    const endedMs = Math.min(told?.atMs ?? Infinity, overlayEndedMs);
    // A supervisor that was frozen counts the outage limit anew.
    const wasFrozen = job.deeds.some(({ action }) => action === 'freeze');
    // A daemon that believes its launcher suspended learns of a silence only from TCP's probes.
    const probingMs = job.deeds.some(({ action }) => action === 'suspend') ? HOST_PROBING_MS : 0;
    const killedByMs = wasFrozen
      ? Infinity
      : endedMs + EXECUTES_TIMEOUTS * terms.timeoutMs + probingMs + terms.outageMs;
    for (const run of job.runs) {
      if (run.isLeftOver) report('J4', 'left-over', `${nameOfRun(run)} of ${job.title} is still there`);
      else if (lastSignMs(run) > endedMs + EXECUTES_TIMEOUTS * terms.timeoutMs)
        report('J4', 'outlived-its-job', `${nameOfRun(run)} executed long after ${job.title} had ended`);
      else if ((run.goneMs ?? 0) > killedByMs)
        report(
          'J4',
          'killed-late',
          `${nameOfRun(run)} was kept for more than the outage limit after ${job.title} had ended`,
        );
    }
  }
}
