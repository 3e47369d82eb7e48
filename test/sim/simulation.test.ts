import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ackStrategy } from '../../lib/overlay/messaging/reliable/ack.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import {
  checkStrategy,
  drawPlan,
  faultPlans,
  SimulationStuck,
  simulate,
  simulatePlan,
} from '../../sim/index.ts';
import { FAULT_KINDS } from '../../sim/plan/plan.ts';
import { runPlan } from '../../sim/plan/run.ts';
import { parsePlan } from '../../sim/plan/validate.ts';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';

const node = (path, ...args) => run([process.execPath, inRepository(path), ...args]);

describe('simulate', () => {
  test.each([
    ['kill', 'gone', 0, 100],
    ['crash', 'silent', 15_000, 25_000],
    ['pause', 'silent', 15_000, 25_000],
    ['cut', 'silent', 15_000, 25_000],
  ])('after a %s the daemon is %s', (fault, cause, leastMs, mostMs) =>
    simulate({ seed: 1 }, async (sim) => {
      const [root, , victim] = await sim.overlay(3);
      sim[fault](victim);
      await sim.until(() => root.view.failed.length > 0);
      expect(root.view.deaths).toMatchObject([{ rank: 2, cause }]);
      expect(sim.now()).toBeGreaterThan(leastMs);
      expect(sim.now()).toBeLessThan(mostMs);
    }),
  );

  test("a daemon's timers wait for its pause, drift with its clock, and die with it", () =>
    simulate({ seed: 1 }, async (sim) => {
      const daemons = await sim.overlay(4);
      const startMs = sim.now();
      const woke = daemons.map(() => 'never');
      sim.drift(daemons[1], 2);
      for (const daemon of daemons)
        void daemon.sleep(100).then(() => (woke[daemon.rank] = Math.round(sim.now() - startMs)));
      const resume = sim.pause(daemons[2]);
      sim.kill(daemons[3]);
      await sim.sleep(300);
      resume();
      await sim.sleep(300);
      expect(woke).toEqual([100, 50, 300, 'never']);
    }));

  test('a wrong secret and a taken host are refused', () =>
    simulate({ seed: 1 }, async (sim) => {
      const { address, host } = await sim.start();
      await expect(
        sim.join({ contacts: [address], secret: 'another secret, just as long' }),
      ).rejects.toMatchObject({ code: 'AUTH_FAILED' });
      await expect(sim.join({ contacts: [address], host })).rejects.toMatchObject({ code: 'LISTEN_FAILED' });
    }));

  test('a hang ends the run with a reason', async () => {
    await expect(simulate({ seed: 1 }, () => new Promise(() => {}))).rejects.toThrow(/real timer or I\/O/);
    const lonely = simulate({ seed: 1, maxTimeMs: 60_000 }, async (sim) =>
      (await sim.overlay(2))[0].fence('alone'),
    );
    await expect(lonely).rejects.toThrow(SimulationStuck);
  });

  test.each([
    [{}, /seed is missing/],
    [{ seed: 1.5 }, /seed must be a whole number/],
    [{ seed: 1, latencyMs: 0 }, /latencyMs must be/],
    [{ seed: 1, maxTimeMs: Number.NaN }, /maxTimeMs must be/],
    [{ seed: 1, latency: 3 }, /latency/],
  ])('refuses the options %o', (options, message) =>
    expect(simulate(options, async () => {})).rejects.toThrow(message),
  );
});

describe('plans', () => {
  test('the seeds draw every kind of fault, and each plan survives JSON', () => {
    const plans = Array.from({ length: 200 }, (_, seed) => drawPlan(seed));
    expect(new Set(plans.flatMap(({ steps }) => steps.map(({ kind }) => kind)))).toEqual(
      new Set(FAULT_KINDS),
    );
    for (const plan of plans) expect(parsePlan(JSON.stringify(plan))).toEqual(plan);
  });

  test('a spoilt plan is refused or still runs', () =>
    fc.assert(
      fc.asyncProperty(
        faultPlans({ size: 3, maxSteps: 2 }),
        fc.nat(),
        fc.jsonValue({ maxDepth: 1 }),
        async (plan, at, junk) => {
          const holders = [plan, plan.steps[0], plan.keepalive].map((holder) => ({ ...holder }));
          const fields = holders.flatMap((holder) => Object.keys(holder).map((key) => [holder, key]));
          const spoilt = Object.assign(holders[0], { steps: [holders[1]], keepalive: holders[2] });
          const [holder, key] = fields[at % fields.length];
          holder[key] = junk;
          const outcome = await (async () => runPlan(parsePlan(JSON.stringify(spoilt))))().catch(
            (error) => error,
          );
          expect(outcome.code ?? outcome.history.observations.at(-1).phase).toMatch(/^(BAD_ARGUMENT|ended)$/);
        },
      ),
      { seed: 1, numRuns: 150 },
    ));

  test('a failing plan shrinks to the steps that matter', async () => {
    const twoDie = fc.asyncProperty(
      faultPlans({ faults: ['kill', 'slow', 'reset'], survivors: 'majority' }),
      async (plan) => {
        const { survivors } = await simulatePlan(plan, async () => {});
        return survivors.length > plan.size - 2;
      },
    );
    const { counterexample } = await fc.check(twoDie, { seed: 1 });
    expect(counterexample[0]).toMatchObject({ size: 3, steps: [{ kind: 'kill' }, { kind: 'kill' }] });
    expect(parsePlan(fc.stringify(counterexample[0]))).toEqual(counterexample[0]);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('out of cheese')), /application-fails.*out of cheese/],
    ['hangs', () => new Promise(() => {}), /^application-hangs/m],
  ])('an application that %s at a survivor fails with the history', async (_, application, message) => {
    const plan = drawPlan(1, { size: 3, faults: ['kill'], maxSteps: 1, survivors: 'majority' });
    await expect(simulatePlan(plan, application)).rejects.toThrow(message);
    await expect(simulatePlan(plan, application)).rejects.toThrow(/kill \d/);
  });
});

describe('the conformance suite', () => {
  const ackWith = (change) => ({
    name: 'flawed',
    lossless: true,
    create: (port) => Object.assign(ackStrategy.create(port), change),
  });

  test('passes ack', () => checkStrategy('ack', { histories: 20, acknowledged: true, retainsNothing: true }));
  test('passes a small ring', () => checkStrategy(ringStrategy({ maxMessages: 2 }), { histories: 20 }));

  test.each([
    ['never settles', ackWith({ signalled() {} }), {}, /send-hangs/],
    ['cannot replay', ackWith({ replay: () => [] }), {}, /a lossless strategy replays every packet/],
    ['resolves early', 'ring', { acknowledged: true }, /ack-untrue/],
    ['retains', 'ring', { retainsNothing: true }, /retained/],
  ])('fails a strategy that %s', (_, strategy, options, message) =>
    expect(checkStrategy(strategy, options)).rejects.toThrow(message),
  );
});

describe('examples and tools', () => {
  test('the third strategy conforms', async () => {
    expect(await node('examples/receipts.js')).toMatchObject({ status: 0, stdout: 'receipts conforms\n' });
  });

  test("a user's own bug is found and shrunk to one kill, and its cure passes", async () => {
    const { status, stdout } = await node('examples/tickets.js');
    expect(status).toBe(0);
    expect(stdout).toMatch(/hasty: failed .* was given twice\nseed \d+: [23] daemons.* 1 step\n/);
    expect(stdout).toMatch(/careful: passed \d+ histories/);
  });

  test('losing a tenth, an xcast and a fence each take under 1.5 n log n frames', async () => {
    const { status, stdout } = await node('dist/bench/scale.js', 'kill', '100', '1000');
    const perNLogN = (size, phase) =>
      Number(new RegExp(`\\| ${size} \\| ${phase} \\| \\d+ \\| ([\\d.]+)`).exec(stdout)[1]);
    expect(status).toBe(0);
    for (const phase of ['repair', 'xcast', 'fence'])
      for (const size of [100, 1000]) expect(perNLogN(size, phase)).toBeLessThan(1.5);
  });
});
