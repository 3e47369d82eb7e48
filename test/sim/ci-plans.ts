import { type ClusterPlan, drawClusterPlan } from '../../sim/cluster/plan.ts';
import { drawJobPlan } from '../../sim/jobs/plan/draw.ts';
import { drawPlan } from '../../sim/plan/draw.ts';
import type { Plan } from '../../sim/plan/plan.ts';
import type { TunnelPlan } from '../../sim/tunnel/run.ts';
import aimed from './aimed-plans.json' with { type: 'json' };
import { JOB_SCENARIOS, plansOf } from './job-scenarios.ts';
import keptJobs from './kept-job-plans.json' with { type: 'json' };
import kept from './kept-plans.json' with { type: 'json' };

export const CI_SEEDS = 600;
export const CI_JOB_SEEDS = 100;
const CI_CLUSTER_SEEDS = 100;
const CI_TUNNEL_SEEDS = 25;
/** These once found a bug, or reach a rule that the first seeds do not. */
const KEPT_CLUSTER_SEEDS = [
  103, 293, 495, 565, 1026, 1376, 3739, 5377, 6218, 18_359, 18_647, 22_758, 23_460, 33_822, 45_325,
];

/** The histories that every CI run judges: those that once found a bug, those that aim at one rule, and the first seeds. */
export function* ciPlans(): Generator<Plan> {
  for (const { plan } of [...kept, ...aimed]) yield plan;
  for (let seed = 1; seed <= CI_SEEDS; seed++) yield drawPlan(seed);
}

export function* ciJobPlans(): Generator<Plan> {
  for (const { plan } of keptJobs) yield plan;
  for (const scenario of Object.values(JOB_SCENARIOS)) yield* plansOf(scenario);
  for (let seed = 1; seed <= CI_JOB_SEEDS; seed++) yield drawJobPlan(seed);
}

export function* ciClusterPlans(): Generator<ClusterPlan> {
  yield* KEPT_CLUSTER_SEEDS.map(drawClusterPlan);
  for (let seed = 1; seed <= CI_CLUSTER_SEEDS; seed++) yield drawClusterPlan(seed);
}

export function* ciTunnelPlans(): Generator<TunnelPlan> {
  for (let seed = 1; seed <= CI_TUNNEL_SEEDS; seed++) yield { seed };
}
