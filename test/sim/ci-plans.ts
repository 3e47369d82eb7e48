import { drawPlan } from '../../sim/plan/draw.ts';
import type { Plan } from '../../sim/plan/plan.ts';
import kept from './kept-plans.json' with { type: 'json' };

export const CI_SEEDS = 2000;

/** The histories that every CI run judges: those that once found a bug, and the first seeds. */
export function* ciPlans(): Generator<Plan> {
  for (const { plan } of kept) yield plan;
  for (let seed = 1; seed <= CI_SEEDS; seed++) yield drawPlan(seed);
}
