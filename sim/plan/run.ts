import type { OverlayOptions } from '../../lib/overlay/options.ts';
import { checkHistory, type Violation } from '../check/index.ts';
import type { History, Terms } from '../history/observation.ts';
import { explain } from '../history/recorder.ts';
import { Workload } from '../history/workload.ts';
import { checkJobHistory } from '../jobs/check/index.ts';
import { JobDirector } from '../jobs/director.ts';
import { SimulatedJobTestbed } from '../jobs/world/testbed.ts';
import { type Simulation, type SimulationOptions, simulate, simulateOwnCode } from '../simulation.ts';
import type { Plan } from './plan.ts';
import { PlanRunner } from './runner.ts';
import { overlayOptionsOf, termsOf, workloadOptionsOf } from './settings.ts';
import { type MakeApplication, SimulatedTestbed } from './simulated-testbed.ts';

export interface Verdict {
  readonly history: History;
  readonly violations: readonly Violation[];
}

export type PlanLimits = Pick<SimulationOptions, 'maxTimeMs' | 'maxEvents'>;

export interface RunOptions {
  /** Called before anything happens, to attach taps. */
  readonly prepare?: ((sim: Simulation, runner: PlanRunner) => void) | undefined;
  /** Takes the place of the plan's steps. */
  readonly script?: (runner: PlanRunner, sim: Simulation) => Promise<void>;
  readonly overlay?: OverlayOptions;
  readonly terms?: Partial<Terms>;
  /** A user's code, in place of the built-in workload. */
  readonly application?: MakeApplication;
  readonly limits?: PlanLimits;
}

/** Far above what a history needs, and low enough that a livelock is reported within seconds. */
const EVENTS_PER_DAEMON_AND_STEP = 20_000;

/** Simulates one plan and judges it. */
export async function runPlan(plan: Plan, options: RunOptions = {}): Promise<Verdict> {
  const workload = workloadOptionsOf(plan);
  const application: MakeApplication =
    options.application ??
    ((daemon, recorder) => new Workload(daemon, recorder, workload, (ms) => daemon.sleep(ms)));
  const overlay = { ...overlayOptionsOf(plan), ...options.overlay };
  const terms = { ...termsOf(plan), ...options.terms };
  const { seed, latencyMs, bufferBytes } = plan;
  const { firewalls } = terms;
  const usualEvents = EVENTS_PER_DAEMON_AND_STEP * (plan.size + 4) * Math.max(plan.steps.length / 4, 1);
  const { maxEvents = usualEvents, maxTimeMs = Infinity } = options.limits ?? {};
  let runner: PlanRunner | undefined;
  try {
    await (options.application ? simulate : simulateOwnCode)(
      { seed, latencyMs, bufferBytes, firewalls, maxEvents, maxTimeMs },
      (sim) => {
        const jobs = plan.jobs && new SimulatedJobTestbed(sim, plan.jobs);
        const testbed = new SimulatedTestbed(sim, overlay, jobs?.serve ?? application);
        runner = new PlanRunner(plan, testbed, jobs && ((run) => new JobDirector(plan, run, testbed, jobs)));
        options.prepare?.(sim, runner);
        return options.script?.(runner, sim) ?? runner.run();
      },
    );
  } catch (error) {
    if (!runner) throw error;
    runner.record({ type: 'breakdown', message: explain(error) });
  }
  const history = { terms, observations: runner!.observations };
  return { history, violations: plan.jobs ? checkJobHistory(history) : checkHistory(history) };
}
