import { withSimplerJobs } from '../jobs/plan/shrink.ts';
import type { Plan, Step } from './plan.ts';

/** Any change to a plan changes its network delays and may hide the race, so other seeds are tried too. */
const OTHER_SEEDS = 6;
/** A step that is tried alone strikes after each number of frames below this. */
const MOMENTS = 40;

/** Plans that are a little simpler than this one, with the largest cuts first. */
export function* simplerPlans(plan: Plan): Generator<Plan> {
  const candidates = [...withFewerSteps(plan), ...withPlainerSettings(plan)];
  yield* candidates;
  yield* withSimplerJobs(plan);
  yield* withPlainerSteps(plan);
  for (let offset = 1; offset <= OTHER_SEEDS; offset++) {
    for (const candidate of candidates) yield { ...candidate, seed: (plan.seed + offset) >>> 0 };
  }
  yield* withLastStepAlone(plan);
}

/** The simplest plan found that still fails. */
export async function shrinkPlan(plan: Plan, fails: (plan: Plan) => Promise<boolean>): Promise<Plan> {
  for (const simpler of simplerPlans(plan)) if (await fails(simpler)) return shrinkPlan(simpler, fails);
  return plan;
}

function* withFewerSteps(plan: Plan): Generator<Plan> {
  const { steps } = plan;
  for (let count = steps.length; count > 0; count >>= 1) {
    for (let end = steps.length; end >= count; end -= count) {
      yield { ...plan, steps: steps.toSpliced(end - count, count) };
    }
  }
}

/** Earlier steps often only bring about the moment at which the last one does harm, and a root for it to strike. */
function* withLastStepAlone(plan: Plan): Generator<Plan> {
  if (plan.steps.length < 2) return;
  const last: Step = { ...plan.steps.at(-1)!, who: 'root', cue: undefined, waitTimeouts: undefined };
  for (const size of new Set([Math.min(plan.size, 3), plan.size]))
    for (let frames = 0; frames < MOMENTS; frames++) yield { ...plan, size, steps: [{ ...last, frames }] };
}

function* withPlainerSettings(plan: Plan): Generator<Plan> {
  for (const size of new Set([2, plan.size >> 1, plan.size - 2, plan.size - 1])) {
    if (size >= 2 && size < plan.size) yield { ...plan, size };
  }
  if (plan.activities.length > 1) yield { ...plan, activities: [] };
  for (const index of plan.activities.keys())
    yield { ...plan, activities: plan.activities.toSpliced(index, 1) };
  if (plan.callsPerBurst > 1) yield { ...plan, callsPerBurst: plan.callsPerBurst >> 1 };
  for (const key of ['limits', 'bufferBytes', 'ringMessages', 'outageTimeouts'] as const) {
    if (plan[key] !== undefined) yield { ...plan, [key]: undefined };
  }
}

function* withPlainerSteps(plan: Plan): Generator<Plan> {
  for (const [index, step] of plan.steps.entries()) {
    for (const plainer of plainerSteps(step)) yield { ...plan, steps: plan.steps.with(index, plainer) };
  }
}

function* plainerSteps(step: Step): Generator<Step> {
  for (const key of ['waitTimeouts', 'cue', 'burst', 'frames'] as const) {
    if (step[key]) yield { ...step, [key]: undefined };
  }
  if (step.frames && step.frames > 1) yield { ...step, frames: step.frames >> 1 };
}
