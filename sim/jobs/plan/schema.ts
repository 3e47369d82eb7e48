import { TRAITS } from './plan.ts';
import * as v from '../../../lib/valibot.ts';
import { oneOf, optionsObject, type Schema, wholeNumber } from '../../../lib/validation.ts';
import { JOB_PLAN_LIMITS, type JobAction } from './plan.ts';

interface JobPlanSchemas {
  readonly jobs: Schema;
  readonly actions: Schema;
}

/** `timeouts` is the schema of a length of time in a plan. */
export function jobPlanSchemas(timeouts: Schema<number>): JobPlanSchemas {
  const flag = v.nullish(v.boolean('true or false'));
  const job = wholeNumber(0, 2 ** 32);
  const beside = v.nullish(job);
  const sketch = optionsObject({
    work: oneOf('ranks', 'mpi', 'tasks'),
    size: wholeNumber(1, JOB_PLAN_LIMITS.jobSize),
    timeouts,
    onFailure: oneOf('abort', 'continue', 'restart', 'restart-all'),
    success: v.picklist(['all', 'any', 0], "'all', 'any' or 0"),
    layout: oneOf('slot', 'node', 'ppr'),
    ...v.entriesFromList(TRAITS, flag),
  });
  const fields: Record<JobAction['kind'], v.ObjectEntries> = {
    submit: { sketch, beside },
    wait: { job, beside },
    kill: { job, beside },
    attach: { job, beside },
    status: { job, beside },
    interrupt: { job },
    discard: { job },
    'kill-client': { job },
    'reset-client': { job },
    suspend: { job, timeouts },
    'cut-client': { job, timeouts },
    'kill-rank': { job },
    poison: { job },
    freeze: { timeouts },
    'await-start': {},
    'await-end': {},
  };
  const kind = oneOf(...Object.keys(fields));
  const byKind = new Map<unknown, Schema>(
    Object.entries(fields).map(([name, entries]) => [name, optionsObject({ kind, ...entries })]),
  );
  const action = v.lazy(
    (given) => byKind.get((given as { kind?: unknown } | null)?.kind) ?? v.looseObject({ kind }),
  );
  const actions = v.array(action, 'a list');
  return {
    actions,
    jobs: optionsObject({
      on: oneOf('launch', 'dvm'),
      contact: flag,
      sole: v.nullish(oneOf('own-disk', 'shared-disk')),
      first: actions,
    }),
  };
}
