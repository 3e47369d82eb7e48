import { checkKeys } from '../lib/arguments.ts';
import { resolveStrategy, type StrategyOption } from '../lib/overlay/options.ts';
import { runCampaign } from './campaign.ts';
import { needInteger, needSeed } from './need.ts';
import { drawPlan } from './plan/draw.ts';
import type { Plan } from './plan/plan.ts';
import type { RunOptions } from './plan/run.ts';
import { describeTrace, shrinkFailure } from './trace/report.ts';
import { tracePlan } from './trace/trace.ts';

export interface ConformanceOptions {
  /** How many histories to run (200). */
  readonly histories?: number;
  /** The seed of the first (1). */
  readonly seed?: number;
  /** Also require that a send resolves only when its destination has the message. */
  readonly acknowledged?: boolean;
  /** Also require that nothing is retained a quarter of a second after traffic has stopped. */
  readonly retainsNothing?: boolean;
}

/**
 * The conformance suite for reliable-send strategies. Under every kind of fault, each send must settle and
 * arrive once and in order, or be reported lost at both ends; a `lossless` strategy must lose none.
 * Rejects with the simplest history found that breaks this.
 */
export async function checkStrategy(option: StrategyOption, options: ConformanceOptions = {}): Promise<void> {
  checkKeys('checkStrategy', options, ['histories', 'seed', 'acknowledged', 'retainsNothing']);
  const { histories = 200, seed = 1, acknowledged = false, retainsNothing = false } = options;
  needSeed(seed);
  needInteger(histories, 'histories', 1, 2 ** 32 - seed);
  const strategy = resolveStrategy(option);
  const terms = { acknowledged, retainsNothing, keptForMs: strategy.lossless ? Infinity : 0 };
  const run: RunOptions = { overlay: { strategy }, terms };
  const [failure] = (await runCampaign(sendingPlans(seed, histories), { ...run, maxFailures: 1 })).failures;
  if (!failure) return;
  const trace = await tracePlan(await shrinkFailure(failure.plan, run), run);
  const again = `To see it again, pass { seed: ${failure.plan.seed}, histories: 1 }.`;
  throw new Error(
    `strategy '${strategy.name}' does not conform\n${describeTrace(trace).replace(', ack,', ',')}\n${again}`,
  );
}

function* sendingPlans(firstSeed: number, count: number): Generator<Plan> {
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    yield { ...drawPlan(seed, { strategy: 'ack' }), activities: ['send'], callsPerBurst: 16 };
  }
}
