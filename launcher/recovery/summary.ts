import { stripVTControlCharacters } from 'node:util';
import type { Failure, JobResult } from '../../lib/jobs/events.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { counted, describeFailure } from '../../lib/jobs/text.ts';
import { RECOVERY_LIMITS } from './limits.ts';

type Row = readonly [label: string, text: string];

const LATER_FAILURES = 5;

/** The table that ends a job which had failures, below its last message. Empty for any other job. */
export function summaryOf(result: JobResult, policy: Policy, noun: 'rank' | 'task'): string {
  const [first, ...later] = result.failures;
  // If the program could not start, the job's message says all that there is to say.
  if (!first || (first.exit.kind === 'unstartable' && noun === 'rank')) return '';
  // If the job got over its first failure, the exception that ended it matters as much.
  const { cause } = result;
  const last = cause?.exit.exception && cause.attempt > first.attempt ? cause : undefined;
  const others = later.filter((each) => each.atMs !== last?.atMs || each.ranks[0] !== last.ranks[0]);
  const shown = [...(first.origin ? [first] : []), ...others].slice(0, LATER_FAILURES);
  const notShown = result.failureCount - shown.length - (first.origin ? 0 : 1) - (last ? 1 : 0);
  const then = [
    ...shown.map((failure) => lineOf(failure, noun)),
    ...(notShown > 0 ? [counted(notShown, 'more failure')] : []),
  ];
  const budget = (used: number, limit: number): string =>
    noun === 'task' ? `${used} (${limit} for each task)` : `${used} of ${limit}`;
  const rows: Row[] = [
    ...causeRows('first cause', first, noun),
    ...(result.failedTaskCount ? labelled('failed', failedTaskLines(result)) : labelled('then', then)),
    ...(last ? causeRows('last cause', last, noun) : []),
    ...(noun === 'task' ? [tasksRow(result)] : []),
    ['attempts', `${result.attempts}`],
    ['restarts', budget(result.restartsUsed, policy.maxRestarts)],
    ['retries', budget(result.retriesUsed, policy.retries)],
    ...labelled('hosts lost', result.hostsLost > 0 ? [`${result.hostsLost}`] : []),
  ];
  return tableOf(rows);
}

/** What a command that does not know the job's policy shows of the table: a traceback, or the failed tasks. */
export function briefSummaryOf(result: JobResult): string {
  const { cause, failedTaskCount } = result;
  return tableOf([
    ...(cause?.exit.exception ? causeRows('cause', cause, 'rank') : []),
    ...labelled('failed', failedTaskLines(result)),
    ...(failedTaskCount ? [tasksRow(result)] : []),
  ]);
}

function tasksRow({ succeeded, size }: JobResult): Row {
  return ['tasks', `${succeeded} of ${size} done`];
}

function tableOf(rows: readonly Row[]): string {
  return rows.map(([label, text]) => `  ${label.padEnd(13)}${text}\n`).join('');
}

function lineOf(failure: Failure, noun: 'rank' | 'task'): string {
  return `${describeFailure(failure, noun)} (attempt ${failure.attempt}, at ${(failure.atMs / 1000).toFixed(1)} s)`;
}

function causeRows(label: string, failure: Failure, noun: 'rank' | 'task'): Row[] {
  const { origin, exit, attempt } = failure;
  const traceback = (origin ?? exit).exception?.traceback;
  const raised = origin && `rank ${origin.rank} on ${origin.host} raised an exception (attempt ${attempt})`;
  return [
    [label, raised ?? lineOf(failure, noun)],
    ['host', (origin ?? failure).host],
    ...labelled(
      traceback ? 'traceback' : 'stderr',
      (traceback || exit.stderr)?.split('\n').map(asShown) ?? [],
    ),
  ];
}

function failedTaskLines({ failedTasks = [], failedTaskCount = 0 }: JobResult): string[] {
  const most = RECOVERY_LIMITS.shownTaskCharacters;
  const lines = failedTasks.map(({ task, text, host, exit }) => {
    const short = text.length > most ? `${text.slice(0, most - 1)}…` : text;
    const failure = describeFailure({ exit, host, ranks: [task], attempt: 1, atMs: 0 }, 'task');
    return short === '' ? failure : `${failure}: ${short.replace(/\p{Cc}/gu, ' ')}`;
  });
  const more = failedTaskCount - lines.length;
  return more > 0 ? [...lines, counted(more, 'more task')] : lines;
}

function labelled(label: string, texts: readonly string[]): Row[] {
  return texts.map((text, index) => [index === 0 ? label : '', text]);
}

/** The text after the line's last carriage return, as a terminal would show it, without control characters. */
function asShown(line: string): string {
  const last = line.trimEnd().split('\r').at(-1) ?? '';
  return stripVTControlCharacters(last).replace(/\p{Cc}/gu, ' ');
}
