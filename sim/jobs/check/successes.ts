import { isClean, type JobResult } from '../../../lib/jobs/events.ts';
import type { Report } from '../../check/violation.ts';
import { inputOf, outputOf } from '../programs/rank.ts';
import {
  type ClientRecord,
  type IndexedJobHistory,
  type JobRecord,
  type RunRecord,
  resultsOf,
} from './indexed-history.ts';
import { mayHaveLostItsNumber } from './promises.ts';

/** J2: a success, of a job or of one rank or task, is that of runs which had their whole input and were heard out. */
export function checkSuccesses(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    const [owner] = job.clients as [ClientRecord];
    checkOutput(job, owner, report);
    // This is the event that the journal records.
    for (const { event, atMs } of owner.events) {
      if (event.type !== 'rank-exit' || !isClean(event)) continue;
      if (!wholeRuns(job, atMs).some(({ rank, attempt }) => rank === event.rank && attempt === event.attempt))
        report(
          'J2',
          'false-exit',
          `the client of ${job.title} was told that attempt ${event.attempt} of rank ${event.rank} had succeeded`,
        );
    }
    // Those who ask by a number that is forgotten may be told of another job.
    const told = mayHaveLostItsNumber(history, job)
      ? resultsOf({ ...job, clients: [owner] })
      : resultsOf(job);
    for (const { result, atMs } of told) {
      if (result.status === 0 && !meetsSuccess(job, result, wholeRuns(job, atMs)))
        report(
          'J2',
          'false-success',
          `${job.title} has status 0, but not all that it needs ran, read and was delivered`,
        );
    }
  }
}

function checkOutput({ title, runs }: JobRecord, owner: ClientRecord, report: Report): void {
  for (const pid of new Set(owner.output.map((chunk) => chunk.pid))) {
    const text = textOf(owner, pid, Infinity);
    if (!runs.some((run) => run.pid === pid) || !outputOf(pid).join('').startsWith(text))
      report(
        'J2',
        'garbled-output',
        `the client of ${title} got ${JSON.stringify(text)} from process ${pid}`,
      );
  }
}

function textOf({ output }: ClientRecord, pid: number, byMs: number): string {
  return output.flatMap((chunk) => (chunk.pid === pid && chunk.atMs <= byMs ? chunk.text : [])).join('');
}

/** The runs that had, by this time, read all input and finished, and whose output the job's client had. */
function wholeRuns({ sketch, runs, clients }: JobRecord, byMs: number): RunRecord[] {
  const input = inputOf(sketch).join('');
  const isDelivered = (pid: number): boolean =>
    sketch.detached === true || textOf(clients[0]!, pid, byMs) === outputOf(pid).join('');
  const isWritten = ({ pid, written }: RunRecord): boolean =>
    !sketch.writesFiles ||
    written.flatMap(({ text, atMs }) => (atMs <= byMs ? text : [])).join('') === outputOf(pid).join('');
  return runs.filter(
    (run) =>
      run.finished?.input === (run.isSpawned ? '' : input) &&
      run.finished.atMs <= byMs &&
      isDelivered(run.pid) &&
      isWritten(run),
  );
}

function meetsSuccess({ sketch }: JobRecord, { size }: JobResult, whole: readonly RunRecord[]): boolean {
  if (sketch.success === 'any') return whole.length > 0;
  if (sketch.success === 0) return whole.some(({ rank }) => rank === 0);
  const hasAll = (runs: readonly RunRecord[]): boolean => new Set(runs.map(({ rank }) => rank)).size >= size;
  if (sketch.work === 'tasks') return size === sketch.size && hasAll(whole);
  const hasLaunchedAndSpawned = (runs: readonly RunRecord[]): boolean => {
    const children = runs.find(({ spawn }) => spawn)?.spawn?.children ?? [];
    return hasAll(
      runs.filter((run) =>
        run.isSpawned ? children.includes(run.rank) : run.size === size - children.length,
      ),
    );
  };
  if (sketch.onFailure !== 'restart-all') return hasLaunchedAndSpawned(whole);
  return whole.some(({ attempt }) => hasLaunchedAndSpawned(whole.filter((run) => run.attempt === attempt)));
}
