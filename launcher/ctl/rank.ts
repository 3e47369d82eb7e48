// The commands that a rank of a job runs: radixrun/client for programs in any language.

import type { Argv } from 'yargs';
import type { Job } from '../../daemon/client/index.ts';
import { OverlayError } from '../../lib/errors.ts';
import { STATUS } from '../../lib/job/events.ts';
import { parseCount, parseDurationMs } from '../values.ts';

const TIMEOUT = {
  type: 'string',
  requiresArg: true,
  describe: 'Give up after this long, with status 124',
} as const;

const ON_FAILURE = {
  choices: ['error', 'continue'],
  describe: 'If ranks have ended without entering: fail (the default), or print their numbers',
} as const;

export function rankCommands(parser: Argv): Argv {
  return parser
    .command(
      'fence',
      'In a job: wait until all ranks have entered the fence',
      (command) => taking(command, 'fence [NAME]').options({ 'on-failure': ON_FAILURE, timeout: TIMEOUT }),
      ({ _, timeout, 'on-failure': onFailure }) => {
        const [name] = wordsOf(_, 'fence [NAME]');
        return asRank(timeout, async (job, signal) => {
          const { failed } = await job.fence(name, { onFailure, signal });
          return failed.map((rank) => `${rank}\n`).join('');
        });
      },
    )
    .command(
      'put',
      "In a job: publish a value under this rank's name",
      (command) =>
        taking(command, 'put KEY VALUE').parserConfiguration({
          ...AS_TYPED,
          'unknown-options-as-args': true,
        }),
      ({ _ }) => {
        const [key = '', value] = wordsOf(_, 'put KEY VALUE');
        return asRank(undefined, (job) => job.put(key, value).then(() => ''));
      },
    )
    .command(
      'get',
      "In a job: wait for a rank's value, and print it",
      (command) => taking(command, 'get RANK KEY').options({ timeout: TIMEOUT }),
      ({ _, timeout }) => {
        const [word = '', key = ''] = wordsOf(_, 'get RANK KEY');
        const rank = parseCount(word, 'RANK', 0);
        return asRank(timeout, async (job, signal) => show(await job.get(rank, key, { signal })));
      },
    );
}

const AS_TYPED = { 'parse-positional-numbers': false, 'duplicate-arguments-array': false };

/** The words are not declared as positionals, because yargs would read those again and change some. */
function taking(command: Argv, usage: string): Argv {
  return command.usage(`radixctl ${usage}`).strict(false).strictOptions().parserConfiguration(AS_TYPED);
}

function wordsOf([, ...given]: readonly (string | number)[], usage: string): string[] {
  const [, ...names] = usage.split(' ');
  const required = names.filter((name) => !name.startsWith('['));
  if (given.length < required.length || given.length > names.length)
    throw new Error(`usage: radixctl ${usage}`);
  return given.map(String);
}

/** Prints what `call` gives. What is wrong with the command itself is thrown. */
async function asRank(
  timeout: string | undefined,
  call: (job: Job, signal: AbortSignal | undefined) => Promise<string | Uint8Array>,
): Promise<void> {
  const timeoutMs = timeout === undefined ? 0 : parseDurationMs(timeout, '--timeout');
  const { connect } = await import('../../daemon/client/index.ts');
  const job = await connect();
  try {
    const signal =
      timeoutMs > 0 ? AbortSignal.timeout(Math.min(Math.ceil(timeoutMs), 2 ** 31 - 1)) : undefined;
    process.stdout.write(await call(job, signal));
  } catch (error) {
    if (!(error instanceof OverlayError) || error.code === 'BAD_ARGUMENT') throw error;
    const isLate = error.code === 'ABORTED';
    process.stderr.write(`radixctl: ${error.message}${isLate ? ` by --timeout ${timeout}` : ''}\n`);
    process.exitCode = isLate ? STATUS.timeout : 1;
  }
}

/** Node ranks can put more than text. */
function show(value: unknown): string | Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === 'string' || typeof value === 'bigint') return `${value}\n`;
  return `${JSON.stringify(value, (_key, each: unknown) => (typeof each === 'bigint' ? String(each) : each))}\n`;
}
