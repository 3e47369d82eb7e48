// Simulated overlays lose a tenth of their daemons at once, repair, and finish an xcast and a fence.
// Usage, after `npm run build`: node dist/bench/scale.js [kill|crash] [SIZE...]
import { checked, oneOf, wholeNumber } from '../lib/validation.ts';
import type { SimDaemon } from '../sim/daemon.ts';
import { type Simulation, simulateOwnCode } from '../sim/simulation.ts';

interface Cost {
  readonly frames: number;
  readonly bytes: number;
  /** Of all frames, those that the root sent or received. */
  readonly rootFrames: number;
  readonly ms: number;
}

const PHASES = ['repair', 'xcast', 'fence'] as const;
type Costs = Record<(typeof PHASES)[number], Cost>;

function totals(sim: Simulation, daemons: readonly SimDaemon[]): Cost {
  const all = daemons.map((daemon) => daemon.stats());
  return {
    frames: all.reduce((sum, { framesSent }) => sum + framesSent, 0),
    bytes: all.reduce((sum, { bytesSent }) => sum + bytesSent, 0),
    rootFrames: all[0]!.framesSent + all[0]!.framesReceived,
    ms: sim.now(),
  };
}

async function costOf(
  sim: Simulation,
  daemons: readonly SimDaemon[],
  work: () => Promise<unknown>,
): Promise<Cost> {
  const before = totals(sim, daemons);
  await work();
  const ms = sim.now() - before.ms;
  // The acknowledgements that trail behind belong to the cost too.
  await sim.sleep(50);
  const after = totals(sim, daemons);
  const spent = (key: keyof Cost): number => after[key] - before[key];
  return { frames: spent('frames'), bytes: spent('bytes'), rootFrames: spent('rootFrames'), ms };
}

async function measure(sim: Simulation, size: number, death: 'kill' | 'crash'): Promise<Costs> {
  const daemons = await sim.overlay(size);
  await sim.sleep(50);
  const victims = new Set<SimDaemon>();
  while (victims.size < size / 10) victims.add(daemons[1 + Math.floor(sim.random() * (size - 1))]!);
  const survivors = daemons.filter((daemon) => !victims.has(daemon));
  const root = daemons[0]!;
  let received = 0;
  for (const daemon of survivors) daemon.subscribe('news', () => received++);

  const repair = await costOf(sim, daemons, async () => {
    for (const victim of victims) sim[death](victim);
    await sim.until(() => root.view.failed.length >= victims.size);
    await sim.until(() => survivors.every((daemon) => daemon.view.epoch === root.view.epoch));
  });
  const xcast = await costOf(sim, daemons, () => survivors.at(-1)!.xcast('news', 'repaired'));
  const fence = await costOf(sim, daemons, () =>
    Promise.all(survivors.map((daemon) => daemon.fence('done'))),
  );
  if (root.view.members.length !== survivors.length || received !== survivors.length) {
    throw new Error(
      `of ${survivors.length} survivors, ${root.view.members.length} are members and ${received} got the xcast`,
    );
  }
  return { repair, xcast, fence };
}

const [death = 'kill', ...given] = process.argv.slice(2);
checked('the first argument', oneOf('kill', 'crash'), death);
const sizes = given.length > 0 ? given.map(Number) : [100, 300, 1000, 3000, 10_000];
for (const size of sizes) checked('each size', wholeNumber(10, 100_000), size);

console.log("| daemons | phase | frames | frames ÷ n log₂ n | bytes | root's share | simulated ms |");
console.log('|--:|---|--:|--:|--:|--:|--:|');
for (const size of sizes) {
  const costs = await simulateOwnCode({ seed: 1 }, (sim) => measure(sim, size, death as 'kill' | 'crash'));
  for (const phase of PHASES) {
    const { frames, bytes, rootFrames, ms } = costs[phase];
    const perNLogN = (frames / (size * Math.log2(size))).toFixed(2);
    const share = `${((100 * rootFrames) / frames).toFixed(1)}%`;
    console.log(`| ${[size, phase, frames, perNLogN, bytes, share, ms.toFixed(1)].join(' | ')} |`);
  }
}
const peakMiB = Math.round(process.resourceUsage().maxRSS / 1024);
console.log(`\nPeak memory: ${peakMiB} MiB. Real time: ${Math.round(performance.now() / 1000)} s.`);
