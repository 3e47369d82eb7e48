import { PLAN_VERSION, type Plan, type Step } from './plan.ts';
import { runPlan } from './run.ts';

/** A harmless step that comes late enough to mark, in the history, the end of all earlier repairs. */
const SENTINEL: Step = { kind: 'drift', rate: 1, who: 0, waitTimeouts: 3 };

/** One burst of sends, xcasts and fences. */
export function fixedWorkload(size: number, strategy: Plan['strategy']): Plan {
  return {
    version: PLAN_VERSION,
    seed: 1,
    size,
    radix: 2,
    strategy,
    survivors: 'majority',
    keepalive: { timeMs: 1000, intervalMs: 500, probes: 2 },
    latencyMs: 0.5,
    activities: ['send', 'xcast', 'fence'],
    callsPerBurst: 5,
    steps: [],
  };
}

/**
 * Every plan that adds one death to this one: of each daemon, in each of these ways, after each batch of
 * frames that arrives anywhere until the work and the repairs are over.
 */
export async function withOneMoreDeath(plan: Plan, kinds: ReadonlyArray<'kill' | 'crash'>): Promise<Plan[]> {
  const living = plan.size - plan.steps.length;
  if (living < 2) return [];
  const points = 1 + (await countBatchesAfterLastStep(plan));
  const steps = kinds.flatMap((kind) =>
    Array.from(
      { length: points * living },
      (_, n): Step => ({ kind, who: n % living, frames: Math.floor(n / living) }),
    ),
  );
  return steps.map((step) => ({ ...plan, steps: [...plan.steps, step] }));
}

async function countBatchesAfterLastStep(plan: Plan): Promise<number> {
  /** For each batch, the number of observations that were made before it arrived. */
  const arrivals: number[] = [];
  const { history } = await runPlan(
    { ...plan, steps: [...plan.steps, SENTINEL] },
    {
      prepare: ({ network }, { observations }) =>
        network.taps.add({ delivered: () => arrivals.push(observations.length) }),
    },
  );
  const boundaries = history.observations.flatMap(({ type }, index) =>
    type === 'harm' || type === 'phase' ? [index] : [],
  );
  const [start = 0, end = 0] = boundaries.slice(plan.steps.length);
  return arrivals.filter((before) => before > start && before < end).length;
}
