// Real daemons send, xcast and fence without pause while random ones, the root too, are killed and rejoin.
// Usage, after `npm run build`: node dist/scripts/accept/kills.js ack|ring [KILLS] [DAEMONS] [SEED]
import { setTimeout as sleep } from 'node:timers/promises';
import { KEEPALIVE_PROFILES } from '../../lib/overlay/link/keepalive.ts';
import { checked, oneOf } from '../../lib/validation.ts';
import { describeViolation } from '../../sim/check/index.ts';
import type { Observation } from '../../sim/history/observation.ts';
import { drawPlan } from '../../sim/plan/draw.ts';
import type { Plan, Who } from '../../sim/plan/plan.ts';
import type { PlanRunner } from '../../sim/plan/runner.ts';
import { Random } from '../../sim/world/random.ts';
import { runOnProcesses } from '../chaos/real-testbed.ts';

const [word = 'ack', ...numbers] = process.argv.slice(2);
const strategy = checked('the strategy', oneOf('ack', 'ring'), word);
const [kills = 200, size = 16, seed = 1] = numbers.map(Number);

const plan: Plan = {
  ...drawPlan(seed, { size, strategy, radix: 2, survivors: 'majority', maxSteps: 0 }),
  ringMessages: strategy === 'ring' ? 65_536 : undefined,
  // The daemons keep all cores busy, and none may be starved for as long as the timeout.
  keepalive: size > 8 ? KEEPALIVE_PROFILES.default : { timeMs: 4000, intervalMs: 2000, probes: 3 },
  limits: undefined,
  activities: ['send', 'xcast', 'fence'],
};

/** Up to three kills come close together, so that the later ones strike a repair. */
async function script(runner: PlanRunner): Promise<void> {
  const random = new Random(seed);
  const killed = (): number => runner.daemons.all.filter(({ state }) => state === 'killed').length;
  await runner.startOverlay();
  while (killed() < kills && runner.daemons.up.length > 1) {
    for (let left = Math.min(1 + random.below(3), kills - killed()); left > 0; left--) {
      const who = random.pick<Who>([
        'root',
        'heir',
        random.below(size),
        random.below(size),
        random.below(size),
      ])!;
      await runner.runStep({ kind: 'kill', who, frames: random.below(60) });
    }
    await runner.settle();
    for (const _ of runner.daemons.departed)
      await runner.runStep({ kind: 'rejoin', who: 0, sameHost: false });
    if (random.chance(0.7)) await runner.settle();
    await sleep(random.below(200));
  }
  await runner.finish();
}

const { history, violations, dir } = await runOnProcesses(plan, {
  ceaseless: true,
  terms: { keptForMs: Infinity },
  script,
});
const count = (matches: (seen: Observation) => boolean): number =>
  history.observations.reduce((sum, seen) => sum + Number(matches(seen)), 0);
const roots = new Map(
  history.observations.flatMap((seen) => (seen.type === 'view' ? [[seen.view.epoch, seen.view.root]] : [])),
);
const figures = {
  kills: count((seen) => seen.type === 'harm' && seen.harm.kind === 'kill'),
  'changes of root': [...roots].filter(([epoch, root]) => (roots.get(epoch - 1) ?? root) !== root).length,
  rejoins: count((seen) => seen.type === 'up' && seen.incarnation > 1),
  'sends delivered': count((seen) => seen.type === 'message' && seen.info.kind === 'send'),
  'xcasts delivered': count((seen) => seen.type === 'message' && seen.info.kind === 'xcast'),
  'fence outcomes': count((seen) => seen.type === 'settled' && seen.outcome.data !== undefined),
  survivors: count(({ type }) => type === 'stats'),
  seconds: Math.round(history.observations.at(-1)!.atMs / 1000),
};
console.log(
  `${strategy}: ${Object.entries(figures)
    .map(([name, value]) => `${value} ${name}`)
    .join(', ')}`,
);
for (const violation of violations) console.log(describeViolation(violation));
console.log(violations.length > 0 ? `The daemons' logs are in ${dir}` : 'No guarantee was broken.');
if (violations.length > 0 || figures.kills < kills) process.exitCode = 1;
