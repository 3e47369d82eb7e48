// Real daemons send, xcast and fence without pause while random ones, the root too, are killed and rejoin.
// Usage, after `npm run build`: node scripts/accept/kills.js ack|ring [KILLS] [DAEMONS] [SEED]
import { setTimeout as sleep } from 'node:timers/promises';
import { KEEPALIVE_PROFILES } from '../../dist/lib/overlay/link/keepalive.js';
import { describeViolation } from '../../dist/sim/check/index.js';
import { drawPlan } from '../../dist/sim/plan/draw.js';
import { Random } from '../../dist/sim/world/random.js';
import { playForReal } from '../chaos/stage.js';

const [strategy = 'ack', ...numbers] = process.argv.slice(2);
const [kills = 200, size = 16, seed = 1] = numbers.map(Number);

const plan = {
  ...drawPlan(seed, { size, strategy, radix: 2, survivors: 'majority', maxSteps: 0 }),
  ringMessages: strategy === 'ring' ? 65_536 : undefined,
  // The daemons keep all cores busy, and none may be starved for as long as the timeout.
  keepalive: size > 8 ? KEEPALIVE_PROFILES.default : { timeMs: 4000, intervalMs: 2000, probes: 3 },
  limits: undefined,
  activities: ['send', 'xcast', 'fence'],
};

/** Up to three kills come close together, so that the later ones strike a repair. */
async function direct(director) {
  const random = new Random(seed);
  const killed = () => director.cast.actors.filter(({ state }) => state === 'killed').length;
  await director.assemble();
  while (killed() < kills && director.cast.up.length > 1) {
    for (let left = Math.min(1 + random.below(3), kills - killed()); left > 0; left--) {
      const who = random.pick(['root', 'heir', random.below(size), random.below(size), random.below(size)]);
      await director.take({ kind: 'kill', who, frames: random.below(60) });
    }
    await director.settle();
    for (const _ of director.cast.departed) await director.take({ kind: 'rejoin', who: 0, sameHost: false });
    if (random.chance(0.7)) await director.settle();
    await sleep(random.below(200));
  }
  await director.conclude();
}

const { history, violations, dir } = await playForReal(plan, {
  ceaseless: true,
  terms: { keptForMs: Infinity },
  direct,
});
const count = (matches) => history.observations.reduce((sum, seen) => sum + Number(matches(seen)), 0);
const roots = new Map(history.observations.flatMap(({ view }) => (view ? [[view.epoch, view.root]] : [])));
const figures = {
  kills: count(({ harm }) => harm?.kind === 'kill'),
  'changes of root': [...roots].filter(([epoch, root]) => (roots.get(epoch - 1) ?? root) !== root).length,
  rejoins: count(({ type, incarnation }) => type === 'up' && incarnation > 1),
  'sends delivered': count(({ info }) => info?.kind === 'send'),
  'xcasts delivered': count(({ info }) => info?.kind === 'xcast'),
  'fence outcomes': count(({ outcome }) => outcome?.data !== undefined),
  survivors: count(({ type }) => type === 'stats'),
  seconds: Math.round(history.observations.at(-1).atMs / 1000),
};
console.log(
  `${strategy}: ${Object.entries(figures)
    .map(([name, value]) => `${value} ${name}`)
    .join(', ')}`,
);
for (const violation of violations) console.log(describeViolation(violation));
console.log(violations.length > 0 ? `The daemons' logs are in ${dir}` : 'No guarantee was broken.');
if (violations.length > 0 || figures.kills < kills) process.exitCode = 1;
