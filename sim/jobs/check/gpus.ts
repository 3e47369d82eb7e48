import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, lastSignMs, nameOfRun } from './indexed-history.ts';

/** J5 and J6: a rank that asks for a GPU has one, which no other rank of any job has. */
export function checkGpus({ jobs }: IndexedJobHistory, report: Report): void {
  const users = jobs.flatMap(({ sketch, runs }) => (sketch.usesGpus ? runs : []));
  for (const run of users) {
    if (run.gpus.length !== 1) report('J5', 'gpu-missing', `${nameOfRun(run)} has ${run.gpus.length} GPUs`);
    const other = users.find(
      (each) =>
        each !== run &&
        each.host === run.host &&
        each.gpus[0] === run.gpus[0] &&
        each.startedMs <= run.startedMs &&
        lastSignMs(each) > run.startedMs,
    );
    if (other) report('J6', 'gpu-shared', `${nameOfRun(other)} and ${nameOfRun(run)} ran on one GPU`);
  }
}
