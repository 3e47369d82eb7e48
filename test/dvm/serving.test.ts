// The serving of a DVM's clients, on a virtual clock and without sockets.

import { describe, expect, test } from 'vitest';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { DVM_LIMITS } from '../../lib/jobs/serving/limits.ts';
import { servingOverlayOf } from '../../lib/jobs/serving/overlay-adapter.ts';
import { DvmServer } from '../../lib/jobs/serving/server.ts';
import { type SimulatedCluster, withCluster } from '../jobs/simulated-cluster.ts';
import { loneServer, MACHINE, MemoryClient, NO_INPUT, sharedSpec } from './lone-server.ts';

const own = (spec: unknown, token = 'job') => ({ type: 'own', token, spec, input: NO_INPUT });

const CHUNK = {
  rank: 0,
  attempt: 1,
  stream: 'stdout',
  host: 'h1',
  pid: 1,
  offset: 0,
  bytes: Buffer.from('x\n'),
  last: false,
};

describe('a server alone', () => {
  test('confirms output only once the owner and every reader have', async () => {
    const { connect, attachments, pass } = loneServer();
    const owner = connect().say(own(sharedSpec()));
    const reader = connect().say({ type: 'read', token: 'job' });
    let isConfirmed = false;
    void attachments[0].listener.output([CHUNK]).then(() => (isConfirmed = true));
    for (const client of [owner, reader]) {
      await pass(1);
      expect(isConfirmed).toBe(false);
      expect(client.all('output')).toEqual([{ type: 'output', chunks: [CHUNK], confirm: true }]);
      client.say({ type: 'confirm' });
    }
    await pass(1);
    expect(isConfirmed).toBe(true);
    const late = connect().say({ type: 'read', token: 'job' });
    expect(late.all('output')).toEqual([{ type: 'output', chunks: [CHUNK], confirm: false }]);
  });

  test('cancels a job whose owner stays away, but not one whose owner comes back or has detached', async () => {
    const { connect, attachments, pass } = loneServer();
    connect().say(own(sharedSpec(), 'left')).hangUp();
    connect().say(own(sharedSpec(), 'back')).hangUp();
    connect()
      .say(own(sharedSpec([1], true), 'detached'))
      .hangUp();
    const cancels = () => attachments.map(({ handle }) => handle.giveUp.mock.calls.length);
    await pass(DVM_LIMITS.comebackMs - 1);
    connect().say(own(null, 'back'));
    expect(cancels()).toEqual([0, 0, 0, 0]);
    await pass(1);
    expect(cancels()).toEqual([1, 0, 0, 0]);
  });

  test('drops a silent client, unless it has suspended its job', async () => {
    const { connect, pass } = loneServer();
    const suspended = connect()
      .say(own(sharedSpec()))
      .say({ type: 'command', command: { type: 'suspend' } });
    const clients = [connect(), connect(), suspended];
    await pass(DVM_LIMITS.silentChecks * DVM_LIMITS.checkMs + 1);
    clients[1].say({ type: 'ping' });
    expect(clients.map(({ isDropped }) => isDropped)).toEqual([false, false, false]);
    await pass(DVM_LIMITS.checkMs);
    expect(clients.map(({ isDropped }) => isDropped)).toEqual([true, false, false]);
  });

  test('answers status at its deadline, and calls the daemons that were silent unresponsive', async () => {
    const { connect, pass } = loneServer();
    const client = connect().say({ type: 'call', id: 7, request: { type: 'status' } });
    await pass(DVM_LIMITS.askMs - 1);
    expect(client.all('answer')).toEqual([]);
    await pass(2);
    const hosts = [{ health: 'unresponsive' }, { health: 'unresponsive', parent: 0, address: 'h1:1' }];
    expect(client.all('answer')).toMatchObject([{ id: 7, error: null, value: { hosts } }]);
  });

  test('stops the DVM when the client that holds it goes', () => {
    const { connect, jobs } = loneServer();
    const stop = { type: 'stop', signal: 'SIGTERM' };
    const hold = (held: boolean) => ({ type: 'call', id: 0, request: { type: 'hold', held } });
    connect().say(hold(true)).say(hold(false)).hangUp();
    expect(jobs.put).not.toHaveBeenCalledWith(stop);
    connect().say(hold(true)).hangUp();
    expect(jobs.put).toHaveBeenCalledWith(stop);
  });

  test('waits for the other daemons before it stops, but not for ever', async () => {
    const { jobs, overlay, pass } = loneServer();
    jobs.state.stopping = true;
    jobs.watcher.applied({ type: 'stop', signal: 'SIGTERM' }, []);
    await pass(DVM_LIMITS.stopMs + overlay.repairBoundMs - 1);
    expect(overlay.close).not.toHaveBeenCalled();
    await pass(2);
    expect(overlay.close).toHaveBeenCalledOnce();
  });
});

describe('a DVM in the simulator', () => {
  const SETTING = {
    hosts: 2,
    survivors: 'majority',
    script: (rank) => rank.print('x\n').then(() => 0),
  } as const;

  async function serve({ nodes, sim }: SimulatedCluster) {
    const servers = nodes.map(({ daemon, service: jobs }) => {
      const { process } = daemon;
      const clock = {
        after: process.after.bind(process),
        defer: process.defer.bind(process),
        wallTimeMs: () => 0,
      };
      const overlay = servingOverlayOf(daemon, process);
      return new DvmServer(
        { overlay, jobs, clock, machine: MACHINE, log: SILENT_LOG },
        { name: `h${daemon.rank}` },
      );
    });
    await sim.until(() => nodes.every(({ service }) => service.state?.pool.length === nodes.length));
    return servers;
  }

  /** Copies of a value, in each of which one part, or the whole, is replaced by `junk`. */
  function* damaged(value: unknown, junk: unknown) {
    yield junk;
    if (typeof value !== 'object' || value === null) return;
    for (const [key, part] of Object.entries(value)) {
      for (const other of damaged(part, junk)) yield Object.assign(structuredClone(value), { [key]: other });
    }
  }

  test('refuses every malformed spec to its client, and then runs a good one', () =>
    withCluster(SETTING, async (cluster, sim) => {
      const [server] = await serve(cluster);
      const spec = sharedSpec([1, 2]);
      const malformed = [Number.NaN, [[Number.NaN]]].flatMap((junk) => [...damaged(spec, junk)]);
      expect(malformed.length).toBeGreaterThan(100);
      for (const each of malformed) {
        const client = new MemoryClient(server).say(own(each));
        expect({ each, said: client.all('failed'), isDropped: client.isDropped }).toEqual({
          each,
          said: [
            { type: 'failed', message: expect.stringMatching(/^the job's spec is malformed: \S+ (must|is)/) },
          ],
          isDropped: false,
        });
      }

      const owner = new MemoryClient(server).say(own(spec));
      await sim.until(() => owner.say({ type: 'confirm' }).all('ended').length > 0);
      expect(owner.all('ended')).toMatchObject([{ result: { job: 1, status: 0, succeeded: 2 } }]);
      expect(cluster.nodes.map(({ daemon }) => daemon.alive)).toEqual([true, true, true]);
    }));

  test("the root takes a detached job's output when the daemon that took it dies", () =>
    withCluster(
      {
        ...SETTING,
        script: async (rank) => {
          await rank.sleep(10_000);
          await rank.print('late\n');
          return 0;
        },
      },
      async (cluster, sim) => {
        const servers = await serve(cluster);
        new MemoryClient(servers[2]).say(own(sharedSpec([1], true))).hangUp();
        await cluster.running(1);
        sim.kill(cluster.nodes[2].daemon);
        await sim.until(() => cluster.nodes[0].service.state.ended.length > 0);
        await sim.sleep(1);
        const reader = new MemoryClient(servers[0]).say({ type: 'read', token: 'job' });
        await sim.until(() => reader.all('ended').length > 0);
        const chunks = reader.all('output').flatMap((message) => message.chunks);
        expect(chunks.map(({ bytes }) => bytes).join('')).toBe('late\n');
        expect(reader.all('ended')).toMatchObject([{ result: { status: 0 } }]);
      },
    ));
});
