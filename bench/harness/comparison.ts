/** One run. It resolves to the figure, and throws if the work was not really done. */
export type Trial = () => Promise<number>;

/** A run that passed its time limit. It is counted, and left out of the median. */
export class Hang extends Error {}

/** `ours` must be at least as good as `factor` times the figure of `peer`. */
export interface Target {
  readonly ours: string;
  readonly peer: string;
  readonly factor: number;
}

export interface Work {
  readonly title: string;
  readonly unit: string;
  readonly better: 'lower' | 'higher';
  readonly targets?: readonly Target[];
}

export interface Series {
  readonly name: string;
  readonly samples: number[];
  hangs: number;
  readonly failures: string[];
  /** The program is not installed. */
  readonly missing: boolean;
}

export interface Comparison extends Work {
  readonly series: readonly Series[];
}

export interface Table {
  readonly title: string;
  readonly header: readonly string[];
  readonly rows: readonly (readonly (string | number)[])[];
}

export type Result = Comparison | Table;

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** The ratio of the medians, and whether it meets the target. Undefined if either has no figure. */
export function judge(
  { series, better }: Comparison,
  { ours, peer, factor }: Target,
): { ratio: number; met: boolean } | undefined {
  const figure = (name: string): number => median(series.find((each) => each.name === name)?.samples ?? []);
  const ratio = figure(ours) / figure(peer);
  return Number.isNaN(ratio)
    ? undefined
    : { ratio, met: better === 'lower' ? ratio <= factor : ratio >= factor };
}

/**
 * Runs the contestants in turn, round after round, so that all meet the same state of the machine.
 * An undefined trial stands for a program that is not installed. A warm-up round is not counted.
 */
export async function compare(
  work: Work,
  { rounds, warmUp = true }: { rounds: number; warmUp?: boolean },
  trials: Readonly<Record<string, Trial | undefined>>,
): Promise<Comparison> {
  const series = Object.entries(trials).map(
    ([name, trial]): Series => ({ name, samples: [], hangs: 0, failures: [], missing: !trial }),
  );
  for (let round = warmUp ? -1 : 0; round < rounds; round++) {
    for (const each of series) {
      try {
        const figure = await trials[each.name]?.();
        if (figure !== undefined && round >= 0) each.samples.push(figure);
      } catch (error) {
        if (error instanceof Hang) each.hangs++;
        else each.failures.push(String(error).slice(0, 500));
      }
    }
  }
  return { ...work, series };
}

export function expectThat(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new Error(problem);
}

export async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, at) => at);
}
