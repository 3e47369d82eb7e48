import { LIMITS } from '../limits.ts';
import { list, type Schema, tuple, whole } from './schema.ts';

/** A set of ranks as sorted runs, so that "everyone" takes a few bytes at any size. */
export type Runs = readonly (readonly [first: number, count: number])[];

const pairs = list(tuple(whole, whole));

export const runs: Schema<Runs> = (value): value is Runs =>
  pairs(value) && value.every(([first, count]) => first + count <= LIMITS.maxSize);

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
