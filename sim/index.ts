export { type ConformanceOptions, checkStrategy } from './conformance.ts';
export type { SimDaemon, SimHost } from './daemon.ts';
export { type PlanResult, simulatePlan } from './plan/application.ts';
export { faultPlans } from './plan/arbitrary.ts';
export { drawPlan, type PlanOptions } from './plan/draw.ts';
export type { Fault, FaultKind, Plan, Step } from './plan/plan.ts';
export type { PlanLimits } from './plan/run.ts';
export {
  type SimDaemonOptions,
  type SimFrame,
  type Simulation,
  type SimulationOptions,
  simulate,
} from './simulation.ts';
export { SimulationStuck } from './world/clock.ts';
