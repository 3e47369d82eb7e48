import fc from 'fast-check';
import { drawPlan, type PlanOptions } from './draw.ts';
import type { Plan } from './plan.ts';
import { simplerPlans } from './shrink.ts';

/** Without undefined fields, the counterexample that fast-check prints is JSON, and can be replayed. */
function valueOf(plan: Plan): fc.Value<Plan> {
  return new fc.Value(JSON.parse(JSON.stringify(plan)) as Plan, undefined);
}

class PlanArbitrary extends fc.Arbitrary<Plan> {
  readonly #options: PlanOptions;

  constructor(options: PlanOptions) {
    super();
    this.#options = options;
  }

  generate(random: fc.Random): fc.Value<Plan> {
    return valueOf(drawPlan(random.nextInt(0, 2 ** 31 - 1), this.#options));
  }

  canShrinkWithoutContext(value: unknown): value is Plan {
    return typeof value === 'object' && value !== null && 'steps' in value;
  }

  shrink(plan: Plan): fc.Stream<fc.Value<Plan>> {
    const allowed = ({ size }: Plan): boolean => size === (this.#options.size ?? size);
    return fc.stream(simplerPlans(plan)).filter(allowed).map(valueOf);
  }
}

/** A fast-check arbitrary of plans. One that fails shrinks to a few steps on a few daemons. */
export function faultPlans(options: PlanOptions = {}): fc.Arbitrary<Plan> {
  return new PlanArbitrary(options);
}
