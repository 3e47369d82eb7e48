/** Reads `radixctl [options] COMMAND [options and operands]`. */
import { type Draft, newDraft } from '../cli/draft.ts';
import { applyMcaEnvironment } from '../cli/flags/mca.ts';
import { type Option, type OptionGroup, scanOptions } from '../cli/scan.ts';
import { LaunchError } from '../errors.ts';
import { nearest } from '../options/nearest.ts';
import { quote } from '../options/values.ts';
import type { Command, Invocation } from './command.ts';
import { COMMANDS } from './commands.ts';
import { DVM_OPTIONS } from './commands/command.ts';

function shows(what: NonNullable<Draft['shows']>, names: string[], help: string): Option<Invocation> {
  return { names, help, apply: (invocation) => void (invocation.shows = what) };
}

const HELP = shows('help', ['h', 'help'], 'Show this text');

/** Those that need no command. */
export const OWN_OPTIONS = [
  HELP,
  shows('version', ['V', 'version'], 'Show the version'),
  shows('completion', ['completion'], 'Print a completion script for bash and zsh'),
];

export function groupsOf({ options = [], groups = [] }: Command): OptionGroup<Invocation>[] {
  return [{ title: 'Options', options: [...options, HELP] }, ...groups];
}

/** Without a command, the invocation asks for something to be shown. */
export function parseCommandLine(
  words: readonly string[],
  env: NodeJS.ProcessEnv,
): { command: Command | undefined; invocation: Invocation } {
  const invocation: Invocation = { ...newDraft(), words: [], given: new Map() };
  const rest = readOptions(invocation, words, [{ title: '', options: [...OWN_OPTIONS, ...DVM_OPTIONS] }]);
  if (rest[0] === 'help') return parseCommandLine([...rest.slice(1), '--help'], env);
  const command = invocation.shows && rest.length === 0 ? undefined : commandNamed(rest[0]);
  if (command?.name === 'start') applyMcaEnvironment(invocation, env);
  if (command) readArguments(invocation, words.toSpliced(words.length - rest.length, 1), command);
  return { command, invocation };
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

/** Gives the words from the first that is not an option. */
function readOptions(
  invocation: Invocation,
  words: readonly string[],
  groups: readonly OptionGroup<Invocation>[],
): readonly string[] {
  const { found, rest } = scanOptions(words, groups);
  for (const { option, given } of found) option.apply(invocation, given);
  return rest;
}

function readArguments(invocation: Invocation, words: readonly string[], command: Command): void {
  for (let unread = words; unread.length > 0; ) {
    const rest = readOptions(invocation, unread, groupsOf(command));
    const optionsHaveEnded = command.takesText ?? unread.at(-rest.length - 1) === '--';
    const operands = optionsHaveEnded ? rest : rest.slice(0, 1);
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
