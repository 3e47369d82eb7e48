import * as v from '../../valibot.ts';
import { type Schema } from '../../validation.ts';
import { LIMITS } from '../limits.ts';
import { whole } from './fields.ts';

/** A set of ranks as sorted runs, so that "everyone" takes a few bytes at any size. */
export type Runs = readonly (readonly [first: number, count: number])[];

export const runs: Schema<Runs> = v.array(
  v.pipe(
    v.tuple([whole, whole]),
    v.check(([first, count]) => first + count <= LIMITS.maxSize),
  ),
);

export function toRuns(ranks: Iterable<number>): Runs {
  const result: [number, number][] = [];
  for (const rank of [...new Set(ranks)].sort((a, b) => a - b)) {
    const last = result.at(-1);
    if (last && last[0] + last[1] === rank) last[1]++;
    else result.push([rank, 1]);
  }
  return result;
}

export function fromRuns(set: Runs): number[] {
  return set.flatMap(([first, count]) => Array.from({ length: count }, (_, offset) => first + offset));
}

export function inRuns(set: Runs, rank: number): boolean {
  return set.some(([first, count]) => rank >= first && rank < first + count);
}
