import { messageOf } from '../../lib/errors.ts';
import { addFaults, emptyTally, type Tally } from '../campaign.ts';
import type { Violation } from '../check/violation.ts';
import { simulateOwnCode } from '../simulation.ts';
import { checkClusterHistory } from './check/index.ts';
import { ClusterDirector } from './director.ts';
import type { ClusterHistory } from './history.ts';
import type { ClusterPlan } from './plan.ts';

const LIMITS = { maxTimeMs: 600_000, maxEvents: 2_000_000 };

export async function runClusterPlan(
  plan: ClusterPlan,
): Promise<{ history: ClusterHistory; violations: Violation[] }> {
  const { seed, latencyMs, firewalls } = plan;
  const history: ClusterHistory = { plan, lives: [], faults: [], lines: [] };
  try {
    await simulateOwnCode({ seed, latencyMs, firewalls, ...LIMITS }, (sim) =>
      new ClusterDirector(sim, history).play(),
    );
  } catch (error) {
    return { history, violations: [{ guarantee: 'C5', rule: 'run-failed', message: messageOf(error) }] };
  }
  return { history, violations: checkClusterHistory(history) };
}

/** As `runCampaign`. */
export async function runClusterCampaign(
  plans: Iterable<ClusterPlan>,
  { maxFailures = Infinity } = {},
): Promise<Tally<ClusterPlan>> {
  const tally = emptyTally<ClusterPlan>();
  for (const plan of plans) {
    const { history, violations } = await runClusterPlan(plan);
    addFaults(
      tally,
      history.faults.map(({ kind }) => kind),
    );
    if (violations[0] && tally.failures.push({ plan, violation: violations[0] }) >= maxFailures) break;
  }
  return tally;
}
