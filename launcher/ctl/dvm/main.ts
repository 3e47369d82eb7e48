import { constants } from 'node:os';
import { STATUS } from '../../../lib/job/events.ts';
import { newDraft } from '../../cli/draft.ts';
import { applyMcaEnvironment } from '../../cli/flags/mca.ts';
import { print } from '../../cli/report.ts';
import { flagOf, type OptionGroup, scanOptions } from '../../cli/scan.ts';
import { LaunchError } from '../../errors.ts';
import { letGoOfTerminal } from '../../stdio/descriptors.ts';
import { standardOutlets } from '../../stdio/outlets.ts';
import { quote } from '../../values.ts';
import { outputFailed } from '../../verdicts.ts';
import { ATTACH } from './attach.ts';
import { COMMON_OPTIONS, type DvmCommand, type Invocation, say } from './command.ts';
import { EVENTS } from './events.ts';
import { GROW } from './grow.ts';
import { KILL, WAIT } from './jobs.ts';
import { LOGS } from './logs.ts';
import { METRICS } from './metrics.ts';
import { SHRINK } from './shrink.ts';
import { START } from './start.ts';
import { STATUS_COMMAND } from './status.ts';
import { STOP } from './stop.ts';

export const DVM_COMMANDS = [
  START,
  STATUS_COMMAND,
  EVENTS,
  LOGS,
  METRICS,
  GROW,
  SHRINK,
  ATTACH,
  WAIT,
  KILL,
  STOP,
];

/** The DVM command that a command line names, if any. `--dvm` and `--json` may come before it. */
export function dvmCommandOf(words: readonly string[]): (() => Promise<never>) | undefined {
  const at = words.findIndex(
    (word, index) => !/^--(dvm|dvm=.*|json)$/s.test(word) && words[index - 1] !== '--dvm',
  );
  const command = DVM_COMMANDS.find(({ name }) => name === words[at]);
  return command && (() => run(command, words.toSpliced(at, 1)));
}

/** The options that completion offers for a command. */
export function flagsOf(command: DvmCommand): string[] {
  return groupsOf(command).flatMap(({ options }) =>
    options.flatMap(({ names, help }) => (help ? names.map(flagOf) : [])),
  );
}

async function run(command: DvmCommand, words: readonly string[]): Promise<never> {
  const { stdout, stderr } = standardOutlets();
  const unwritten = new Promise<number>((resolve) =>
    stdout.onFailure((error) => {
      const { status, message } = outputFailed(error);
      if (message !== '') say(message);
      resolve(status);
    }),
  );
  const obeyed = obey(command, words).catch((error: unknown) => {
    say(error instanceof LaunchError ? error.message : `internal error: ${(error as Error).stack}`);
    return STATUS.notStarted;
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => exit(STATUS.signalBase + constants.signals[signal]));
  }
  const status = await Promise.race([unwritten, obeyed.finally(() => stdout.flush())]);
  await stderr.flush();
  return exit(status);
}

function exit(status: number): never {
  letGoOfTerminal();
  process.exit(status);
}

async function obey(command: DvmCommand, words: readonly string[]): Promise<number> {
  const { name, operands } = command;
  const invocation = parse(command, words);
  if (invocation.shows) {
    const { helpText } = await import('../../cli/help.ts');
    const usage = `Usage: radixctl ${name} [options] ${operands}`.trimEnd();
    const manual = {
      command: 'radixctl',
      usage: `${usage}\n\n${command.summary}.`,
      groups: groupsOf(command),
    };
    print('stdout', await helpText({ ...manual, epilogue: command.details }));
    return 0;
  }
  const extra = invocation.words[{ '': 0, JOB: 1, '[HOST...]': Infinity }[operands]];
  if (extra !== undefined)
    throw new LaunchError(`${name} has no use for ${quote(extra)}: see radixctl ${name} --help`);
  if (operands === 'JOB' && invocation.words.length === 0) {
    throw new LaunchError(`${name} needs the number of a job: see radixctl status`);
  }
  for (const warning of invocation.warnings) say(`warning: ${warning}`);
  return command.run(invocation);
}

function parse(command: DvmCommand, words: readonly string[]): Invocation {
  const invocation: Invocation = { ...newDraft(), words: [], given: new Map() };
  if (command === START) applyMcaEnvironment(invocation, process.env);
  for (let rest = words; rest.length > 0; ) {
    const scan = scanOptions(rest, groupsOf(command));
    for (const { option, given } of scan.found) option.apply(invocation, given);
    invocation.words.push(...scan.rest.slice(0, 1));
    rest = scan.rest.slice(1);
  }
  return invocation;
}

function groupsOf({ options = [], groups = [] }: DvmCommand): OptionGroup<Invocation>[] {
  return [{ title: 'Options', options: [...options, ...COMMON_OPTIONS] }, ...groups];
}
