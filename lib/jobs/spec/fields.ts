// The schemas of the single values in a spec. Each message completes the sentence "<field> must be …".

import * as v from '../../valibot.ts';
import type { Schema } from '../../validation.ts';

export const text = v.string('a string');
export const flag = v.boolean('true or false');

export function count(min = 0): Schema<number> {
  return v.custom<number>(
    (value) => Number.isSafeInteger(value) && Number(value) >= min,
    `a whole number, ${min} or more`,
  );
}

export const amount: Schema<number> = v.custom<number>(
  (value) => Number.isFinite(value) && Number(value) >= 0,
  '0 or more',
);

/** Like `amount`, but Infinity is allowed. */
export function atLeast(min: number): Schema<number> {
  return v.custom<number>((value) => typeof value === 'number' && value >= min, `${min} or more`);
}
