import { TRAITS } from './plan.ts';
import type { Plan } from '../../plan/plan.ts';
import type { JobAction, JobSketch } from './plan.ts';

/** Plans with one action fewer, or with one action that is simpler. */
export function* withSimplerJobs(plan: Plan): Generator<Plan> {
  const { jobs, steps } = plan;
  if (!jobs) return;
  for (const first of simplerLists(jobs.first)) yield { ...plan, jobs: { ...jobs, first } };
  for (const [index, step] of steps.entries()) {
    for (const actions of simplerLists(step.actions ?? []))
      yield { ...plan, steps: steps.with(index, { ...step, actions }) };
  }
}

function* simplerLists(actions: readonly JobAction[]): Generator<JobAction[]> {
  for (const index of actions.keys()) yield actions.toSpliced(index, 1);
  for (const [index, action] of actions.entries()) {
    if ('beside' in action && action.beside !== undefined)
      yield actions.with(index, { ...action, beside: undefined });
    if (action.kind !== 'submit') continue;
    for (const sketch of simplerSketches(action.sketch)) yield actions.with(index, { ...action, sketch });
  }
}

function* simplerSketches(sketch: JobSketch): Generator<JobSketch> {
  if (sketch.size > 1) yield { ...sketch, size: sketch.size >> 1 };
  if (sketch.work === 'mpi') yield { ...sketch, work: 'ranks' };
  for (const trait of TRAITS) if (sketch[trait]) yield { ...sketch, [trait]: undefined };
}
