import { messageOf, OverlayError } from '../../lib/errors.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import * as v from '../../lib/valibot.ts';
import { checked, oneOf, optionsObject, wholeNumber } from '../../lib/validation.ts';
import { ACTIVITIES } from '../history/workload.ts';
import { jobPlanSchemas } from '../jobs/plan/schema.ts';
import { numberBetween, seedSchema } from '../schemas.ts';
import { REJECT_FORMS } from '../world/network.ts';
import { CUES, FAULT_KINDS, type FaultKind, PLAN_LIMITS, PLAN_VERSION, type Plan, ROLES } from './plan.ts';
import { overlayOptionsOf } from './settings.ts';

const flag = v.boolean('true or false');
const timeouts = numberBetween(0, PLAN_LIMITS.timeouts);
const jobFields = jobPlanSchemas(timeouts);
const keepaliveField = numberBetween(1, 3_600_000);

/** The fields that a kind of fault needs, beside those of every step. */
const FAULT_FIELDS: Partial<Record<FaultKind, v.ObjectEntries>> = {
  rejoin: { sameHost: flag },
  pause: { timeouts },
  cut: { timeouts, direction: oneOf('in', 'out', 'both') },
  'cut-link': { timeouts, direction: oneOf('up', 'down', 'both') },
  partition: { timeouts, count: wholeNumber(1, PLAN_LIMITS.size) },
  suspend: { timeouts },
  outage: { timeouts, alone: flag },
  reject: { timeouts, count: wholeNumber(1, PLAN_LIMITS.size), form: oneOf(...REJECT_FORMS) },
  'undialable-join': { timeouts },
  'crash-run': { timeouts, count: wholeNumber(1, PLAN_LIMITS.size) },
  slow: { timeouts },
  drift: { rate: numberBetween(0.5, 2) },
};

/** A step may have the fields of another kind of fault, so that changing the `kind` of a saved step is enough. */
const IGNORED_FIELDS = Object.fromEntries(
  Object.values(FAULT_FIELDS)
    .flatMap(Object.keys)
    .map((key) => [key, v.optional(v.unknown())]),
);

const position = wholeNumber(0, 2 ** 32);
const role = oneOf(...ROLES);

const STEP_FIELDS = {
  kind: oneOf(...FAULT_KINDS),
  who: v.lazy((who) => (typeof who === 'number' ? position : role)),
  waitTimeouts: v.nullish(timeouts),
  cue: v.nullish(oneOf(...CUES)),
  burst: v.nullish(flag),
  actions: v.nullish(jobFields.actions),
  frames: v.nullish(wholeNumber(0, 2 ** 32)),
  ...IGNORED_FIELDS,
};

const plainStep = optionsObject(STEP_FIELDS);
const stepsByKind = new Map<unknown, v.GenericSchema>(
  Object.entries(FAULT_FIELDS).map(([kind, fields]) => [kind, optionsObject({ ...STEP_FIELDS, ...fields })]),
);
const stepSchema = v.lazy((step) => stepsByKind.get((step as { kind?: unknown } | null)?.kind) ?? plainStep);

const planSchema = optionsObject({
  version: v.literal(PLAN_VERSION, `${PLAN_VERSION} (the only format of a plan)`),
  seed: seedSchema,
  size: wholeNumber(1, PLAN_LIMITS.size),
  radix: wholeNumber(2, LIMITS.maxRadix),
  strategy: oneOf('ack', 'ring'),
  survivors: oneOf('majority', 'quorum', 'root'),
  outageTimeouts: v.nullish(timeouts),
  firewalls: v.nullish(flag),
  keepalive: optionsObject({ timeMs: keepaliveField, intervalMs: keepaliveField, probes: keepaliveField }),
  latencyMs: numberBetween(0.001, 1000),
  bufferBytes: v.nullish(wholeNumber(1, 2 ** 30)),
  callsPerBurst: wholeNumber(0, PLAN_LIMITS.callsPerBurst),
  activities: v.array(oneOf(...ACTIVITIES), 'a list'),
  steps: v.array(stepSchema, 'a list'),
  jobs: v.nullish(jobFields.jobs),
  // The overlay checks these two as options of its own.
  ringMessages: v.optional(v.unknown()),
  limits: v.optional(v.unknown()),
});

const stepCount = wholeNumber(0, PLAN_LIMITS.steps);
const withFirewalls = v.literal(true, 'true in a plan with a reject');
const ringOnly = v.literal('ring', "'ring' in a plan with ringMessages");

export function parsePlan(json: string): Plan {
  let plan: Plan;
  try {
    plan = JSON.parse(json);
  } catch (error) {
    throw new OverlayError('BAD_ARGUMENT', `the plan is not JSON: ${messageOf(error)}`);
  }
  validatePlan(plan);
  return plan;
}

/** Callers go on with the plan that they have, since `replayCommand` depends on the order of its fields. */
export function validatePlan(plan: Plan): void {
  checked('the plan', planSchema, plan);
  checked('the number of steps', stepCount, plan.steps.length);
  if (plan.ringMessages !== undefined) checked('strategy', ringOnly, plan.strategy);
  if (plan.jobs) {
    const survivors = plan.jobs.on === 'launch' ? 'root' : 'majority';
    checked(
      'survivors',
      v.literal(survivors, `'${survivors}' for jobs on a ${plan.jobs.on}`),
      plan.survivors,
    );
  }
  if (plan.steps.some(({ kind }) => kind === 'reject')) checked('firewalls', withFirewalls, plan.firewalls);
  resolveSettings(overlayOptionsOf(plan));
}
