// A user's tests in the simulator: a property over random fault plans, and scripted histories.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import type { Daemon, Death, DeathCause, Loss } from 'radixrun';
import {
  drawPlan,
  type Fault,
  type FaultKind,
  faultPlans,
  type Plan,
  type PlanOptions,
  type PlanResult,
  type SimDaemon,
  type SimDaemonOptions,
  type SimFrame,
  type SimHost,
  simulate,
  simulatePlan,
  type Simulation,
  type SimulationOptions,
  SimulationStuck,
  type Step,
} from 'radixrun/sim';

/** Written for a real daemon, and given simulated ones. */
async function countHeads(daemon: Daemon): Promise<number> {
  const { data } = await daemon.fence('count', { data: 1, onFailure: 'continue' });
  return data.size;
}

async function checkProperty(): Promise<void> {
  const faults: FaultKind[] = ['kill', 'crash', 'pause'];
  const options: PlanOptions = { size: 5, radix: 2, strategy: 'ack', survivors: 'majority', faults, maxSteps: 3 };
  let survivorsSeen = 0;
  const agree = fc.asyncProperty(faultPlans(options), async (plan) => {
    const { survivors, history }: PlanResult<number> = await simulatePlan(plan, countHeads);
    survivorsSeen += survivors.length;
    assert(new Set(survivors.map(({ value }) => value)).size <= 1, history);
  });
  await fc.assert(agree, { numRuns: 10, seed: 1 });
  assert(survivorsSeen > 0);

  const nobodyDies = fc.asyncProperty(faultPlans({ ...options, faults: ['kill'] }), async (plan) => {
    return (await simulatePlan(plan, countHeads)).survivors.length === plan.size;
  });
  const { counterexample } = await fc.check(nobodyDies, { numRuns: 20, seed: 1 });
  assert.deepEqual(counterexample?.[0].steps.map(({ kind }) => kind), ['kill']);

  const drawn = drawPlan(7, options);
  assert.deepEqual(drawn, drawPlan(7, options));
  assert(drawn.size === 5 && drawn.steps.length <= 3 && drawn.steps.every(({ kind }) => faults.includes(kind)));
}

async function checkKeptPlan(): Promise<void> {
  const kill: Fault = { kind: 'kill' };
  const steps: Step[] = [
    { kind: 'pause', who: 2, timeouts: 0.1, burst: true, frames: 2 },
    { kind: 'cut', who: 'newest', direction: 'in', timeouts: 0.1, waitTimeouts: 0.5 },
    { kind: 'cut-link', who: 'parent', direction: 'up', timeouts: 0.1, waitTimeouts: 0.5 },
    { kind: 'partition', who: 1, count: 2, timeouts: 0.1, waitTimeouts: 0.5 },
    { kind: 'slow', who: 'child', timeouts: 0.1 },
    { kind: 'drift', who: 3, rate: 1.01 },
    { ...kill, who: 'root', waitTimeouts: 1 },
    { kind: 'reset', who: 'heir', cue: 'view' },
    { kind: 'rejoin', who: 0, sameHost: true, waitTimeouts: 2 },
  ];
  const plan: Plan = {
    version: 1,
    seed: 3,
    size: 5,
    radix: 2,
    strategy: 'ring',
    ringMessages: 64,
    survivors: 'majority',
    keepalive: { timeMs: 1000, intervalMs: 500, probes: 2 },
    limits: { windowMessages: 16 },
    latencyMs: 0.5,
    bufferBytes: 65_536,
    activities: ['send', 'xcast', 'fence', 'meeting', 'get'],
    callsPerBurst: 5,
    steps,
  };
  const { survivors } = await simulatePlan(plan, async ({ incarnation }) => incarnation);
  assert.deepEqual(survivors.map(({ daemon, value }) => [daemon.rank, value]), [[0, 2], [1, 1], [2, 1], [3, 1], [4, 1]]);
  await assert.rejects(simulatePlan(plan, () => Promise.reject(new Error('my own bug'))), /my own bug/);
  await assert.rejects(simulatePlan({ ...plan, radix: 1 }, countHeads), { code: 'BAD_ARGUMENT' });
}

type Five = [SimDaemon, SimDaemon, SimDaemon, SimDaemon, SimDaemon];

async function briefFaultsThenDeaths(sim: Simulation): Promise<number[]> {
  const all = (await sim.overlay(5, { radix: 2, keepalive: 'fast' })) as Five;
  const [root, relay, other, leaf, last] = all;
  const deaths: Death[] = [];
  const losses: Loss[] = [];
  root.on('view', (view) => deaths.push(...view.deaths)).on('loss', (loss) => losses.push(loss));

  const held: SimFrame[] = [];
  const faults = [
    () => sim.pause(relay),
    () => sim.cut(relay, 'both'),
    () => sim.cutLink(root, relay, { oneWay: true }),
    () => sim.partition([relay, leaf.host]),
    () => sim.hold((frame) => frame.sender.address === root.host.address && held.push(frame) > 0),
  ];
  for (const begin of faults) {
    const undo = begin();
    let isDone = false;
    const counts = Promise.all(all.map(countHeads)).finally(() => (isDone = true));
    await sim.sleep(100);
    assert(!isDone);
    undo();
    assert.deepEqual(await counts, [5, 5, 5, 5, 5]);
  }
  assert(held.length > 0 && held.every(({ type, receiver }) => type !== '' && receiver.address !== ''));

  const undo = sim.slow(leaf, 20);
  sim.drift(other, 1.01);
  sim.resetLink(root, other);
  await Promise.all(all.map(countHeads));
  undo();

  sim.kill(relay);
  await sim.until(() => root.view.failed.includes(1));
  sim.crash(last);
  const strict = [root, other, leaf].map((daemon) => daemon.fence('strict', { members: [0, 2, 3, 4] }));
  await assert.rejects(Promise.all(strict), { code: 'FENCE_FAILED', failed: [4] });
  await sim.until(() => deaths.length === 2);
  const causes: DeathCause[] = ['gone', 'silent'];
  assert.deepEqual(deaths.map(({ cause }) => cause), causes);
  assert.deepEqual([deaths[0]!.rank, deaths[0]!.incarnation, deaths[0]!.heir], [1, 1, 3]);
  assert.deepEqual([relay.alive, root.alive, losses], [false, true, []]);

  const again = await sim.join({ contacts: [root.address], rank: 1, host: relay.host });
  assert.deepEqual([again.incarnation, again.host.address], [2, relay.host.address]);
  const beforeMs = sim.now();
  await again.sleep(1000);
  assert(sim.now() - beforeMs > 999);
  return [sim.now(), sim.random()];
}

async function checkScripts(): Promise<void> {
  const options: SimulationOptions = { seed: 1, latencyMs: 1, bufferBytes: 65_536, maxTimeMs: 600_000, maxEvents: 1e6 };
  assert.deepEqual(await simulate(options, briefFaultsThenDeaths), await simulate(options, briefFaultsThenDeaths));

  const hang = simulate({ seed: 1, maxTimeMs: 60_000 }, async (sim) => {
    const host: SimHost = sim.addHost();
    const own: SimDaemonOptions = { host, secret: 'a secret of my own choice' };
    const alone = await sim.start({ size: 2, ...own });
    assert.equal(alone.secret, own.secret);
    await alone.fence('never', { members: [0, 1] });
  });
  await assert.rejects(hang, SimulationStuck);
}

await checkProperty();
await checkKeptPlan();
await checkScripts();
console.log('ok');
