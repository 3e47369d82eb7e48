// The recovery policies, on a simulated overlay.

import { describe, expect, test } from 'vitest';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import type { Script } from '../../sim/jobs/world/machine.ts';
import { counting, type SimulatedCluster, withCluster } from './simulated-cluster.ts';
import { hostOn, specOn } from './specs.ts';

const forever: Script = (rank) => rank.until(() => false).then(() => 0);
/** The first attempt never ends, and the next succeeds. */
const secondTime: Script = async (rank) => (rank.launch.attempt === 1 ? forever(rank) : 0);
const places = (cluster: SimulatedCluster, attempt: number) =>
  cluster.ranks
    .filter(({ launch }) => launch.attempt === attempt)
    .sort((a, b) => a.launch.rank - b.launch.rank)
    .map(({ launch, job }) => `${launch.rank}@${job.host}`);

describe('a lost host', () => {
  test('under restart, only its ranks start again', () =>
    withCluster({ hosts: 3, script: counting(200) }, async (cluster) => {
      const { job } = cluster.submit(specOn([1, 2], 2, { onFailure: 'restart' }), { spares: [3] });
      await cluster.running(4);
      job.crashDaemon(2);
      expect(await job.result).toMatchObject({ status: 0, restartsUsed: 1, retriesUsed: 0 });
      expect(places(cluster, 2)).toEqual(['2@h3', '3@h3']);
    }));

  test.each(['cut', 'pause', 'crash'] as const)(
    'under restart-all, all start again once a %s has outlasted the lease',
    (fault) =>
      withCluster({ hosts: 3, script: secondTime }, async (cluster, sim) => {
        const { job } = cluster.submit(specOn([1, 2], 1, { onFailure: 'restart-all' }), { spares: [3] });
        await cluster.running(2);
        if (fault === 'crash') cluster.sim.crash(cluster.nodes[1]!.daemon);
        else sim[fault](cluster.nodes[1]!.daemon);
        expect(await job.result).toMatchObject({ status: 0, attempts: 2, restartsUsed: 1 });
        expect(places(cluster, 2)).toEqual(['0@h3', '1@h2']);
        expect(cluster.ranks.at(-1)!.launch.group?.endpoint.address).toBe('h3');
      }),
  );

  test('costs no retries for the ranks that crash for want of it', async () => {
    let peerDead = false;
    const script: Script = async (rank) =>
      rank.launch.attempt > 1 ? 0 : rank.until(() => peerDead).then(() => 1);
    for (const onFailure of ['restart', 'restart-all', 'abort'] as const) {
      peerDead = false;
      await withCluster({ hosts: 4, script }, async (cluster) => {
        const { job } = cluster.submit(specOn([1, 2, 4], 1, { onFailure }), { spares: [3] });
        await cluster.running(3);
        cluster.sim.crash(cluster.nodes[4]!.daemon);
        peerDead = true;
        const expected =
          onFailure === 'abort' ? { status: 123, cause: { host: 'h4' } } : { status: 0, restartsUsed: 1 };
        expect(await job.result).toMatchObject({ ...expected, retriesUsed: 0 });
      });
    }
  });

  test.each<[Partial<Policy>, number[], object]>([
    [{}, [], { status: 123, message: expect.stringContaining('no host was found for 2 ranks') }],
    [{ minRanks: 4 }, [], { status: 0, size: 4 }],
    [{ minRanks: 5 }, [], { status: 123, message: expect.stringContaining('cannot shrink to 4') }],
    [{ maxRestarts: 0 }, [4], { status: 123, message: expect.stringContaining('no restarts are left') }],
    [{ maxHostFailures: 0 }, [4], { status: 123, message: expect.stringContaining('more than 0') }],
  ])('with %o and spares %o', (policy, spares, result) =>
    withCluster({ hosts: 4, script: secondTime }, async (cluster) => {
      const { job } = cluster.submit(specOn([1, 2, 3], 2, { onFailure: 'restart-all', ...policy }), {
        spares,
      });
      await cluster.running(6);
      job.crashDaemon(1);
      expect(await job.result).toMatchObject(result);
      if (policy.minRanks === 4) expect(places(cluster, 2)).toEqual(['0@h3', '1@h3', '2@h2', '3@h2']);
    }),
  );

  test('is used again once a new daemon has joined from it', () =>
    withCluster({ hosts: 2, script: secondTime }, async (cluster, sim) => {
      const { job, transcript } = cluster.submit(specOn([1, 2], 1, { onFailure: 'restart-all' }));
      await cluster.running(2);
      job.crashDaemon(1);
      await sim.until(() => transcript.all('hosts-wanted').length > 0);
      await cluster.join(1);
      await sim.until(() => cluster.nodes[0]!.daemon.peer(1));
      job.offerHosts([hostOn(1)]);
      expect((await job.result).status).toBe(0);
      expect(places(cluster, 2)).toEqual(['0@h1', '1@h2']);
    }));

  test('changes nothing once the rank that decides has finished', async () => {
    for (let delayMs = 0; delayMs < 8; delayMs++) {
      let go = false;
      const script: Script = (rank) =>
        rank.launch.rank === 0 ? rank.until(() => go).then(() => 0) : forever(rank);
      await withCluster({ hosts: 2, script }, async (cluster, sim) => {
        const { job } = cluster.submit(specOn([1, 2], 1, { onFailure: 'restart-all', success: 0 }));
        await cluster.running(2);
        await sim.sleep(5);
        // The exit is on its way while the loss overtakes it.
        const release = sim.slow(cluster.nodes[1]!.daemon, delayMs * 10);
        go = true;
        await sim.until(() => cluster.ranks.some(({ exit }) => exit));
        cluster.nodes[2]!.machine.crash();
        expect(await job.result).toMatchObject({ status: 0, attempts: 1 });
        release();
      });
    }
  });
});

test('a preempted rank has its grace time, and starts again elsewhere although it exits 0', async () => {
  const script: Script = async (rank) => {
    let told = false;
    rank.onTerm = () => void (told = true);
    if (rank.launch.attempt > 1) return 0;
    await rank.until(() => told);
    await rank.sleep(3000);
    await rank.print('saved\n');
    return 0;
  };
  await withCluster({ hosts: 2, script }, async (cluster, sim) => {
    const { job, transcript } = cluster.submit(specOn([1], 1, { onFailure: 'restart', hostWaitMs: 1000 }), {
      spares: [2],
    });
    await cluster.running(1);
    await sim.sleep(10);
    await cluster.preempt(1);
    expect(await job.result).toMatchObject({ status: 0, restartsUsed: 1, retriesUsed: 0 });
    expect(transcript.stdout.get('0.1')).toBe('saved\n');
    expect(transcript.all('host-lost')).toMatchObject([{ cause: 'preempted', ranks: [0] }]);
    expect(places(cluster, 2)).toEqual(['0@h2']);
  });
});

test('once its tries are used up, a job leaves its other preemptible hosts too', () =>
  withCluster({ hosts: 4, script: secondTime }, async (cluster) => {
    const hosts = [1, 2].map((daemon) => ({ ...hostOn(daemon), preemptible: true }));
    const spec = specOn([1, 2], 1, { onFailure: 'restart-all', preemptibleTries: 1 }, { hosts });
    const { job } = cluster.submit(spec, { spares: [3, 4] });
    await cluster.running(2);
    await cluster.preempt(1);
    expect((await job.result).status).toBe(0);
    expect(
      places(cluster, 2)
        .map((place) => place.slice(2))
        .sort(),
    ).toEqual(['h3', 'h4']);
  }));

describe("the program's own failure", () => {
  test.each<[number, Partial<Policy>, number]>([
    [3, {}, 1],
    [3, { retries: 2 }, 3],
    [3, { retries: 2, retryOn: [75] }, 1],
    [75, { retries: 2, retryOn: [75] }, 3],
    [127, { retries: 2 }, 1],
  ])('exit %i with %o runs %i times', async (status, policy, attempts) => {
    const script: Script = (rank) => rank.print('oops\n', 'stderr').then(() => status);
    for (const onFailure of ['restart', 'restart-all'] as const) {
      const hosts = onFailure === 'restart' ? [1] : [1, 2];
      await withCluster({ hosts: 2, script }, async (cluster) => {
        const result = await cluster.submit(specOn(hosts, 1, { onFailure, ...policy })).job.result;
        expect(result).toMatchObject({ status, attempts, retriesUsed: attempts - 1, restartsUsed: 0 });
        expect(result.cause?.exit.stderr).toBe('oops');
      });
    }
  });

  test('is retried after a pause that doubles', () =>
    withCluster({ hosts: 1, script: async () => 1 }, async (cluster) => {
      await cluster.submit(specOn([1], 1, { onFailure: 'restart', retries: 3, backoffMs: 1000 })).job.result;
      expect(cluster.ranks.map(({ startedMs }) => Math.round(startedMs / 1000))).toEqual([0, 1, 3, 7]);
    }));

  test("past a rank's time limit is retried, and past the job's is not", () =>
    withCluster({ hosts: 1, script: forever }, async (cluster) => {
      const run = (policy: Partial<Policy>) =>
        cluster.submit(specOn([1], 1, { onFailure: 'restart', retries: 1, ...policy })).job.result;
      expect(await run({ rankTimeoutMs: 500 })).toMatchObject({
        status: 124,
        outcome: 'failed',
        attempts: 2,
      });
      expect(await run({ timeoutMs: 500 })).toMatchObject({ status: 124, outcome: 'timed-out', attempts: 1 });
    }));

  test('for memory is retried with more, on a host that has it', async () => {
    const script: Script = async ({ launch }) =>
      launch.memoryBytes < 400 ? { kind: 'memory-limit', status: 137 } : 0;
    await withCluster({ hosts: 2, script }, async (cluster) => {
      const policy = { onFailure: 'restart', retries: 2, memoryBytes: 100, memoryFactor: 2 } as const;
      const spec = specOn([1], 1, policy, { hosts: [{ ...hostOn(1), memoryBytes: 300 }] });
      expect((await cluster.submit(spec, { spares: [2] }).job.result).status).toBe(0);
      expect(cluster.ranks.map(({ launch, job }) => `${launch.memoryBytes}@${job.host}`)).toEqual([
        '100@h1',
        '200@h1',
        '400@h2',
      ]);
    });
  });

  test('has every host move a shared directory aside before any rank starts again', async () => {
    let cluster: SimulatedCluster;
    const script: Script = async ({ launch }) =>
      launch.attempt > 1 && [1, 2].every((daemon) => cluster.nodes[daemon]!.machine.movedAside.includes(1))
        ? 0
        : 1;
    await withCluster({ hosts: 2, script }, async (started, sim) => {
      cluster = started;
      sim.slow(cluster.nodes[2]!.daemon, 50);
      const spec = specOn([1, 2], 1, { onFailure: 'restart-all', retries: 1, freshDirectory: 'out' });
      expect((await cluster.submit(spec).job.result).status).toBe(0);
    });
  });
});

describe('a task list', () => {
  const tasks = (commands: (string | null)[], daemons: number[], policy: Partial<Policy> = {}) =>
    specOn(daemons, 2, { onFailure: 'restart', ...policy }, { work: { kind: 'tasks', commands } });

  test('gives each task its own budget, passes over gaps, and goes on after a failure', () =>
    withCluster(
      { hosts: 2, script: async ({ launch }) => (launch.rank === 1 || launch.attempt < 2 ? 5 : 0) },
      async (cluster) => {
        const { job } = cluster.submit(
          tasks([null, 'a', 'b', null, 'c', 'd', 'e', null], [1, 2], { retries: 1 }),
        );
        expect(await job.result).toMatchObject({
          status: 5,
          size: 5,
          succeeded: 4,
          retriesUsed: 5,
          cause: { ranks: [1] },
        });
        expect(new Set(cluster.ranks.map(({ launch }) => launch.rank))).toEqual(new Set([1, 2, 4, 5, 6]));
      },
    ));

  test('with nothing left to do succeeds', () =>
    withCluster({ hosts: 1, script: forever }, async (cluster) => {
      expect(await cluster.submit(tasks([null], [1])).job.result).toMatchObject({ status: 0, size: 0 });
    }));

  test('fails once it has waited in vain for a host', () =>
    withCluster({ hosts: 1, script: forever }, async (cluster) => {
      const { job } = cluster.submit(tasks(['a', 'b', 'c'], [1]));
      await cluster.running(2);
      job.crashDaemon(1);
      expect(await job.result).toMatchObject({
        status: 123,
        message: expect.stringContaining('no host is left for 3 tasks'),
      });
    }));
});
