/** Parsers for the values of options. `what` names the value in the error, as in "--grace". */
import { durationMs } from '../../lib/duration.ts';
import { LaunchError } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { didYouMean } from './nearest.ts';

/** Shows a user's text in a message: on one line, with control characters made visible, and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text).replace(
    /[\p{Cc}\p{Cf}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

export function parseInteger(value: string, what: string, min: number, max: number): number {
  const number = /^\d+$/.test(value) ? Number(value) : Number.NaN;
  if (number >= min && number <= max) return number;
  throw new LaunchError(`${what} must be a whole number from ${min} to ${max}, not ${quote(value)}`);
}

export function parseCount(value: string, what: string, min = 1): number {
  return parseInteger(value, what, min, LAUNCHER_LIMITS.maxCount);
}

export function parsePort(text: string, what: string): number {
  return parseInteger(text, what, 1, 65_535);
}

/** Seconds, a number with a unit (`500ms`, `30s`, `2m`, `1.5h`, `7d`), or prterun's `[[D:]H:]M:S`. */
export function parseDurationMs(text: string, what: string): number {
  const ms = /^\d+(?::\d+){1,3}$/.test(text) ? clockMs(text) : durationMs(text);
  if (ms === undefined)
    throw new LaunchError(`${what} must be a duration like 30, 500ms or 2m, not ${quote(text)}`);
  if (ms <= LAUNCHER_LIMITS.maxDurationMs) return ms;
  throw new LaunchError(`${what} can be at most ${LAUNCHER_LIMITS.maxDurationMs / 86_400_000} days`);
}

function clockMs(text: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = text.split(':').map(Number).reverse();
  return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
}

/** Bytes, or a number with a unit: `512M`, `4G`, `1.5GiB`. The units are powers of 1024. */
export function parseSizeBytes(text: string, what: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(?:([kmgt])i?)?b?$/.exec(text.toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** (unit === '' ? 0 : 'kmgt'.indexOf(unit) + 1));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw new LaunchError(`${what} must be a size like 512M or 4G, not ${quote(text)}`);
}

/** Ignores case, as prterun does. */
export function parseChoice<const T extends string>(text: string, what: string, choices: readonly T[]): T {
  const word = text.toLowerCase();
  const choice = choices.find((candidate) => candidate === word);
  if (choice !== undefined) return choice;
  throw new LaunchError(`${quote(text)} is not known to ${what}${didYouMean(word, choices)}`);
}

/** Reads `name` or `name=value`. As with prterun, any start of a name will do that fits no other. */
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
  const yes = ['1', 'true', 'yes', 'on'];
  return yes.includes(parseChoice(text, what, [...yes, '0', 'false', 'no', 'off']));
}
