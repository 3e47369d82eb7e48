// Code that knows nothing of the simulator runs on its clock, or fails the run.
import { execFile } from 'node:child_process';
import { readFile, readFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { setInterval as every, scheduler, setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { drawPlan, SimulationStuck, simulate, simulatePlan } from 'radixrun/sim';
import { expect, test } from 'vitest';

const HOUR_MS = 3_600_000;
const storedSetTimeout = setTimeout;

test('timers of every kind fire on virtual time, and can be cleared', async () => {
  const fired = await simulate({ seed: 1, maxTimeMs: 9 * HOUR_MS }, async (sim) => {
    const log: string[] = [];
    const note = (what: string) => log.push(`${what} ${sim.now() / HOUR_MS}`);
    setImmediate(note, 'immediate');
    setTimeout(note, HOUR_MS, 'timeout');
    clearTimeout(setTimeout(note, 1, 'cleared'));
    clearTimeout(Number(setTimeout(note, 1, 'cleared by number').unref()));
    clearImmediate(setImmediate(note, 'cleared immediate'));
    const interval = setInterval(note, 0.75 * HOUR_MS, 'interval');
    const signal = AbortSignal.timeout(2 * HOUR_MS);
    await sleep(5 * HOUR_MS, null, { signal }).catch(({ name, cause }) => note(`${name} ${cause.name}`));
    clearInterval(interval);
    await scheduler.wait(HOUR_MS);
    note(await promisify(setTimeout)(HOUR_MS, 'promisified'));
    for await (const tick of every(HOUR_MS, 'tick')) if (note(tick) > 7) break;
    return log;
  });
  expect(fired).toEqual([
    'immediate 0',
    'interval 0.75',
    'timeout 1',
    'interval 1.5',
    'AbortError TimeoutError 2',
    'promisified 4',
    'tick 5',
    'tick 6',
  ]);
});

test('the clocks and the random numbers follow from the seed, also in simulations that run at once', async () => {
  const observe = (seed: number) =>
    simulate({ seed }, async () => {
      const startMs = performance.now();
      await sleep(60_000);
      return [
        new Date().toISOString(),
        Date.now() - Date.UTC(2030, 0),
        performance.now() - startMs,
        Math.random(),
      ];
    });
  const [first, again, other] = await Promise.all([1, 1, 2].map(observe));
  expect(first).toEqual(['2030-01-01T00:01:00.000Z', 60_000, 60_000, again[3]]);
  expect(other[3]).not.toBe(first[3]);
});

test('code outside keeps the real ones while a simulation runs, and all are put back after it', async () => {
  const real = [setTimeout, Date, Date.now, Math.random, sleep];
  let isOver = false;
  const running = simulate({ seed: 1, maxTimeMs: Infinity, maxEvents: Infinity }, (sim) =>
    sim.until(() => isOver),
  );
  expect(Math.abs(new Date().getTime() - (performance.timeOrigin + performance.now()))).toBeLessThan(HOUR_MS);
  expect(setTimeout(() => (isOver = true)).constructor.name).toBe('Timeout');
  await running;
  expect([setTimeout, Date, Date.now, Math.random, sleep]).toEqual(real);
});

test("a daemon's timers wait out its pause and die with it, and the scenario's do not", () =>
  simulate({ seed: 1 }, async (sim) => {
    const [root, paused, killed] = await sim.overlay(3);
    const fired: string[] = [];
    paused.subscribe('go', async () => {
      await sleep(500);
      setTimeout(() => fired.push('paused'), 500);
    });
    killed.run(() => setTimeout(() => fired.push('killed'), 1000));
    await root.send(1, 'go', null);
    await killed.xcast('any', null);
    setTimeout(() => fired.push('scenario'), 2000);
    await sleep(700);
    const resume = sim.pause(paused);
    sim.kill(killed);
    await sleep(3000);
    resume();
    await sleep(3000);
    expect(fired).toEqual(['scenario', 'paused']);
  }));

test.for([
  ['used a file', () => readFile('/dev/null', () => {})],
  ['used a file', () => void stat('/')],
  ['started a process', () => execFile('true')],
  ['set a real timer', () => storedSetTimeout(() => {})],
] as const)('a run fails if its code has %s, even as the last thing that it does', async ([what, escape]) => {
  const run = simulate({ seed: 1 }, async () => void escape());
  await expect(run).rejects.toThrow(SimulationStuck);
  await expect(run).rejects.toThrow(what);
});

test('blocking calls and a logger that does real work are fine', async () => {
  let lines = 0;
  const log = () => storedSetTimeout(() => {}, lines++);
  await simulate({ seed: 1 }, async (sim) => {
    readFileSync('/dev/null');
    const root = await sim.start({ logger: { debug: log, info: log, warn: log, error: log } });
    await sim.join({ contacts: [root.address] });
  });
  expect(lines).toBeGreaterThan(0);
});

const PLAN = { ...drawPlan(1, { size: 3 }), steps: [] };

test("a plan's application has virtual timers, and the history shows its messages", async () => {
  const { survivors, history } = await simulatePlan(PLAN, async (daemon) => {
    daemon.subscribe('greeting', () => {});
    await sleep(1000);
    if (daemon.rank === 1) await daemon.send(2, 'greeting', { text: 'hello' });
    return new Date().getUTCFullYear();
  });
  expect(survivors.map(({ value }) => value)).toEqual([2030, 2030, 2030]);
  expect(history).toMatch(
    / 1 +sends to 2 topic:greeting payload:{text:hello}\n.* 2 +gets from 1 topic:greeting/,
  );
});

test('a plan fails if a timer of its application throws, or if it passes a limit', async () => {
  const throwing = async () => void setTimeout(() => expect.unreachable('the lease expired'), 100);
  await expect(simulatePlan(PLAN, throwing)).rejects.toThrow('the lease expired');
  await expect(simulatePlan(PLAN, async () => {}, { maxEvents: 100 })).rejects.toThrow('maxEvents (100)');
  await expect(simulatePlan(PLAN, async () => {}, { maxTimeMs: 50 })).rejects.toThrow('maxTimeMs (50)');
  await expect(simulatePlan(PLAN, async () => {}, { maxEvent: 1 })).rejects.toMatchObject({
    code: 'BAD_ARGUMENT',
  });
});
