// Task lists whose tasks are so short that hosts hold some in reserve.

import { expect, test } from 'vitest';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { TOPICS } from '../../lib/jobs/overlay.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import type { Script } from '../../sim/jobs/world/machine.ts';
import { Random } from '../../sim/world/random.ts';
import { type SimulatedCluster, withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const SLOTS = 2;

const listOf = (count: number, daemons: number[], policy: Partial<Policy> = {}) =>
  specOn(
    daemons,
    SLOTS,
    { onFailure: 'restart', ...policy },
    { work: { kind: 'tasks', commands: Array(count).fill('task') } },
  );

/** Fails if its slot's number is out of range, or another task on its host has it. */
const brief: Script = async (task, machine) => {
  const { rank, localRank } = task.launch;
  const holders = machine.ranks.filter(({ alive, launch }) => alive && launch.localRank === localRank);
  await task.sleep(5);
  if (rank % 10 === 0) await task.print(`${rank}\n`);
  return holders.length === 1 && localRank < SLOTS ? 0 : 99;
};

const reserveOf = ({ nodes }: SimulatedCluster, daemon: number) =>
  nodes[daemon]!.service.state?.jobs[0]?.hosts.find((host) => host.daemon === daemon)?.reserve ?? [];

test('each runs once, and one entry of the log serves many', () =>
  withCluster({ hosts: 2, script: brief }, async (cluster) => {
    const entries: unknown[] = [];
    cluster.nodes[0]!.daemon.subscribe(TOPICS.log, (entry) => void entries.push(entry));
    const { job, transcript } = cluster.submit(listOf(1000, [1, 2]));
    expect(await job.result).toMatchObject({ status: 0, succeeded: 1000, attempts: 1 });
    expect([cluster.ranks.length, transcript.all('rank-start').length]).toEqual([1000, 1000]);
    expect([transcript.stdout.size, transcript.stdout.get('990.1')]).toEqual([100, '990\n']);
    expect(entries.length).toBeLessThan(200);
  }));

test('none is stuck behind tasks that do not end', async () => {
  let release = false;
  let held = 0;
  const script: Script = async (task, machine) => {
    const holds = task.job.host === 'h1' && task.launch.rank > 100 && held++ < SLOTS;
    if (holds) await task.until(() => release);
    return brief(task, machine);
  };
  await withCluster({ hosts: 2, script }, async (cluster, sim) => {
    const { job, transcript } = cluster.submit(listOf(400, [1, 2]));
    await sim.until(() => held >= SLOTS);
    expect(reserveOf(cluster, 1).length).toBeGreaterThan(2 * SLOTS);
    await sim.until(() => transcript.all('rank-exit').length === 400 - SLOTS);
    release = true;
    expect(await job.result).toMatchObject({ status: 0, attempts: 1 });
  });
});

test.each<[string, Partial<Policy>, number]>([
  ['tasks are long', {}, JOB_LIMITS.reserveMs],
  ['no task may run twice', { maxRestarts: 0 }, 0],
  ['a failure ends the job', { onFailure: 'abort' }, 0],
  ['tasks are placed by memory', { memoryBytes: 1 }, 0],
])('there is no reserve if %s', (_, policy, sleepMs) =>
  withCluster({ hosts: 1, script: (task) => task.sleep(sleepMs).then(() => 0) }, async (cluster) => {
    let most = 0;
    cluster.nodes[1]!.service.observe(() => (most = Math.max(most, reserveOf(cluster, 1).length)));
    expect((await cluster.submit(listOf(60, [1], policy)).job.result).status).toBe(0);
    expect(most).toBe(0);
  }),
);

test('a lost reserve runs elsewhere, and uses up no restarts', () =>
  withCluster({ hosts: 2, script: brief }, async (cluster, sim) => {
    const { job } = cluster.submit(listOf(400, [1, 2]));
    await sim.until(() => reserveOf(cluster, 1).length > 10);
    cluster.nodes[1]!.machine.crash();
    const { status, restartsUsed } = await job.result;
    expect(status).toBe(0);
    expect(restartsUsed).toBeLessThanOrEqual(SLOTS);
  }));

test('a suspended or cancelled list starts nothing from its reserves', () =>
  withCluster({ hosts: 2, script: brief }, async (cluster, sim) => {
    const { job } = cluster.submit(listOf(2000, [1, 2]));
    await sim.until(() => reserveOf(cluster, 1).length > 10);
    await job.suspend();
    const begun = cluster.ranks.length;
    await sim.sleep(2000);
    expect(cluster.ranks.length).toBe(begun);

    job.resume();
    await sim.until(() => reserveOf(cluster, 1).length > 10);
    const before = cluster.ranks.length;
    job.cancel({ status: 130, signal: 'SIGTERM' });
    expect((await job.result).status).toBe(130);
    expect(cluster.ranks.length).toBeLessThanOrEqual(before + 2 * SLOTS);
  }));

const FAULTS: Record<string, (cluster: SimulatedCluster) => unknown> = {
  'a killed daemon': ({ nodes }) => nodes[1]!.machine.crash(),
  'a killed root': ({ nodes }) => nodes[0]!.machine.crash(),
  'a cut': ({ nodes, sim }) => sim.cut(nodes[1]!.daemon),
  'a pause past the lease': async ({ nodes, sim }) => {
    const resume = sim.pause(nodes[1]!.daemon);
    await sim.until(() => nodes[2]!.machine.ranks.some(({ launch }) => launch.attempt > 1));
    resume();
  },
  preemption: (cluster) => cluster.preempt(1),
};

test.each(Object.keys(FAULTS))('after %s each task is told done once, with its output', async (fault) => {
  for (const seed of [1, 2, 3, 4]) {
    const random = new Random(seed);
    const strategy = seed % 2 ? 'ack' : ringStrategy({ maxMessages: 1 });
    const script: Script = async (task, machine) =>
      task.launch.rank % 97 === 0 && task.launch.attempt === 1 ? 1 : brief(task, machine);
    await withCluster({ hosts: 3, seed, strategy, survivors: 'majority', script }, async (cluster, sim) => {
      const { job, transcript } = cluster.submit(listOf(300, [1, 2], { retries: 1 }), { from: 3 });
      await sim.until(() => reserveOf(cluster, 1).length > 4);
      await sim.sleep(random.below(30));
      void FAULTS[fault]!(cluster);
      expect(await job.result).toMatchObject({ status: 0, succeeded: 300 });
      const done = transcript
        .all('rank-exit')
        .filter(({ kind, status }) => kind === 'exited' && status === 0);
      expect(done.map(({ rank }) => rank).sort((a, b) => a - b)).toEqual([...Array(300).keys()]);
      for (const { rank, attempt } of done.filter((exit) => exit.rank % 10 === 0))
        expect(transcript.stdout.get(`${rank}.${attempt}`)).toBe(`${rank}\n`);
      expect(transcript.all('rank-exit').filter(({ status }) => status === 99)).toEqual([]);
    });
  }
});
