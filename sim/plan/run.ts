import type { OverlayOptions } from '../../lib/overlay/options.ts';
import { checkHistory, type Violation } from '../check/index.ts';
import type { History, Terms } from '../history/observation.ts';
import { explain } from '../history/witness.ts';
import { Workload } from '../history/workload.ts';
import { simulate, type Simulation } from '../simulation.ts';
import { Director } from './director.ts';
import type { Plan } from './plan.ts';
import { overlayOptionsOf, termsOf, workloadOptionsOf } from './settings.ts';
import { type MakeApplication, SimulatedStage } from './simulated-stage.ts';

export interface Verdict {
  readonly history: History;
  readonly violations: readonly Violation[];
}

export interface RunOptions {
  /** Called before anything happens, to attach taps. */
  readonly prepare?: ((sim: Simulation, director: Director) => void) | undefined;
  /** Takes the place of the plan's steps. */
  readonly direct?: (director: Director, sim: Simulation) => Promise<void>;
  readonly overlay?: OverlayOptions;
  readonly terms?: Partial<Terms>;
  readonly application?: MakeApplication;
}

/** Far above what a history needs, and low enough that a livelock is reported within seconds. */
const EVENTS_PER_DAEMON_AND_STEP = 20_000;

/** Simulates one plan and judges it. */
export async function runPlan(plan: Plan, options: RunOptions = {}): Promise<Verdict> {
  const workload = workloadOptionsOf(plan);
  const application: MakeApplication =
    options.application ??
    ((daemon, witness) => new Workload(daemon, witness, workload, (ms) => daemon.sleep(ms)));
  const overlay = { ...overlayOptionsOf(plan), ...options.overlay };
  const terms = { ...termsOf(plan), ...options.terms };
  const { seed, latencyMs, bufferBytes } = plan;
  const maxEvents = EVENTS_PER_DAEMON_AND_STEP * (plan.size + 4) * Math.max(plan.steps.length / 4, 1);
  let director: Director | undefined;
  try {
    await simulate({ seed, latencyMs, bufferBytes, maxEvents, maxTimeMs: Infinity }, (sim) => {
      director = new Director(plan, new SimulatedStage(sim, overlay, application));
      options.prepare?.(sim, director);
      return options.direct?.(director, sim) ?? director.play();
    });
  } catch (error) {
    if (!director) throw error;
    director.note({ type: 'breakdown', message: explain(error) });
  }
  const history = { terms, observations: director!.observations };
  return { history, violations: checkHistory(history) };
}
