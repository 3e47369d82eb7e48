import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { aboutText } from '../../daemon/cli/manual.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { LaunchError } from '../errors.ts';
import { launch } from '../launch.ts';
import { OutputDeadline } from '../output/deadline.ts';
import { TaskProgress } from '../recovery/tasks/progress.ts';
import { outputFailed } from '../run/end-reasons.ts';
import type { LaunchResult } from '../run/events.ts';
import { letGoOfTerminal } from '../stdio/descriptors.ts';
import { standardSinks } from '../stdio/open-sinks.ts';
import { parseCommandLine } from './command-line.ts';
import { RADIXRUN_MANUAL } from './manual.ts';
import { LaunchProgress } from './progress.ts';
import { print, report, say } from './report.ts';
import { relaySignals } from './signals.ts';

type Ending = Pick<LaunchResult, 'status' | 'outcome'>;

/** The `radixrun` command. It ends the process. */
export async function main(words: readonly string[]): Promise<never> {
  const { stdout, stderr } = standardSinks();
  let writeError: Error | undefined;
  stdout.onFailure((error) => (writeError = error));
  const { status, outcome } = await runCommand(words).catch(refuse);
  const deadline = new OutputDeadline(() => {});
  if (outcome === 'cancelled' || outcome === 'timed-out') deadline.endsIn(0);
  await deadline.waitFor(stdout.flush());
  // A job's status already covers its output. This covers a map or a help text that could not be written.
  const lost = status === 0 && writeError ? outputFailed(writeError) : undefined;
  if (lost?.message) say(lost.message);
  await deadline.waitFor(stderr.flush());
  letGoOfTerminal();
  process.exit(lost?.status ?? status);
}

async function runCommand(words: readonly string[]): Promise<Ending> {
  checkEncoding(words);
  if (words.length === 0) throw new LaunchError('no program to run was given: see radixrun --help');
  const line = parseCommandLine(words, process.env);
  if (line.shows) {
    print('stdout', await aboutText(line.shows, RADIXRUN_MANUAL));
    return { status: 0, outcome: 'succeeded' };
  }
  for (const warning of line.warnings) say(`warning: ${warning}`);
  const job = launch(line.options);
  const progress = new LaunchProgress(standardSinks().stderr);
  const tasks = new TaskProgress(standardSinks().stderr);
  job.on('event', (event) => {
    tasks.update(event);
    progress.update(event);
    report(event, line);
  });
  return job.result.finally(relaySignals(job));
}

function refuse(error: unknown): Ending {
  say(error instanceof LaunchError ? error.message : `internal error: ${(error as Error).stack}`);
  return { status: STATUS.notStarted, outcome: 'not-started' };
}

/** Node replaces bytes that are not UTF-8, and a rank must not get other arguments than the user gave. */
function checkEncoding(words: readonly string[]): void {
  if (process.platform !== 'linux' || !words.some((word) => word.includes('\ufffd'))) return;
  if (isUtf8(readFileSync('/proc/self/cmdline'))) return;
  throw new LaunchError('an argument is not valid UTF-8, and would not reach the ranks unchanged');
}
