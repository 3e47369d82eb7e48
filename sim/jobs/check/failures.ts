import type { Failure, JobResult } from '../../../lib/jobs/events.ts';
import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, type JobRecord, resultsOf } from './indexed-history.ts';
import { mayHaveLostItsNumber } from './promises.ts';

/** J3: a result lists the tasks that failed, and blames the exception that was raised first. */
export function checkFailures(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    // Those who ask by a number that is forgotten may be told of another job.
    if (mayHaveLostItsNumber(history, job)) continue;
    for (const { result } of resultsOf(job)) {
      if (job.sketch.work !== 'tasks') checkOrigins(history, job, result, report);
      else if (result.failedTasks) checkFailedTasks(job, result, report);
    }
  }
}

function checkFailedTasks({ title, runs }: JobRecord, result: JobResult, report: Report): void {
  const { failures, failedTasks = [], failedTaskCount = 0, succeeded, size } = result;
  if (failedTaskCount + succeeded > size)
    report('J3', 'done-task-listed', `${title} lists a task as failed that has succeeded`);
  const isAccountedFor = (number: number): boolean =>
    failedTasks.some(({ task }) => task === number) ||
    runs.some((run) => run.rank === number && run.finished);
  const missing = failures.flatMap(({ ranks }) => ranks).find((task) => !isAccountedFor(task));
  if (missing !== undefined)
    report('J3', 'failed-task-unlisted', `${title} does not list task ${missing}, which failed`);
}

function checkOrigins(
  history: IndexedJobHistory,
  { title, sketch, clients }: JobRecord,
  { failures }: JobResult,
  report: Report,
): void {
  if (sketch.onFailure !== 'abort' && sketch.onFailure !== 'restart-all') return;
  for (const { event } of clients[0]!.events) {
    // An event is told before it is confirmed, so it can be lost with its host.
    if (event.type !== 'rank-exit' || !event.exception || history.daemonOn(event.host)?.endedMs !== Infinity)
      continue;
    const { time } = event.exception;
    const isLater = ({ exit, origin, attempt }: Failure): boolean =>
      attempt === event.attempt && ((origin ?? exit).exception?.time ?? time) > time;
    if (failures.some(isLater))
      report('J3', 'later-exception', `${title} blames an exception that came after rank ${event.rank}'s`);
  }
}
