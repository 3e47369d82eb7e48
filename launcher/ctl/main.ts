import { OverlayError } from '../../lib/errors.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { print } from '../cli/report.ts';
import { LaunchError } from '../errors.ts';
import { outputFailed } from '../run/end-reasons.ts';
import { standardSinks } from '../stdio/open-sinks.ts';
import { exit, say } from './command.ts';
import { parseCommandLine } from './command-line.ts';
import { textOf } from './manual.ts';

/** The `radixctl` command. It ends the process. */
export async function main(words: readonly string[]): Promise<never> {
  const { stdout, stderr } = standardSinks();
  const writeFailed = new Promise<number>((resolve) =>
    stdout.onFailure((error) => {
      const { status, message } = outputFailed(error);
      if (message !== '') say(message);
      resolve(status);
    }),
  );
  const finished = runCommand(words).catch(refuse);
  const status = await Promise.race([writeFailed, finished.finally(() => stdout.flush())]);
  await stderr.flush();
  return exit(status);
}

async function runCommand(words: readonly string[]): Promise<number> {
  const { command, invocation } = parseCommandLine(words, process.env);
  if (!command || invocation.shows) {
    print('stdout', await textOf(invocation.shows, command));
    return 0;
  }
  for (const warning of invocation.warnings) say(`warning: ${warning}`);
  return command.run(invocation);
}

function refuse(error: unknown): number {
  const isForeseen = error instanceof LaunchError || error instanceof OverlayError;
  say(isForeseen ? error.message : `internal error: ${(error as Error).stack}`);
  return STATUS.notStarted;
}
