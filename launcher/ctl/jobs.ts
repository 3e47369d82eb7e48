/** What the commands that take a job's number have in common. */
import { integer, readValue } from '../../daemon/cli/kinds.ts';
import type { JobResult } from '../../lib/jobs/events.ts';
import { briefSummaryOf } from '../recovery/summary.ts';
import { type Invocation, say } from './command.ts';

export function jobOf({ words: [word = ''] }: Invocation): number {
  return readValue(integer(1, Number.MAX_SAFE_INTEGER), word, 'the number of a job');
}

/** Says why the job ended, unless the output is JSON, and returns its status as the command's own. */
export function endWith({ json }: Invocation, result: JobResult): number {
  const { status, message } = result;
  if (!json && message !== '') say(`${message}\n${briefSummaryOf(result)}`.trimEnd());
  return status;
}
