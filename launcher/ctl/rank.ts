/** The commands that a rank of a job runs: radixrun/client for programs in any language. */
import { connect, type Job } from '../../daemon/client/index.ts';
import { OverlayError } from '../../lib/errors.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { print } from '../cli/report.ts';
import { parseChoice, parseCount, parseDurationMs } from '../options/values.ts';
import { type Command, type Invocation, own, say } from './command.ts';

const TIMEOUT = own('timeout', ['D'], 'Give up after this long, with status 124');

export const FENCE: Command = {
  name: 'fence',
  operands: '[NAME]',
  summary: 'Wait until all ranks have entered the fence',
  details: `A rank's k-th fence of one name pairs with the others' k-th. If ranks have ended without
entering, the status is 1. With --on-failure continue it is 0, and their numbers are printed.`,
  options: [own('on-failure', ['POLICY'], 'error (default) or continue'), TIMEOUT],
  run(invocation) {
    const policy = invocation.given.get('on-failure') ?? 'error';
    const onFailure = parseChoice(policy, '--on-failure', ['error', 'continue']);
    return asRank(invocation, async (job, signal) => {
      const { failed } = await job.fence(invocation.words[0], { onFailure, signal });
      for (const rank of failed) print('stdout', `${rank}\n`);
    });
  },
};

export const PUT: Command = {
  name: 'put',
  operands: 'KEY VALUE',
  takesText: true,
  summary: "Publish a value under this rank's name",
  details: 'The value is text. Once this returns, it outlives the rank and its host.',
  run(invocation) {
    const [key = '', value] = invocation.words;
    return asRank(invocation, (job) => job.put(key, value));
  },
};

export const GET: Command = {
  name: 'get',
  operands: 'RANK KEY',
  summary: "Wait for a rank's value, and print it",
  details: `Text gets a newline, bytes are printed as they are, and other values as JSON.
The status is 1 if the rank ends without putting the key.`,
  options: [TIMEOUT],
  run(invocation) {
    const [word = '', key = ''] = invocation.words;
    const rank = parseCount(word, 'RANK', 0);
    return asRank(invocation, async (job, signal) =>
      print('stdout', printedForm(await job.get(rank, key, { signal }))),
    );
  },
};

/** Gives the exit status. What is wrong with the command itself is thrown. */
async function asRank(
  { given }: Invocation,
  call: (job: Job, signal: AbortSignal | undefined) => Promise<void>,
): Promise<number> {
  const timeout = given.get('timeout') ?? '0';
  const timeoutMs = parseDurationMs(timeout, '--timeout');
  const job = await connect();
  try {
    await call(job, timeoutMs > 0 ? AbortSignal.timeout(Math.ceil(timeoutMs)) : undefined);
    return 0;
  } catch (error) {
    if (!(error instanceof OverlayError) || error.code === 'BAD_ARGUMENT') throw error;
    const isLate = error.code === 'ABORTED';
    say(isLate ? `${error.message} by --timeout ${timeout}` : error.message);
    return isLate ? STATUS.timeout : 1;
  }
}

/** Node ranks can put more than text. */
function printedForm(value: unknown): string | Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === 'string' || typeof value === 'bigint') return `${value}\n`;
  return `${JSON.stringify(value, (_key, each: unknown) => (typeof each === 'bigint' ? String(each) : each))}\n`;
}
