// What `radixctl sim` uses of the simulator.
export { drawJobPlan } from './jobs/plan/draw.ts';
export { renderPage } from './page/page.ts';
export { drawPlan } from './plan/draw.ts';
export { parsePlan } from './plan/validate.ts';
export { describeTrace, replayCommand, shrinkFailure } from './trace/report.ts';
export { tracePlan } from './trace/trace.ts';
