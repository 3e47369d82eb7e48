import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { addressSpaceProblem } from '../../daemon/address-space.ts';
import { quote } from '../../daemon/cli/kinds.ts';
import { aboutText } from '../../daemon/cli/manual.ts';
import { hasRawBytes } from '../../daemon/os-text.ts';
import { exactArguments } from '../../daemon/own-process.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { LaunchError, systemCause } from '../errors.ts';
import { Launch } from '../launch.ts';
import { checkLaunchOptions } from '../options/check-options.ts';
import { OutputDeadline } from '../output/deadline.ts';
import { TaskProgress } from '../recovery/tasks/progress.ts';
import { outputFailed } from '../run/end-reasons.ts';
import type { LaunchResult } from '../run/events.ts';
import { letGoOfTerminal } from '../stdio/descriptors.ts';
import { standardSinks } from '../stdio/open-sinks.ts';
import { parseCommandLine } from './command-line.ts';
import { heapRoomForOutput } from './heap.ts';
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
  const { status, outcome } = await runCommand(exactArguments(words)).catch(refuse);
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
  if (words.length === 0) throw new LaunchError('no program to run was given: see radixrun --help');
  const line = parseCommandLine(words, process.env, basename(process.argv[1] ?? ''));
  if (line.shows) {
    print('stdout', await aboutText(line.shows, RADIXRUN_MANUAL));
    return { status: 0, outcome: 'succeeded' };
  }
  if (words.some(hasRawBytes)) checkEncoding(line.options);
  const problem = line.options.doNotLaunch ? undefined : addressSpaceProblem();
  if (problem !== undefined) throw new LaunchError(problem);
  if (!line.quiet) for (const warning of line.warnings) say(`warning: ${warning}`);
  if (line.pidFile !== undefined) reportPid(line.pidFile);
  const job = new Launch(checkLaunchOptions(line.options), true);
  const progress = new LaunchProgress(standardSinks().stderr);
  const tasks = new TaskProgress(standardSinks().stderr);
  job.on('event', (event) => {
    if (!line.quiet) for (const meter of [tasks, progress]) meter.update(event);
    if (!line.quiet || event.type !== 'warning') report(event, line);
  });
  const noteOutput = heapRoomForOutput();
  job.on('output', ({ bytes }) => noteOutput(bytes.length));
  return job.result.finally(relaySignals(job));
}

function reportPid(where: string): void {
  const text = `${process.pid}\n`;
  if (where === '-' || where === '+') return print(where === '-' ? 'stdout' : 'stderr', text);
  try {
    writeFileSync(where, text);
  } catch (error) {
    throw new LaunchError(`--report-pid cannot write ${where}: ${systemCause(error)}`);
  }
}

function refuse(error: unknown): Ending {
  say(error instanceof LaunchError ? error.message : `internal error: ${(error as Error).stack}`);
  return { status: STATUS.notStarted, outcome: 'not-started' };
}

/** What is for the ranks reaches them byte for byte. The launcher's own files and hosts would get other names. */
function checkEncoding(options: object): void {
  const FOR_RANKS = ['command', 'env', 'editEnv', 'cwd'];
  JSON.stringify(options, (key, value: unknown) => {
    if (FOR_RANKS.includes(key)) return undefined;
    if (typeof value === 'string' && hasRawBytes(value))
      throw new LaunchError(
        `${quote(value)} is not valid UTF-8, as all but the command, -x and --wdir must be`,
      );
    return value;
  });
}
