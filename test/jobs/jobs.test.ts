// Jobs on a simulated overlay: output, input, files, losses, and the change of root and client.

import { describe, expect, test } from 'vitest';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import type { Script } from '../../sim/jobs/world/machine.ts';
import { counting, numberedLines, Transcript, withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const forever: Script = (rank) => rank.until(() => false).then(() => 0);
const SEVEN = [1, 2, 3, 4, 5, 6, 7];

test('a job runs each rank once, in its place', () =>
  withCluster({ hosts: 2, script: counting(20) }, async (cluster) => {
    const { job, transcript } = cluster.submit(specOn([1, 2], 2));
    expect(await job.result).toMatchObject({ status: 0, size: 4, succeeded: 4, attempts: 1 });
    expect([...transcript.stdout.values()]).toEqual(Array(4).fill(numberedLines(20)));
    const endpoint = { address: 'h1', port: 1 };
    expect(cluster.nodes[2]!.machine.ranks.map(({ launch }) => launch)).toMatchObject([
      { rank: 2, size: 4, localRank: 0, localSize: 2, group: { rank: 1, size: 2, endpoint } },
      { rank: 3, size: 4, localRank: 1, localSize: 2, group: { rank: 1, size: 2, endpoint } },
    ]);
  }));

describe.each([
  ['ack', 'ack' as const],
  ['a ring that holds one message', ringStrategy({ maxMessages: 1 })],
])('with %s', (_name, strategy) => {
  test.each(['kill', 'crash', 'cut', 'pause'] as const)(
    '%s of a relay and its heir loses no surviving line',
    (fault) =>
      withCluster({ hosts: 7, strategy, script: counting(400, 30) }, async (cluster, sim) => {
        const { job, transcript } = cluster.submit(specOn(SEVEN, 1, { onFailure: 'continue' }));
        await cluster.running(7);
        await sim.sleep(100);
        sim[fault](cluster.nodes[1]!.daemon);
        await sim.until(() => transcript.all('host-lost').length === 1);
        sim[fault](cluster.nodes[5]!.daemon);
        expect(await job.result).toMatchObject({ status: 123, succeeded: 5, cause: { host: 'h1' } });
        const cause = fault === 'kill' ? 'gone' : 'silent';
        expect(transcript.all('host-lost')).toMatchObject([
          { host: 'h1', cause, ranks: [0], heir: 5 },
          { host: 'h5' },
        ]);
        for (const rank of [1, 2, 3, 5, 6])
          expect(transcript.stdout.get(`${rank}.1`)).toBe(numberedLines(400));
        expect(transcript.repeats).toBe(0);
      }),
  );

  test('input reaches each reader exactly once, although a relay dies', () =>
    withCluster(
      { hosts: 7, strategy, script: (rank) => rank.until(() => rank.inputEnded).then(() => 0) },
      async (cluster, sim) => {
        const { job } = cluster.submit(specOn([3, 7], 1, {}, { stdin: 'all' }));
        let written = '';
        for (let piece = 0; piece < 100; piece++) {
          if (piece === 50) sim.kill(cluster.nodes[1]!.daemon);
          const text = `${piece}`.repeat(30_000);
          written += text;
          expect(await job.writeStdin(Buffer.from(text))).toBe(true);
        }
        job.endStdin();
        expect((await job.result).status).toBe(0);
        expect(cluster.ranks.map(({ input }) => input === written)).toEqual([true, true]);
      },
    ));
});

test('by default a lost host stops the job, and the ranks that were stopped are no cause', () =>
  withCluster({ hosts: 3, script: forever }, async (cluster) => {
    const { job } = cluster.submit(specOn([1, 2, 3]));
    await cluster.running(3);
    job.crashDaemon(2);
    const message = 'h2 was lost with rank 1: its daemon is gone';
    expect(await job.result).toMatchObject({ status: 123, message, failureCount: 1 });
  }));

test('a host that died before the job was submitted is lost like any other', () =>
  withCluster({ hosts: 2, script: forever }, async (cluster, sim) => {
    sim.kill(cluster.nodes[2]!.daemon);
    await sim.until(() => cluster.nodes[0]!.daemon.view.failed.length > 0);
    expect(await cluster.submit(specOn([1, 2])).job.result).toMatchObject({
      status: 123,
      cause: { host: 'h2' },
    });
  }));

test('a stalled reader stops its own ranks within the window, and no other job', async () => {
  let printed = 0;
  const script: Script = async (rank) => {
    for (let line = 0; line < 200; line++) {
      await rank.print(`${'x'.repeat(49_999)}\n`);
      if (rank.job.id === 1) printed += 50_000;
      await rank.sleep(1);
    }
    return 0;
  };
  await withCluster({ hosts: 1, script }, async (cluster, sim) => {
    const stalled = cluster.submit(specOn([1]));
    let stalling = true;
    stalled.transcript.reading = () => sim.until(() => !stalling);
    expect((await cluster.submit(specOn([1])).job.result).status).toBe(0);
    await sim.sleep(60_000);
    expect(printed).toBeLessThan(JOB_LIMITS.maxHostWindowBytes + 100_000);
    stalling = false;
    expect((await stalled.job.result).status).toBe(0);
    expect(stalled.transcript.stdout.get('0.1')).toHaveLength(10_000_000);
  });
});

test('a prompt shows on a terminal, and is held otherwise', async () => {
  const script: Script = (rank) => rank.print('name? ').then(() => forever(rank));
  await withCluster({ hosts: 1, script }, async (cluster, sim) => {
    const shown = (['terminal', 'line'] as const).map(
      (stdout) =>
        cluster.submit(specOn([1], 1, {}, { output: { stdout, stderr: 'line', lineBuffered: false } }))
          .transcript,
    );
    await sim.sleep(300);
    expect(shown.map(({ stdout }) => stdout.get('0.1'))).toEqual(['name? ', undefined]);
  });
});

test('a cancelled job gives its ranks the grace time, and a second cancel does not wait', async () => {
  const script: Script = (rank) => {
    rank.onTerm = () => {};
    return forever(rank);
  };
  await withCluster({ hosts: 2, script }, async (cluster, sim) => {
    const { job } = cluster.submit(specOn([1, 2], 1, { graceMs: 600_000, onFailure: 'restart', retries: 5 }));
    await cluster.running(2);
    await sim.sleep(10);
    job.cancel({ status: 143, signal: 'SIGTERM' });
    await sim.sleep(5000);
    expect(cluster.ranks.map(({ alive }) => alive)).toEqual([true, true]);
    job.cancel({ status: 130, signal: 'SIGKILL' });
    expect(await job.result).toMatchObject({ status: 143, outcome: 'cancelled', attempts: 1 });
    await sim.sleep(100);
    expect(cluster.ranks.map(({ alive }) => alive)).toEqual([false, false]);
  });
});

test('a launcher that suspends its job can stop for long, and nobody is evicted', () =>
  withCluster({ hosts: 3, script: counting(100) }, async (cluster, sim) => {
    const { job } = cluster.submit(specOn([1, 2, 3]));
    await cluster.running(3);
    await job.suspend();
    const goOn = sim.pause(cluster.nodes[0]!.daemon);
    await sim.sleep(1_000_000);
    expect(cluster.ranks.map(({ alive }) => alive)).toEqual([true, true, true]);
    goOn();
    job.resume();
    expect(await job.result).toMatchObject({ status: 0, hostsLost: 0 });
  }));

test.each([
  ['root', 1, 5],
  ['majority', 0, 2],
] as const)(
  'under %s, ranks outlive the silence of daemon %i and then of its heir',
  async (survivors, first, heir) => {
    for (const delayMs of [500, 1500, 2100]) {
      const keepalive = { timeMs: 500, intervalMs: 300, probes: 5 };
      await withCluster({ hosts: 7, keepalive, survivors, script: forever }, async (cluster, sim) => {
        cluster.submit(specOn([3, 7]));
        await cluster.running(2);
        sim.crash(cluster.nodes[first]!.daemon);
        await sim.sleep(delayMs);
        sim.crash(cluster.nodes[heir]!.daemon);
        await sim.sleep(10_000);
        expect(
          cluster.ranks.map(({ alive }) => alive),
          `${delayMs} ms apart`,
        ).toEqual([true, true]);
      });
    }
  },
);

test('the ranks of a daemon that stops are stopped by their lease, and killed after the outage limit', () =>
  withCluster({ hosts: 1, script: forever }, async (cluster, sim) => {
    cluster.submit(specOn([1]));
    await cluster.running(1);
    await sim.sleep(100_000);
    const [rank] = cluster.ranks;
    expect(rank.executes).toBe(true);
    sim.pause(cluster.nodes[1]!.daemon);
    await sim.until(() => !rank.executes);
    expect(rank.alive).toBe(true);
    await sim.until(() => !rank.alive);
  }));

test('ranks go on within milliseconds of the end of a long Ctrl-Z', () =>
  withCluster({ hosts: 6, script: forever }, async (cluster, sim) => {
    const { job } = cluster.submit(specOn([1, 6]));
    await cluster.running(2);
    await job.suspend();
    const goOn = sim.pause(cluster.nodes[0]!.daemon);
    await sim.sleep(600_000);
    expect(cluster.ranks.map(({ alive, executes }) => [alive, executes])).toEqual(
      Array(2).fill([true, false]),
    );
    goOn();
    job.resume();
    await sim.sleep(50);
    expect(cluster.ranks.map(({ executes }) => executes)).toEqual([true, true]);
  }));

test('preloaded files come before the ranks, also on a host that is taken in later', async () => {
  const transcript = new Transcript();
  transcript.files = ['a'.repeat(1_200_000), '', 'c'];
  const preload = transcript.files.map((text, index) => ({
    name: `f${index}`,
    sizeBytes: text.length,
    mode: 0o644,
  }));
  const script: Script = async (rank, machine) => {
    if (machine.files.join() !== transcript.files.join()) return 9;
    return rank.launch.attempt === 1 ? forever(rank) : 0;
  };
  await withCluster({ hosts: 2, script }, async (cluster) => {
    const { job } = cluster.submit(specOn([1], 1, { onFailure: 'restart' }, { preload }), {
      spares: [2],
      transcript,
    });
    await cluster.running(1);
    job.crashDaemon(1);
    expect(await job.result).toMatchObject({ status: 0, attempts: 2 });
  });
});

test('a preloaded file that changes its size fails the job', () =>
  withCluster({ hosts: 1, script: forever }, async (cluster) => {
    const transcript = Object.assign(new Transcript(), { files: ['longer'] });
    const { job } = cluster.submit(specOn([1], 1, {}, { preload: [{ name: 'f', sizeBytes: 4, mode: 0 }] }), {
      transcript,
    });
    await expect(job.result).rejects.toThrow('f has changed');
    expect(cluster.ranks).toEqual([]);
  }));

test('a daemon describes its machine, unless it dies first', () =>
  withCluster({ hosts: 2, script: forever }, async (cluster, sim) => {
    const { client } = cluster.nodes[0]!.service;
    expect(await client.describe(2)).toMatchObject({ cores: 2 });
    sim.crash(cluster.nodes[1]!.daemon);
    await expect(client.describe(1)).rejects.toMatchObject({ code: 'PEER_FAILED' });
  }));

describe('in an overlay that outlives its root', () => {
  test.each([1, 2, 3])(
    'the heirs carry a job on, and each new client gets the rest of its output (seed %i)',
    (seed) =>
      withCluster(
        { hosts: 6, seed, survivors: 'majority', script: counting(300, 30) },
        async (cluster, sim) => {
          const transcript = new Transcript();
          let job = cluster.nodes[0]!.service.client.submit(specOn([1, 3, 5]), transcript, 'token');
          await cluster.running(3);
          for (let round = 0; round < 2; round++) {
            await sim.sleep(500);
            const witness = cluster.nodes[3]!.daemon;
            const { root } = witness.view;
            cluster.nodes[root]!.machine.crash();
            await sim.until(() => witness.view.root !== root);
            job.result.catch(() => {}); // It is taken over.
            job = (await cluster.join()).service.client.attach('token', transcript);
          }
          expect(await job.result).toMatchObject({ status: 0, attempts: 1 });
          expect([...transcript.stdout.values()]).toEqual(Array(3).fill(numberedLines(300)));
          const late = cluster.nodes[3]!.service.client;
          expect((await late.attach('token', new Transcript()).result).status).toBe(0);
          await expect(late.attach('other', new Transcript()).result).rejects.toMatchObject({
            code: 'BAD_ARGUMENT',
          });
        },
      ),
  );

  test('a job whose client never comes back is ended', () =>
    withCluster({ hosts: 3, survivors: 'majority', script: forever }, async (cluster, sim) => {
      cluster.submit(specOn([1]));
      await cluster.running(1);
      cluster.nodes[0]!.machine.crash();
      await sim.until(() => !cluster.ranks[0]!.alive);
      expect(sim.now()).toBeGreaterThan(JOB_LIMITS.clientWaitMs);
    }));
});
