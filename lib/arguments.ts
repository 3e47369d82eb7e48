// Checks of what callers pass. Each throws an error that names the argument.
import { OverlayError } from './errors.ts';
import { LIMITS } from './overlay/limits.ts';

function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

export function refuse(name: string, expected: string, value: unknown): never {
  throw new OverlayError('BAD_ARGUMENT', `${name} must be ${expected}, not ${show(value)}`);
}

export function checkInteger(name: string, value: unknown, min: number, max: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  return refuse(name, `a whole number from ${min} to ${max}`, value);
}

export function checkDuration(name: string, value: unknown, minMs: number): number {
  if (typeof value === 'number' && Number.isFinite(value) && value >= minMs) return value;
  return refuse(name, `a number of milliseconds${minMs > -Infinity ? `, at least ${minMs}` : ''}`, value);
}

export function checkChoice<T extends string>(name: string, value: unknown, choices: readonly T[]): T {
  const choice = choices.find((each) => each === value);
  return choice ?? refuse(name, choices.map((each) => `'${each}'`).join(' or '), value);
}

/** Refuses anything but an object with no keys other than `known`. */
export function checkKeys(name: string, value: unknown, known: readonly string[]): void {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) refuse(name, 'an object', value);
  const unknown = Object.keys(value).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new OverlayError('BAD_ARGUMENT', `${name} has no ${show(unknown)}; it takes ${known.join(', ')}`);
}

export function checkRank(name: string, value: unknown): number {
  return checkInteger(name, value, 0, LIMITS.maxSize - 1);
}

const LONE_SURROGATE = /\p{Surrogate}/u;

/** Whether UTF-8 can carry the text unchanged. */
export function isWellFormed(text: string): boolean {
  return !LONE_SURROGATE.test(text);
}

/** Names that start with NUL are the overlay's own. */
export function checkName(name: string, value: unknown): string {
  if (typeof value !== 'string' || value === '' || value[0] === '\0' || !isWellFormed(value)) {
    refuse(name, 'a string of text that is not empty', value);
  }
  if (value.length * 3 > LIMITS.maxNameBytes && Buffer.byteLength(value) > LIMITS.maxNameBytes) {
    throw new OverlayError('TOO_LARGE', `${name} is longer than ${LIMITS.maxNameBytes} bytes`);
  }
  return value;
}

export function checkSignal(signal: unknown): void {
  if (signal !== undefined && !(signal instanceof AbortSignal)) refuse('signal', 'an AbortSignal', signal);
}
