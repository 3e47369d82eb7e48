/** The simulator, for `radixctl sim`. No other file of the launcher may import it. */
import type * as Simulator from '../../sim/replay.ts';

export type { PlanOptions } from '../../sim/plan/draw.ts';

/** The simulator takes longer to load than most commands take to run, so it is loaded only when needed. */
export function loadSimulator(): Promise<typeof Simulator> {
  return import('../../sim/replay.ts');
}
