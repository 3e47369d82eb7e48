import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import type { Report } from '../../check/violation.ts';
import {
  type IndexedJobHistory,
  type JobRecord,
  nameOfRun,
  resultsOf,
  type Timed,
} from './indexed-history.ts';

/** J3: what a client was told stays true: a job's number, its result, and that it is suspended. */
export function checkPromises(history: IndexedJobHistory, report: Report): void {
  if (!history.copiesAgree)
    report('J3', 'copies-differ', 'the daemons that are left would tell clients different things');
  const holders = new Map<number, JobRecord>();
  for (const job of history.jobs) {
    const isKept = ({ atMs }: Timed<object>): boolean => !mayBeForgotten(history, atMs);
    const numbers = numbersOf(job).filter(isKept);
    for (const { number } of numbers) {
      if (number !== numbers[0]!.number)
        report(
          'J3',
          'number-changed',
          `${job.title} was given the numbers ${numbers[0]!.number} and ${number}`,
        );
      const holder = holders.get(number) ?? job;
      holders.set(number, holder);
      if (holder !== job)
        report(
          'J3',
          'number-reused',
          `${holder.title} and ${job.title} were both given the number ${number}`,
        );
    }
    const unknown = job.clients.find(({ error }) =>
      /no job|no such job|no longer knows/.test(error?.message ?? ''),
    );
    if (unknown && !mayHaveLostItsNumber(history, job))
      report(
        'J3',
        'job-forgotten',
        `${job.title} had its number, and then client ${unknown.id} was told: ${unknown.error!.message}`,
      );

    const [first, ...others] = resultsOf(job).filter(isKept);
    const other = others.find(({ result }) => result.status !== first!.result.status);
    if (other && !mayHaveLostItsNumber(history, job))
      report(
        'J3',
        'result-changed',
        `${job.title} had status ${first!.result.status}, and later ${other.result.status}`,
      );
    checkSuspensions(history, job, report);
  }
}

export function mayHaveLostItsNumber(history: IndexedJobHistory, job: JobRecord): boolean {
  return numbersOf(job).some(({ atMs }) => mayBeForgotten(history, atMs));
}

function numbersOf({ clients: [owner] }: JobRecord): Timed<{ number: number }>[] {
  const told =
    owner!.told && owner!.told.result.job > 0
      ? [{ number: owner!.told.result.job, atMs: owner!.told.atMs }]
      : [];
  return [
    ...owner!.events.flatMap(({ event, atMs }) => ('job' in event ? [{ number: event.job, atMs }] : [])),
    ...told,
  ];
}

/**
 * Nothing is on disk. What a client is told is held by all daemons, or by a majority while some are silent, and is
 * gone if those all end before the others have it.
 */
export function mayBeForgotten({ daemons, harms, terms }: IndexedJobHistory, atMs: number): boolean {
  // A launcher is the only root that its job will ever have.
  if (terms.survivors === 'root') return false;
  const holders = daemons.filter(({ upMs, endedMs }) => upMs <= atMs && endedMs > atMs);
  const ended = holders.filter(({ endedMs }) => endedMs < Infinity).length;
  const someAreSilent = harms.some(
    (harm) => 'forMs' in harm && harm.atMs <= atMs && atMs <= harm.atMs + harm.forMs + terms.timeoutMs,
  );
  // A daemon that has just joined may not have its copy yet.
  const settled = holders.filter(({ life, upMs }) => life === 0 || upMs < atMs - terms.timeoutMs / 10);
  return settled.every(({ endedMs }) => endedMs < Infinity) || (someAreSilent && 2 * ended >= holders.length);
}

/** A rank that ignores SIGTERM is left out, because a job that ends continues its ranks for their grace time. */
function checkSuspensions({ terms }: IndexedJobHistory, job: JobRecord, report: Report): void {
  const { title, sketch, deeds, runs, clients } = job;
  if (sketch.stubborn || sketch.detached) return;
  for (const stoppedMs of clients[0]!.stopsMs) {
    const askedMs = deeds.findLast(({ action, atMs }) => action === 'suspend' && atMs <= stoppedMs)!.atMs;
    const resumedMs =
      deeds.find(({ action, atMs }) => action === 'resume' && atMs >= askedMs)?.atMs ?? Infinity;
    // After this wait a client stops itself whether the daemons have heard or not.
    if (stoppedMs - askedMs >= 0.95 * JOB_LIMITS.suspendWaitMs) continue;
    const fromMs = stoppedMs + terms.timeoutMs / 4;
    const run = runs.find(({ finished }) => finished && finished.atMs > fromMs && finished.atMs < resumedMs);
    if (run)
      report('J3', 'ran-while-suspended', `${nameOfRun(run)} did its work while ${title} was suspended`);
  }
}
