import type { Result } from '../harness/comparison.ts';

export interface Effort {
  /** How often to repeat work that takes about a second. Slower work is repeated less often. */
  readonly rounds: number;
  /** Multiplies the amount of work. Below 1, the figures only show that the benchmark runs. */
  readonly scale: number;
}

export interface Suite {
  /** How many ssh hosts it needs. */
  readonly hosts: number;
  run(effort: Effort): AsyncIterable<Result>;
}

export function scaled({ scale }: Effort, amount: number, least = 1): number {
  return Math.max(least, Math.round(amount * scale));
}

export function fewRounds({ rounds }: Effort): { rounds: number; warmUp: false } {
  return { rounds: Math.min(rounds, 3), warmUp: false };
}
