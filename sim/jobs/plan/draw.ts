import { drawPlan, type PlanOptions } from '../../plan/draw.ts';
import { FAULT_KINDS, type FaultKind, type Plan, type Step } from '../../plan/plan.ts';
import { Random } from '../../world/random.ts';
import type { JobAction, JobPlan, JobSketch } from './plan.ts';

/** The faults that only plans without jobs draw. */
const OVERLAY_ONLY: readonly FaultKind[] = ['stall', 'suspend', 'undialable-join'];

/** `leave` is a preemption. */
export const JOB_FAULTS: readonly FaultKind[] = FAULT_KINDS.filter((kind) => !OVERLAY_ONLY.includes(kind));

/** How often each action is drawn. One that has no weight does not happen there. */
const WEIGHTS: Record<JobPlan['on'], Partial<Record<JobAction['kind'], number>>> = {
  launch: { suspend: 4, 'kill-rank': 3, freeze: 2, interrupt: 1, 'await-start': 4, 'await-end': 4 },
  dvm: {
    submit: 10,
    wait: 3,
    kill: 3,
    attach: 2,
    interrupt: 1,
    discard: 1,
    'kill-client': 1,
    'reset-client': 2,
    suspend: 3,
    'cut-client': 1,
    'kill-rank': 2,
    poison: 1,
    'await-start': 3,
    'await-end': 5,
  },
};

/** Some outlast a lease, which is nearly three timeouts on a DVM. */
const ATTEMPT_TIMEOUTS = [0.002, 0.01, 0.1, 0.5, 1, 2, 4, 6];
const LASTING_TIMEOUTS = [0.01, 0.3, 1.1, 2, 3.5, 5];

/** The history of jobs that a seed stands for. Its faults are drawn as for any plan. */
export function drawJobPlan(seed: number, options: PlanOptions = {}): Plan {
  const random = new Random(seed ^ 0x5bd1e995);
  const drawn = {
    survivors: random.chance(0.35) ? 'root' : 'majority',
    size: random.pick([3, 3, 4, 4, 5, 5, 7])!,
  } as const;
  const { survivors = drawn.survivors, size = drawn.size, faults = JOB_FAULTS, maxSteps = 6 } = options;
  const on = survivors === 'root' ? 'launch' : 'dvm';
  const plan = drawPlan(seed, { ...options, survivors, size, faults: weighted(random, faults), maxSteps });
  const kinds = Object.entries(WEIGHTS[on]).flatMap(([kind, weight]) =>
    Array(kind === 'submit' || random.chance(0.6) ? weight : 0).fill(kind),
  );
  const drawActions = (count: number): JobAction[] =>
    Array.from({ length: kinds.length > 0 ? count : 0 }, () => drawAction(random, random.pick(kinds)));
  const withActions = (step: Step): Step => ({
    ...step,
    burst: undefined,
    actions: drawActions(random.below(3)),
  });
  const first = Array.from({ length: on === 'dvm' ? 1 + random.below(3) : 1 }, () =>
    drawAction(random, 'submit'),
  );
  const steps = plan.steps.map(withActions);
  // These have a generator of their own, so that a seed's other choices do not depend on them.
  const extras = new Random(seed ^ 0x2545f491);
  const sole =
    on === 'dvm' && extras.chance(0.1) ? extras.pick(['own-disk', 'shared-disk'] as const) : undefined;
  const forLongJobs = (actions: readonly JobAction[] = []): JobAction[] =>
    actions.map((action) =>
      action.kind === 'submit' ? { ...action, sketch: withExtras(extras, action.sketch) } : action,
    );
  return {
    ...plan,
    limits: undefined,
    outageTimeouts: undefined,
    activities: [],
    callsPerBurst: 0,
    jobs: { on, sole, first: forLongJobs(first) },
    steps: steps.map((step) => ({ ...step, actions: forLongJobs(step.actions) })),
  };
}

/** Jobs go wrong mostly where a daemon is silent and then comes back, so many plans have no kills to crowd that out. */
function weighted(random: Random, faults: readonly FaultKind[]): readonly FaultKind[] {
  const others = faults.filter((kind) => kind !== 'kill' && kind !== 'rejoin');
  return random.chance(0.5) && others.length > 0 ? others : faults;
}

function drawAction(random: Random, kind: JobAction['kind']): JobAction {
  const job = random.below(12);
  const beside = random.pick([undefined, undefined, 0, 0, random.below(8)]);
  const timeouts = random.pick(LASTING_TIMEOUTS)!;
  switch (kind) {
    case 'submit':
      return { kind, sketch: drawSketch(random), beside };
    case 'wait':
    case 'kill':
    case 'attach':
    case 'status':
      return { kind, job, beside };
    case 'suspend':
    case 'cut-client':
      return { kind, job, timeouts };
    case 'freeze':
      return { kind, timeouts };
    case 'await-start':
    case 'await-end':
      return { kind };
    default:
      return { kind, job };
  }
}

function drawSketch(random: Random): JobSketch {
  const pick = <T>(...choices: T[]): T => random.pick(choices)!;
  const maybe = (probability: number): true | undefined => random.chance(probability) || undefined;
  const work = pick<JobSketch['work']>('ranks', 'ranks', 'mpi', 'tasks');
  const onFailure = pick<JobSketch['onFailure']>(
    'abort',
    'continue',
    ...Array(4).fill(work === 'tasks' ? 'restart' : 'restart-all'),
    ...Array(work === 'ranks' ? 4 : 0).fill('restart'),
  );
  const timeouts = pick(...ATTEMPT_TIMEOUTS);
  const detached = maybe(0.3);
  const sketch: JobSketch = {
    work,
    // Only many short tasks make a host ask for a reserve.
    size: work === 'tasks' && timeouts <= 0.01 ? pick(8, 30, 60) : pick(1, 2, 2, 3, 4, 6),
    timeouts,
    onFailure,
    success: work === 'tasks' ? 'all' : pick<JobSketch['success']>('all', 'all', 'all', 'all', 'any', 0),
    layout: pick<JobSketch['layout']>('slot', 'node', 'ppr'),
    bound: maybe(0.3),
    flaky: maybe(0.2),
    stubborn: maybe(0.25),
    reads: work === 'tasks' || detached ? undefined : maybe(0.35),
    slowReader: maybe(0.2),
    shrinks: onFailure === 'restart-all' ? maybe(0.4) : undefined,
    detached,
  };
  return work === 'mpi' && sketch.layout !== 'slot' ? { ...sketch, spawns: true } : sketch;
}

function withExtras(random: Random, sketch: JobSketch): JobSketch {
  const maybe = (probability: number): true | undefined => random.chance(probability) || undefined;
  const watched = maybe(0.3);
  return {
    ...sketch,
    regrows: sketch.shrinks && maybe(0.7),
    watched,
    beats: watched && maybe(0.5),
    hangs: watched && maybe(0.4),
    usesGpus: maybe(0.2),
    writesFiles: sketch.detached && maybe(0.5),
  };
}
