/**
 * Parsers for the parts of a longer text, such as a line of a hostfile or a word of `--map-by`. Each throws a
 * LaunchError, in which `what` names the part, as in "the slot count".
 */
import { duration, integer, type Kind, quote, readValue, SIZE } from '../../daemon/cli/kinds.ts';
import { didYouMean } from '../../daemon/cli/nearest.ts';
import { OverlayError } from '../../lib/errors.ts';
import { LaunchError } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

/** The launcher's durations have a bound, because it sets Node's timers with them. */
export const DURATION = duration(LAUNCHER_LIMITS.maxDurationMs);

export function count(min: number): Kind<number> {
  return integer(min, LAUNCHER_LIMITS.maxCount);
}

/** The code that the launcher shares with the daemon throws an OverlayError where the launcher promises its own. */
export function withLaunchErrors<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof OverlayError ? new LaunchError(error.message) : error;
  }
}

/** Takes only digits, because inside a longer text a word such as `1e3` can be a name or a part of an address. */
export function parseInteger(text: string, what: string, min: number, max: number): number {
  const parse = (): number => (/^\d+$/.test(text) ? Number(text) : Number.NaN);
  return withLaunchErrors(() => readValue({ ...integer(min, max), parse }, text, what));
}

export function parseCount(text: string, what: string, min = 1): number {
  return parseInteger(text, what, min, LAUNCHER_LIMITS.maxCount);
}

export function parsePort(text: string, what: string): number {
  return parseInteger(text, what, 1, 65_535);
}

export function parseDurationMs(text: string, what: string): number {
  return withLaunchErrors(() => readValue(DURATION, text, what));
}

export function parseSizeBytes(text: string, what: string): number {
  return withLaunchErrors(() => readValue(SIZE, text, what));
}

/** Ignores case, as prterun does. */
export function parseChoice<const T extends string>(text: string, what: string, choices: readonly T[]): T {
  const word = text.toLowerCase();
  const choice = choices.find((candidate) => candidate === word);
  if (choice !== undefined) return choice;
  throw new LaunchError(`${quote(text)} is not known to ${what}${didYouMean(word, choices)}`);
}

/** Reads `name` or `name=value`. As with prterun, a name may be cut short as long as it fits no other. */
export function parseDirective<const T extends string>(
  text: string,
  what: string,
  names: readonly T[],
): { name: T; value: string | undefined } {
  const [, word = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  const [only, ...others] = names.filter((name) => name.startsWith(word.toLowerCase()));
  return { name: only !== undefined && others.length === 0 ? only : parseChoice(word, what, names), value };
}

export function parseBoolean(text: string, what: string): boolean {
  const yes = ['1', 'true', 'yes', 'on', 't', 'y', 'enable', 'enabled'];
  const no = ['0', 'false', 'no', 'off', 'f', 'n', 'disable', 'disabled'];
  return yes.includes(parseChoice(text, what, [...yes, ...no]));
}
