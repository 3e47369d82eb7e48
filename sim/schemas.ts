// The schemas of numbers that the simulator's options and plans share.
import * as v from '../lib/valibot.ts';
import { type Schema, wholeNumber } from '../lib/validation.ts';

export const MAX_SEED = 2 ** 32 - 1;
export const seedSchema = wholeNumber(0, MAX_SEED);

export function numberThat(expected: string, fits: (value: number) => boolean): Schema<number> {
  return v.custom<number>((value) => typeof value === 'number' && fits(value), expected);
}

export function numberBetween(min: number, max: number): Schema<number> {
  return numberThat(`a number from ${min} to ${max}`, (value) => value >= min && value <= max);
}
