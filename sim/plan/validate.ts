import { messageOf, OverlayError } from '../../lib/errors.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import { ACTIVITIES } from '../history/workload.ts';
import { need, needInteger, needNumber, needOneOf, needSeed } from '../need.ts';
import { CUES, FAULT_KINDS, type Plan, PLAN_LIMITS, PLAN_VERSION, ROLES, type Step } from './plan.ts';
import { overlayOptionsOf } from './settings.ts';

const PLAN_KEYS = [
  'version',
  'seed',
  'size',
  'radix',
  'strategy',
  'ringMessages',
  'survivors',
  'keepalive',
  'limits',
  'latencyMs',
  'bufferBytes',
  'activities',
  'callsPerBurst',
  'steps',
];
const STEP_KEYS = [
  'kind',
  'who',
  'waitTimeouts',
  'cue',
  'burst',
  'frames',
  'timeouts',
  'direction',
  'count',
  'rate',
  'sameHost',
];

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

export function validatePlan(plan: Plan): void {
  needFields(plan, 'the plan', PLAN_KEYS);
  need(plan.version === PLAN_VERSION, "the plan's version", String(PLAN_VERSION));
  needSeed(plan.seed);
  needInteger(plan.size, 'size', 1, PLAN_LIMITS.size);
  needInteger(plan.radix, 'radix', 2, LIMITS.maxRadix);
  needOneOf(plan.strategy, 'strategy', ['ack', 'ring']);
  need(plan.ringMessages === undefined || plan.strategy === 'ring', 'strategy', 'ring, for ringMessages');
  needOneOf(plan.survivors, 'survivors', ['majority', 'root']);
  needFields(plan.keepalive, 'keepalive', ['timeMs', 'intervalMs', 'probes']);
  for (const key of ['timeMs', 'intervalMs', 'probes'] as const) {
    needNumber(plan.keepalive[key], `keepalive.${key}`, 1, 3_600_000);
  }
  needNumber(plan.latencyMs, 'latencyMs', 0.001, 1000);
  needInteger(plan.bufferBytes ?? 1, 'bufferBytes', 1, 2 ** 30);
  needInteger(plan.callsPerBurst, 'callsPerBurst', 0, PLAN_LIMITS.callsPerBurst);
  need(Array.isArray(plan.activities), 'activities', 'a list');
  for (const activity of plan.activities) needOneOf(activity, 'each activity', ACTIVITIES);
  need(Array.isArray(plan.steps), 'steps', 'a list');
  need(plan.steps.length <= PLAN_LIMITS.steps, 'steps', `at most ${PLAN_LIMITS.steps} long`);
  plan.steps.forEach((step, index) => validateStep(step, `steps[${index}]`));
  resolveSettings(overlayOptionsOf(plan));
}

function validateStep(step: Step, name: string): void {
  needFields(step, name, STEP_KEYS);
  needOneOf(step.kind, `${name}.kind`, FAULT_KINDS);
  if (typeof step.who === 'number') needInteger(step.who, `${name}.who`, 0, 2 ** 32);
  else needOneOf(step.who, `${name}.who`, ROLES);
  needNumber(step.waitTimeouts ?? 0, `${name}.waitTimeouts`, 0, PLAN_LIMITS.timeouts);
  needOneOf(step.cue ?? 'dial', `${name}.cue`, CUES);
  needOneOf(step.burst ?? false, `${name}.burst`, [true, false]);
  needInteger(step.frames ?? 0, `${name}.frames`, 0, 2 ** 32);
  if (['pause', 'cut', 'cut-link', 'partition', 'slow'].includes(step.kind)) {
    needNumber('timeouts' in step && step.timeouts, `${name}.timeouts`, 0, PLAN_LIMITS.timeouts);
  }
  if (step.kind === 'cut') needOneOf(step.direction, `${name}.direction`, ['in', 'out', 'both']);
  if (step.kind === 'cut-link') needOneOf(step.direction, `${name}.direction`, ['up', 'down', 'both']);
  if (step.kind === 'partition') needInteger(step.count, `${name}.count`, 1, PLAN_LIMITS.size);
  if (step.kind === 'drift') needNumber(step.rate, `${name}.rate`, 0.5, 2);
  if (step.kind === 'rejoin') needOneOf(step.sameHost, `${name}.sameHost`, [true, false]);
}

function needFields(value: unknown, name: string, keys: readonly string[]): void {
  need(typeof value === 'object' && value !== null && !Array.isArray(value), name, 'an object');
  for (const key of Object.keys(value)) needOneOf(key, `each field of ${name}`, keys);
}
