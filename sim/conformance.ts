import { resolveStrategy, type StrategyOption } from '../lib/overlay/options.ts';
import * as v from '../lib/valibot.ts';
import { checked, optionsObject, wholeNumber } from '../lib/validation.ts';
import { runCampaign } from './campaign.ts';
import { drawPlan } from './plan/draw.ts';
import type { Plan } from './plan/plan.ts';
import type { RunOptions } from './plan/run.ts';
import { MAX_SEED, seedSchema } from './schemas.ts';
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

/** Any value is taken for its truth. */
const flag = v.optional(v.pipe(v.unknown(), v.transform(Boolean)), false);

const conformanceOptions = optionsObject({
  histories: v.optional(wholeNumber(1, MAX_SEED + 1), 200),
  seed: v.optional(seedSchema, 1),
  acknowledged: flag,
  retainsNothing: flag,
});

/**
 * The conformance suite for reliable-send strategies. Under every kind of fault, each send must settle and
 * arrive once and in order, or be reported lost at both ends; a `lossless` strategy must lose none.
 * Rejects with the simplest history found that breaks this.
 */
export async function checkStrategy(option: StrategyOption, options: ConformanceOptions = {}): Promise<void> {
  const { histories, seed, acknowledged, retainsNothing } = checked(
    'checkStrategy',
    conformanceOptions,
    options,
  );
  // The last history needs a valid seed too.
  checked('histories', wholeNumber(1, MAX_SEED + 1 - seed), histories);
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
