/** Reads `radixctl [options] COMMAND [options and operands]`. */
import {
  COMPLETION_FLAG,
  type Flag,
  type FlagGroup,
  flagsIn,
  HELP_FLAG,
  VERSION_FLAG,
} from '../../daemon/cli/flag.ts';
import { quote } from '../../daemon/cli/kinds.ts';
import { nearest } from '../../daemon/cli/nearest.ts';
import { flagsOf, withDefaults } from '../../daemon/cli/option.ts';
import { type Scan, scanFlags } from '../../daemon/cli/scan.ts';
import { newDraft } from '../cli/draft.ts';
import { applyEnvironment } from '../cli/environment.ts';
import { LaunchError } from '../errors.ts';
import type { Command, Invocation } from './command.ts';
import { COMMANDS } from './commands.ts';
import { DVM_FLAGS } from './dvm.ts';

/** The flags that need no command. */
export const OWN_OPTIONS = [HELP_FLAG, VERSION_FLAG, COMPLETION_FLAG];

/** Returns all of a command's flags, in the sections of its help. */
export function groupsOf({ options = {}, flags = [], groups = [] }: Command): FlagGroup<Flag<Invocation>>[] {
  const own = flagsOf(options, ({ values }: Invocation) => values);
  return [{ title: 'Options', options: [...own, ...flags, HELP_FLAG] }, ...groups];
}

/** If there is no command, the invocation asks for something to be shown. */
export function parseCommandLine(
  words: readonly string[],
  env: NodeJS.ProcessEnv,
): { command: Command | undefined; invocation: Invocation } {
  // This first pass only finds the command's name, which flags such as --dvm FILE may precede.
  const before = newInvocation();
  const { rest } = readFlags(before, words, [...OWN_OPTIONS, ...DVM_FLAGS]);
  if (rest[0] === 'help') return parseCommandLine([...rest.slice(1), '--help'], env);
  if (before.shows && rest.length === 0) return { command: undefined, invocation: before };
  const command = commandNamed(rest[0]);
  const invocation = newInvocation();
  if (command.readsMcaEnvironment) applyEnvironment({ ...invocation, env });
  readArguments(invocation, words.toSpliced(words.length - rest.length, 1), command);
  return {
    command,
    invocation: { ...invocation, values: withDefaults(command.options ?? {}, invocation.values) },
  };
}

function newInvocation(): Invocation {
  return { ...newDraft(), words: [], values: {} };
}

function commandNamed(name: string | undefined): Command {
  if (name === undefined) throw new LaunchError('name a command: see radixctl --help');
  const command = COMMANDS.find((each) => each.name === name);
  if (command) return command;
  const names = COMMANDS.map((each) => each.name);
  const guess = nearest(name, names);
  const hint = guess === undefined ? 'see radixctl --help' : `did you mean ${guess}?`;
  throw new LaunchError(`unknown command ${quote(name)}: ${hint}`);
}

function readFlags(
  invocation: Invocation,
  words: readonly string[],
  flags: readonly Flag<Invocation>[],
): Scan<unknown> {
  const scan = scanFlags(words, flags);
  for (const { flag, given } of scan.found) flag.apply(invocation, given);
  return scan;
}

/** Flags and operands may come in any order. */
function readArguments(invocation: Invocation, words: readonly string[], command: Command): void {
  const flags = flagsIn(groupsOf(command));
  for (let unread = words; unread.length > 0; ) {
    const { rest, hasEnded } = readFlags(invocation, unread, flags);
    const operands = command.takesText || hasEnded ? rest : rest.slice(0, 1);
    invocation.words.push(...operands);
    unread = rest.slice(operands.length);
  }
  if (!invocation.shows) checkOperands(command, invocation.words);
}

function checkOperands({ name, operands }: Command, words: readonly string[]): void {
  const wanted = operands.match(/\S+/g) ?? [];
  const hint = `see radixctl ${name} --help`;
  const extra = operands.includes('...') ? undefined : words[wanted.length];
  if (extra !== undefined) throw new LaunchError(`${name} has no use for ${quote(extra)}: ${hint}`);
  const missing = wanted.slice(words.length).filter((operand) => !operand.startsWith('['));
  if (missing.length > 0) throw new LaunchError(`${name} needs a ${missing.join(' and a ')}: ${hint}`);
}
