/** The kinds of value that options take. Every command reads a kind with the same code, so it is spelt one way. */

import { durationMs, formatDuration } from '../../lib/duration.ts';
import { OverlayError } from '../../lib/errors.ts';
import * as v from '../../lib/valibot.ts';
import { FIRST_ISSUE, oneOf, type Schema, wholeNumber } from '../../lib/validation.ts';
import { nearest } from './nearest.ts';

export interface Kind<T = unknown> {
  /** Checks a value, whether it was parsed from a command line or passed from code. */
  readonly schema: Schema<T>;
  /** What the help calls the value. A kind without it is a switch, whose flag takes no value. */
  readonly placeholder?: string;
  /** The words to choose from, each with a note for the help or an empty string. */
  readonly choices?: Readonly<Record<string, string>>;
  /** Turns text into a value for the schema to check. `flag` names the text in an error about its syntax. */
  parse(text: string, flag: string): unknown;
  /** Writes a default for the help, where `String` would not do. */
  format?(value: T): string;
  /** Combines the values of a flag that is given again. Without this, the later value replaces the earlier. */
  merge?(earlier: T, later: T, flag: string): T;
}

export function usageError(message: string): OverlayError {
  return new OverlayError('BAD_ARGUMENT', message);
}

/** Shows a user's text in a message: on one line, with control characters made visible, and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text).replace(
    /[\p{Cc}\p{Cf}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** Parses and checks the text that `flag` was given. Throws BAD_ARGUMENT. */
export function readValue<T>(kind: Kind<T>, text: string, flag: string): T {
  const result = v.safeParse(kind.schema, kind.parse(text, flag), FIRST_ISSUE);
  if (result.success) return result.output;
  const guess = nearest(text, Object.keys(kind.choices ?? {}));
  const hint = guess === undefined ? '' : `: did you mean ${guess}?`;
  throw usageError(`${flag} must be ${result.issues[0].message}, not ${quote(text)}${hint}`);
}

export const SWITCH: Kind<boolean> = { schema: v.boolean('true or false'), parse: () => true };

/** The system cannot pass a NUL in an argument, a variable or a path. */
export const STRING: Schema<string> = v.pipe(
  v.string('a string without NUL'),
  v.excludes('\0', 'a string without NUL'),
);

export const NON_EMPTY_STRING: Schema<string> = v.pipe(
  v.string('a string that is not empty'),
  v.regex(/^[^\0]+$/, 'a string that is not empty and has no NUL'),
);

export const TEXT: Kind<string> = { schema: NON_EMPTY_STRING, placeholder: 'TEXT', parse: (text) => text };

/** Items with commas between them. A flag that is given again adds to the list. */
export const LIST: Kind<readonly string[]> = {
  schema: v.array(NON_EMPTY_STRING, 'an array of strings'),
  placeholder: 'LIST',
  parse: (text) => text.split(',').filter((item) => item !== ''),
  merge: (earlier, later) => [...earlier, ...later],
};

/** The path of a DVM's contact file. prterun writes it as `file:PATH`. */
export const CONTACT_FILE: Kind<string> = {
  ...TEXT,
  placeholder: 'FILE',
  parse: (text) => text.replace(/^file:(?=.)/, ''),
};

/** Reads a number as JavaScript writes one. Any other text gives NaN, which the schema then refuses. */
export function parseNumber(text: string): number {
  return text.trim() === '' ? Number.NaN : Number(text);
}

export function integer(min: number, max: number): Kind<number> {
  return { schema: wholeNumber(min, max), placeholder: 'N', parse: parseNumber };
}

export function numberFrom(min: number): Kind<number> {
  const expected = `a number that is ${min} or more`;
  const schema = v.pipe(v.number(expected), v.finite(expected), v.minValue(min, expected));
  return { schema, placeholder: 'X', parse: parseNumber };
}

/** Its value is in milliseconds. */
export function duration(maxMs = Number.MAX_VALUE): Kind<number> {
  const expected = 'a number of milliseconds, 0 or more';
  return {
    schema: v.pipe(
      v.number(expected),
      v.minValue(0, expected),
      v.maxValue(maxMs, `at most ${maxMs / 86_400_000} days`),
    ),
    placeholder: 'D',
    parse(text, flag) {
      const ms = durationMs(text);
      if (ms !== undefined) return ms;
      throw usageError(`${flag} must be a duration like 30, 500ms or 2m, not ${quote(text)}`);
    },
    format: formatDuration,
  };
}

/** Bytes, or a number with a unit: `512M`, `4G`, `1.5GiB`. The units are powers of 1024. */
export const SIZE: Kind<number> = {
  schema: numberFrom(1).schema,
  placeholder: 'SIZE',
  parse(text, flag) {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(?:([kmgt])i?)?b?$/.exec(text.toLowerCase()) ?? [];
    const bytes = Math.round(Number(amount) * 1024 ** (unit === '' ? 0 : 'kmgt'.indexOf(unit) + 1));
    if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
    throw usageError(`${flag} must be a size like 512M or 4G, not ${quote(text)}`);
  },
};

/** One of some words, which the help lists with their `notes`. A command line may use any case, as prterun's may. */
export function choice<const Words extends readonly string[]>(
  words: Words,
  notes: Readonly<Record<string, string | undefined>> = {},
): Kind<Words[number]> {
  return {
    schema: oneOf(...words),
    placeholder: 'NAME',
    choices: Object.fromEntries(words.map((word) => [word, notes[word] ?? ''])),
    parse: (text) => text.toLowerCase(),
  };
}
