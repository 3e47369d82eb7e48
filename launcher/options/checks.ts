/** Checks for options that come from code, where a type error is as likely as a wrong value. */
import { LaunchError } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { nearest } from './nearest.ts';

export interface Check {
  /** Completes "must be". */
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

export type Checks<T> = { readonly [Name in keyof T]-?: Check };

export function checkFields(value: unknown, checks: Readonly<Record<string, Check>>, what: string): void {
  if (!record.accepts(value)) throw new LaunchError(`${what} takes an object of options`);
  for (const [name, field] of Object.entries(value as object)) {
    if (field === undefined) continue;
    const check = Object.hasOwn(checks, name) ? checks[name] : undefined;
    if (!check) {
      const guess = nearest(name, Object.keys(checks));
      throw new LaunchError(`${what} has no option ${name}${guess ? `: did you mean ${guess}?` : ''}`);
    }
    if (!check.accepts(field)) throw new LaunchError(`${name} must be ${check.expected}`);
  }
}

export const flag: Check = { expected: 'true or false', accepts: (value) => typeof value === 'boolean' };

/** The system cannot pass a NUL in an argument, a variable or a path. */
export const text: Check = {
  expected: 'a string without NUL',
  accepts: (value) => typeof value === 'string' && !value.includes('\0'),
};

export const word: Check = {
  expected: 'a string that is not empty',
  accepts: (value) => text.accepts(value) && value !== '',
};

export const record: Check = {
  expected: 'an object',
  accepts: (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
};

export const durationMs: Check = {
  expected: `a number of milliseconds from 0 to ${LAUNCHER_LIMITS.maxDurationMs}`,
  accepts: (value) => typeof value === 'number' && value >= 0 && value <= LAUNCHER_LIMITS.maxDurationMs,
};

export function count(min: number): Check {
  return {
    expected: `a whole number from ${min} to ${LAUNCHER_LIMITS.maxCount}`,
    accepts: (value) =>
      typeof value === 'number' &&
      Number.isInteger(value) &&
      value >= min &&
      value <= LAUNCHER_LIMITS.maxCount,
  };
}

export function oneOf(...choices: readonly string[]): Check {
  return {
    expected: choices.map((choice) => `'${choice}'`).join(' or '),
    accepts: (value) => choices.includes(value as string),
  };
}

export function listOf(item: Check): Check {
  return {
    expected: `an array, each item ${item.expected}`,
    accepts: (value) => Array.isArray(value) && Array.from(value).every(item.accepts),
  };
}

export function either(...checks: readonly Check[]): Check {
  return {
    expected: checks.map((check) => check.expected).join(', or '),
    accepts: (value) => checks.some((check) => check.accepts(value)),
  };
}

export function instanceOf(type: abstract new (...args: never[]) => unknown): Check {
  return { expected: `a ${type.name}`, accepts: (value) => value instanceof type };
}
