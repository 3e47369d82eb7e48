import { stripVTControlCharacters } from 'node:util';
import type { JobResult } from '../../lib/jobs/events.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { counted, describeFailure } from '../../lib/jobs/text.ts';

type Row = readonly [label: string, text: string];

const LATER_FAILURES = 5;

/** The table that ends a job which had failures, below its last message. Empty for any other job. */
export function summaryOf(result: JobResult, policy: Policy, noun: 'rank' | 'task'): string {
  const [first, ...later] = result.failures;
  // If the program could not start, the job's message says all that there is to say.
  if (!first || (first.exit.kind === 'unstartable' && noun === 'rank')) return '';
  const shown = later.slice(0, LATER_FAILURES);
  const notShown = result.failureCount - 1 - shown.length;
  const line = (failure: typeof first): string =>
    `${describeFailure(failure, noun)} (attempt ${failure.attempt}, at ${(failure.atMs / 1000).toFixed(1)} s)`;
  const budget = (used: number, limit: number): string =>
    noun === 'task' ? `${used} (${limit} for each task)` : `${used} of ${limit}`;
  const rows: Row[] = [
    ['first cause', line(first)],
    ['host', first.host],
    ...labelled('stderr', first.exit.stderr?.split('\n').map(asShown) ?? []),
    ...labelled('then', [...shown.map(line), ...(notShown > 0 ? [counted(notShown, 'more failure')] : [])]),
    ...labelled('tasks', noun === 'task' ? [`${result.succeeded} of ${result.size} done`] : []),
    ['attempts', `${result.attempts}`],
    ['restarts', budget(result.restartsUsed, policy.maxRestarts)],
    ['retries', budget(result.retriesUsed, policy.retries)],
    ...labelled('hosts lost', result.hostsLost > 0 ? [`${result.hostsLost}`] : []),
  ];
  return rows.map(([label, text]) => `  ${label.padEnd(13)}${text}\n`).join('');
}

function labelled(label: string, texts: readonly string[]): Row[] {
  return texts.map((text, index) => [index === 0 ? label : '', text]);
}

/** The text after the line's last carriage return, as a terminal would show it, without control characters. */
function asShown(line: string): string {
  const last = line.trimEnd().split('\r').at(-1) ?? '';
  return stripVTControlCharacters(last).replace(/\p{Cc}/gu, ' ');
}
