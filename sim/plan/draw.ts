import type { Keepalive } from '../../lib/overlay/link/keepalive.ts';
import * as v from '../../lib/valibot.ts';
import { checked, oneOf, optionsObject, wholeNumber } from '../../lib/validation.ts';
import { ACTIVITIES } from '../history/workload.ts';
import { seedSchema } from '../schemas.ts';
import { REJECT_FORMS } from '../world/network.ts';
import { Random } from '../world/random.ts';
import {
  FAULT_KINDS,
  type Fault,
  type FaultKind,
  PLAN_LIMITS,
  PLAN_VERSION,
  type Plan,
  type Step,
  type Who,
} from './plan.ts';
import { validatePlan } from './validate.ts';

/** What is given here is fixed, and the seed decides the rest. */
export interface PlanOptions extends Partial<Pick<Plan, 'size' | 'radix' | 'strategy' | 'survivors'>> {
  /** The kinds of fault that a plan may hold; by default, all. */
  readonly faults?: readonly FaultKind[] | undefined;
  /** The most steps in a plan (14). */
  readonly maxSteps?: number | undefined;
}

const checkedInPlan = v.optional(v.unknown());
const planOptions = optionsObject({
  size: checkedInPlan,
  radix: checkedInPlan,
  strategy: checkedInPlan,
  survivors: checkedInPlan,
  faults: v.optional(v.array(oneOf(...FAULT_KINDS), 'a list')),
  maxSteps: v.nullish(wholeNumber(0, PLAN_LIMITS.steps)),
});

const WEIGHTS: Record<FaultKind, number> = {
  kill: 16,
  crash: 3,
  leave: 2,
  join: 2,
  rejoin: 7,
  reset: 3,
  pause: 2,
  cut: 2,
  'cut-link': 2,
  partition: 2,
  slow: 1,
  stall: 1,
  drift: 1,
  suspend: 1,
  outage: 3,
  reject: 3,
  'undialable-join': 2,
  'crash-run': 2,
};

const SIZES = [2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 10, 16];
const KEEPALIVES: readonly Keepalive[] = [
  { timeMs: 5000, intervalMs: 3000, probes: 5 },
  { timeMs: 1000, intervalMs: 500, probes: 2 },
  { timeMs: 400, intervalMs: 200, probes: 3 },
];
/** How long a fault lasts, in timeouts. Most are close to 1 or 1.25, where a daemon is just evicted or just kept. */
const DURATIONS = [0.01, 0.1, 0.3, 0.7, 0.9, 1, 1.1, 1.2, 1.4, 2, 3, 5];
/** Most are shorter than the default, since a daemon's wait takes time to simulate. */
const OUTAGE_LIMITS = [undefined, 0, 2, 4, 4, 6, 6];
const SPACINGS = [0.02, 0.1, 0.2, 0.35, 0.5, 0.75, 0.75, 0.95, 1.1];
/** How likely a plan is to have a kind of fault turned on. */
const CHANCES: Partial<Record<FaultKind, number>> = {
  kill: 0.92,
  rejoin: 0.7,
  suspend: 0.2,
  outage: 0.25,
  reject: 0.25,
  'undialable-join': 0.2,
  'crash-run': 0.15,
};
const WAITS = [0.01, 0.2, 0.5, 0.8, 0.95, 1.05, 1.2, 2];

/** The plan that a seed stands for. */
export function drawPlan(seed: number, options: PlanOptions = {}): Plan {
  checked('seed', seedSchema, seed);
  checked('a plan', planOptions, options);
  const random = new Random(~seed);
  const pick = <T>(...choices: T[]): T => random.pick(choices)!;
  const drawn = {
    size: pick(...SIZES),
    radix: pick(2, 2, 2, 2, 2, 3, 4, 64),
    strategy: pick<Plan['strategy']>('ack', 'ring'),
    survivors: pick<Plan['survivors']>('majority', 'majority', 'quorum', 'root'),
    ringMessages: pick(undefined, undefined, 1, 3, 8),
  };
  const strategy = options.strategy ?? drawn.strategy;
  const survivors = options.survivors ?? drawn.survivors;
  const activities = ACTIVITIES.filter(() => random.chance(0.7));
  const tight = { windowMessages: pick(1, 2, 4, 16), windowBytes: pick(4096, 65_536), chunkBytes: 1024 };
  const basic: Plan = {
    version: PLAN_VERSION,
    seed,
    size: options.size ?? drawn.size,
    radix: options.radix ?? drawn.radix,
    strategy,
    ringMessages: strategy === 'ring' ? drawn.ringMessages : undefined,
    survivors,
    keepalive: pick(...KEEPALIVES),
    limits: pick(undefined, tight),
    latencyMs: pick(0.1, 0.5, 0.5, 1),
    bufferBytes: pick(undefined, undefined, 64, 2048),
    activities: activities.length > 0 ? activities : ACTIVITIES,
    callsPerBurst: pick(3, 6, 12),
    steps: drawSteps(random, options),
  };
  const mayReject = (options.faults ?? FAULT_KINDS).includes('reject');
  const firewalls = basic.steps.some(({ kind }) => kind === 'reject') || (mayReject && random.chance(0.2));
  const plan = { ...basic, outageTimeouts: pick(...OUTAGE_LIMITS), firewalls: firewalls || undefined };
  validatePlan(plan);
  return plan;
}

/** Each plan turns only some kinds of fault on: with all of them at once, few runs would get deep into any. */
function drawSteps(random: Random, { faults = FAULT_KINDS, maxSteps = 14 }: PlanOptions): Step[] {
  const on = faults.filter((kind) => random.chance(CHANCES[kind] ?? 0.35));
  const kinds = (on.length > 0 ? on : faults).flatMap((kind) => Array<FaultKind>(WEIGHTS[kind]).fill(kind));
  if (kinds.length === 0) return [];
  return Array.from({ length: Math.min(2 + random.below(maxSteps), maxSteps) }, () => ({
    ...drawFault(random, random.pick(kinds)!),
    who: drawWho(random),
    ...drawMoment(random),
  }));
}

function drawFault(random: Random, kind: FaultKind): Fault {
  const timeouts = random.pick(DURATIONS)!;
  switch (kind) {
    case 'rejoin':
      return { kind, sameHost: random.chance(0.5) };
    case 'pause':
    case 'slow':
    case 'suspend':
    case 'undialable-join':
      return { kind, timeouts };
    case 'outage':
      return { kind, timeouts, alone: random.chance(0.5) };
    case 'reject':
      return { kind, timeouts, count: 1 + random.below(4), form: random.pick(REJECT_FORMS)! };
    case 'crash-run':
      return { kind, timeouts: random.pick(SPACINGS)!, count: 2 + random.below(7) };
    case 'cut':
      return { kind, timeouts, direction: random.pick(['both', 'both', 'in', 'out'] as const)! };
    case 'cut-link':
      return { kind, timeouts, direction: random.pick(['both', 'up', 'down'] as const)! };
    case 'partition':
      return { kind, timeouts, count: 2 + random.below(6) };
    case 'drift':
      return { kind, rate: random.pick([0.99, 0.999, 1.001, 1.01])! };
    default:
      return { kind };
  }
}

function drawWho(random: Random): Who {
  if (random.chance(0.4)) return random.below(16);
  return random.pick(['root', 'actor', 'actor', 'heir', 'heir', 'parent', 'child', 'newest'] as const)!;
}

function drawMoment(random: Random): Pick<Step, 'waitTimeouts' | 'cue' | 'burst' | 'frames'> {
  const frames = random.below(random.pick([3, 12, 40])!);
  const style = random.fraction();
  if (style < 0.1) return {};
  if (style < 0.4) return { burst: true, frames };
  if (style < 0.55) return { waitTimeouts: random.pick(WAITS), burst: true, frames };
  return { cue: random.pick(['dial', 'mark', 'mark', 'view'] as const), burst: random.chance(0.25), frames };
}
