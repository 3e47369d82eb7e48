import { describeViolation } from '../check/index.ts';
import { drawJobPlan } from '../jobs/plan/draw.ts';
import { drawPlan } from '../plan/draw.ts';
import type { Plan } from '../plan/plan.ts';
import { type RunOptions, runPlan } from '../plan/run.ts';
import { shrinkPlan } from '../plan/shrink.ts';
import { formatEvents, milestones, type Trace } from './trace.ts';

export function describePlan({ seed, size, radix, strategy, ringMessages, survivors, steps }: Plan): string {
  const ring = ringMessages === undefined ? '' : ` of ${ringMessages}`;
  const count = steps.length === 1 ? '1 step' : `${steps.length} steps`;
  return `seed ${seed}: ${size} daemons, radix ${radix}, ${strategy}${ring}, survivors ${survivors}, ${count}`;
}

/** The one command that runs this plan again. */
export function replayCommand(plan: Plan): string {
  const json = JSON.stringify(plan);
  if (json === JSON.stringify(drawPlan(plan.seed))) return `radixctl sim --seed ${plan.seed}`;
  if (json === JSON.stringify(drawJobPlan(plan.seed))) return `radixctl sim --jobs --seed ${plan.seed}`;
  return `radixctl sim --plan '${json.replaceAll("'", '\\u0027')}'`;
}

export function describeHistory(trace: Trace, events: Trace['events'] = milestones(trace)): string {
  return [describePlan(trace.plan), ...formatEvents(events, trace.names)].join('\n');
}

/** The history of a run, by default the short one, and its verdict. */
export function describeTrace(trace: Trace, events?: Trace['events']): string {
  const verdict = trace.violations.map(describeViolation);
  return [
    describeHistory(trace, events),
    ...(verdict.length > 0 ? verdict : ['No guarantee was broken.']),
  ].join('\n');
}

/** The simplest plan found that breaks the rule which this one breaks first. */
export async function shrinkFailure(plan: Plan, options?: RunOptions): Promise<Plan> {
  const [first] = (await runPlan(plan, options)).violations;
  if (!first) return plan;
  return shrinkPlan(
    plan,
    async (simpler) => (await runPlan(simpler, options)).violations[0]?.rule === first.rule,
  );
}
