import type { Mark } from '../lib/marks.ts';
import type { Violation } from './check/index.ts';
import type { Plan } from './plan/plan.ts';
import { type RunOptions, runPlan } from './plan/run.ts';

/** What many histories came to. It is plain data, so that a worker can send it. */
export interface Tally<P = Plan> {
  histories: number;
  /** Daemons killed or crashed. */
  kills: number;
  /** Faults of every kind, by kind. */
  readonly harms: Record<string, number>;
  /** For each recovery branch that was taken, the seed of a history that took it. */
  readonly marks: Partial<Record<Mark, number>>;
  readonly failures: Array<{ readonly plan: P; readonly violation: Violation }>;
}

export function emptyTally<P = Plan>(): Tally<P> {
  return { histories: 0, kills: 0, harms: {}, marks: {}, failures: [] };
}

/** Runs and judges plans, until `maxFailures` of them have failed. */
export async function runCampaign(
  plans: Iterable<Plan>,
  { maxFailures = Infinity, ...options }: RunOptions & { maxFailures?: number } = {},
): Promise<Tally> {
  const tally = emptyTally();
  for (const plan of plans) {
    const marked = (_: unknown, mark: Mark): number => (tally.marks[mark] ??= plan.seed);
    const { history, violations } = await runPlan(plan, {
      ...options,
      prepare: ({ network }) => network.taps.add({ marked }),
    });
    addFaults(
      tally,
      history.observations.flatMap((seen) => (seen.type === 'harm' ? seen.harm.kind : [])),
    );
    if (violations[0] && tally.failures.push({ plan, violation: violations[0] }) >= maxFailures) break;
  }
  return tally;
}

/** Counts one history, which had faults of these kinds. */
export function addFaults(tally: Tally<unknown>, kinds: readonly string[]): void {
  tally.histories++;
  for (const kind of kinds) count(tally.harms, kind, 1);
  tally.kills = (tally.harms.kill ?? 0) + (tally.harms.crash ?? 0);
}

export function addTally<P>(total: Tally<P>, part: Tally<P>): void {
  total.histories += part.histories;
  total.kills += part.kills;
  total.failures.push(...part.failures);
  for (const [kind, times] of Object.entries(part.harms)) count(total.harms, kind, times);
  Object.assign(total.marks, { ...part.marks, ...total.marks });
}

function count(counts: Partial<Record<string, number>>, name: string, times: number): void {
  counts[name] = (counts[name] ?? 0) + times;
}
