// The schemas of what callers pass to a daemon's methods.

import { OverlayError } from '../errors.ts';
import { abortedError } from '../promises.ts';
import * as v from '../valibot.ts';
import { abortSignal, checked, type Simple, wholeNumber } from '../validation.ts';
import { LIMITS } from './limits.ts';
import type { CallOptions } from './types.ts';

export const rankSchema: Simple<number> = wholeNumber(0, LIMITS.maxSize - 1);

/** Names that start with NUL are kept for the overlay's own topics and fences. */
const nameSchema = v.custom<string>(
  (value) => typeof value === 'string' && value !== '' && value[0] !== '\0' && value.isWellFormed(),
  'a string of text that is not empty',
);

/** Throws BAD_ARGUMENT. */
export function checkRank(value: unknown): void {
  if (!rankSchema.check(value)) checked('rank', rankSchema, value);
}

/** Checks a topic, a key, or the name of a fence, a group or a strategy. Throws BAD_ARGUMENT or TOO_LARGE. */
export function checkName(argument: string, value: unknown): string {
  const name = nameSchema.check(value) ? (value as string) : checked(argument, nameSchema, value);
  // A UTF-16 unit takes three bytes at most, so short names need no counting.
  if (name.length * 3 > LIMITS.maxNameBytes && Buffer.byteLength(name) > LIMITS.maxNameBytes) {
    throw new OverlayError('TOO_LARGE', `${argument} is longer than ${LIMITS.maxNameBytes} bytes`);
  }
  return name;
}

/** Checks a call's signal, and throws ABORTED if it has fired already. `what` names the call. */
export function checkNotAborted(what: string, options: CallOptions | undefined): void {
  const signal = options?.signal;
  if (signal !== undefined && checked('signal', abortSignal, signal).aborted)
    throw abortedError(what, signal);
}
