import { OverlayError } from '../../lib/errors.ts';
import * as v from '../../lib/valibot.ts';
import { checked, optionsObject } from '../../lib/validation.ts';
import type { SimDaemon } from '../daemon.ts';
import { recordMessages } from '../history/user-messages.ts';
import { describeHistory, describeTrace } from '../trace/report.ts';
import { tracePlan } from '../trace/trace.ts';
import type { Plan } from './plan.ts';
import type { PlanLimits } from './run.ts';
import type { MakeApplication } from './simulated-testbed.ts';
import { validatePlan } from './validate.ts';

export interface PlanResult<T> {
  /** The daemons that are still in the overlay, by rank, and what the application returned at each. */
  readonly survivors: ReadonlyArray<{ readonly daemon: SimDaemon; readonly value: T }>;
  /** The faults, the views and the application's last messages, a line each, for the message of a failed assertion. */
  readonly history: string;
}

/** `simulate` checks their values. */
const planLimits = optionsObject({ maxTimeMs: v.optional(v.unknown()), maxEvents: v.optional(v.unknown()) });

/** The checker's other rules are about the built-in workload. */
const APPLICATION_RULES = ['breakdown', 'application-hangs', 'application-fails', 'warning'];

/**
 * Runs `application` in each daemon, also in those that join later, while the plan's faults strike.
 * Rejects, with the history, if it throws or never returns at a daemon that survives.
 */
export async function simulatePlan<T>(
  plan: Plan,
  application: (daemon: SimDaemon) => Promise<T>,
  limits: PlanLimits = {},
): Promise<PlanResult<T>> {
  validatePlan(plan);
  checked('the limits', planLimits, limits);
  if (plan.jobs) throw new OverlayError('BAD_ARGUMENT', 'a plan of jobs has no place for an application');
  const finished = new Map<SimDaemon, T>();
  const closed = new Set<SimDaemon>();
  const makeApplication: MakeApplication = (daemon, recorder) => ({
    execute(instruction) {
      if (instruction !== 'begin') return;
      recordMessages(daemon, recorder);
      void daemon.closed.then(() => closed.add(daemon));
      void recorder.call(
        { op: 'application' },
        async () => void finished.set(daemon, await application(daemon)),
      );
    },
  });
  const trace = await tracePlan(plan, { application: makeApplication, internals: false, limits });
  const violations = trace.violations.filter(({ rule }) => APPLICATION_RULES.includes(rule));
  if (violations.length > 0) throw new Error(describeTrace({ ...trace, violations }));
  const survivors = [...finished]
    .filter(([daemon]) => daemon.alive && !closed.has(daemon))
    .map(([daemon, value]) => ({ daemon, value }))
    .sort((a, b) => a.daemon.rank - b.daemon.rank);
  return { survivors, history: describeHistory(trace) };
}
