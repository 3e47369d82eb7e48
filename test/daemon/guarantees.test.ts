import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { DaemonProcess, startOverlay } from '../support/daemon-processes.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

const STRATEGIES = ['ack', 'ring'];
const MiB = 2 ** 20;
/** scripts/accept/stalled-receiver.sh stalls for longer. */
const STALL_MS = Number(process.env.STALL_MS ?? 2000);
const KEEPALIVE = { timeMs: 1000, intervalMs: 500, probes: 4 };

const heldBytes = (each: DaemonProcess) =>
  each.call(() => {
    gc();
    gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  });

describeWith([needs.sshd], 'five hosts split three to two', () => {
  const net = useTestnet(5);
  const sides = [
    { where: 'larger', minority: [1, 4] },
    { where: 'smaller', minority: [0, 3] },
  ];

  test.for(STRATEGIES.flatMap((strategy) => sides.map((side) => ({ strategy, ...side }))))(
    'only the three go on ($strategy, the root on the $where side)',
    async ({ strategy, minority }) => {
      const starters = net.hosts.map((host) => net.startOn.bind(net, host));
      const all = await startOverlay(
        5,
        { radix: 2, strategy, keepalive: KEEPALIVE, outageMs: 1000 },
        { listen: '*:0' },
        starters,
      );
      const three = all.filter(({ rank }) => !minority.includes(rank));
      const members = three.map(({ rank }) => rank);

      await net.split(minority.map((rank) => net.hosts[rank]));
      const fence = ({ daemon }) => daemon.fence('across', { data: daemon.rank, onFailure: 'continue' });
      const outcomes = await Promise.allSettled(all.map((each) => each.call(fence)));

      for (const rank of minority) {
        expect(outcomes[rank]).toMatchObject({ reason: { code: 'CLOSED' } });
        expect(await all[rank].call(async ({ daemon }) => (await daemon.closed).reason)).toBe('outnumbered');
      }
      for (const each of three) {
        const data = new Map(members.map((rank) => [rank, rank]));
        expect(outcomes[each.rank]).toMatchObject({ value: { data, failed: minority } });
        expect(await each.view()).toMatchObject({ members, failed: minority });
      }
    },
  );
});

describe.for(STRATEGIES)('with the %s strategy', (strategy) => {
  test('a stalled receiver keeps all memory flat, and nobody is evicted', async () => {
    const all = await startOverlay(4, { radix: 2, strategy, keepalive: KEEPALIVE });
    const [sender, receiver] = [all[2], all[3]];
    await receiver.call((context) => {
      const stall = new Promise((resolve) => (context.resume = resolve));
      context.got = [];
      context.daemon.subscribe('flood', ({ number }) => context.got.push(number) && stall);
    });
    const atRest = await Promise.all(all.map(heldBytes));
    const flood = sender.call(async (context) => {
      let number = 0;
      while (!context.stop)
        await context.daemon.send(3, 'flood', { number: number++, bytes: new Uint8Array(8192) });
      return number;
    });
    // Memory grows until the window of 4 MiB is full.
    await until(() => receiver.call(({ daemon }) => daemon.stats().inboxBytes > 3.9 * 2 ** 20));

    const early = await Promise.all(all.map(heldBytes));
    await sleep(STALL_MS);
    const late = await Promise.all(all.map(heldBytes));
    for (const { rank } of all) {
      expect(late[rank] - early[rank]).toBeLessThan(2 * MiB);
      expect(late[rank] - atRest[rank]).toBeLessThan(24 * MiB);
    }
    await Promise.all(all.map((each) => each.call(({ daemon }) => daemon.fence('still working'))));
    for (const each of all) expect(await each.view()).toEqual({ root: 0, members: [0, 1, 2, 3], failed: [] });

    await sender.call((context) => (context.stop = true));
    await receiver.call(({ resume }) => resume());
    const sent = await flood;
    await until(() => receiver.call(({ got }, sent) => got.length >= sent, sent));
    expect(await receiver.call(({ got }) => got)).toEqual(
      Array.from({ length: sent }, (_, number) => number),
    );
  });

  test('a payload of 256 MiB crosses a relay whole', async () => {
    const [root, , , leaf] = await startOverlay(4, { radix: 2, strategy });
    const received = root.call(({ daemon }) => {
      const { createHash } = process.getBuiltinModule('node:crypto');
      return new Promise((resolve) =>
        daemon.subscribe('large', (bytes) =>
          resolve([bytes.length, createHash('sha1').update(bytes).digest('hex')]),
        ),
      );
    });
    const digest = await leaf.call(async ({ daemon }, size) => {
      const { createHash, randomBytes } = process.getBuiltinModule('node:crypto');
      // A pattern of prime length, so that no two chunks are alike.
      const bytes = Buffer.alloc(size, randomBytes(1_000_003));
      await daemon.send(0, 'large', bytes);
      return createHash('sha1').update(bytes).digest('hex');
    }, 256 * MiB);
    expect(await received).toEqual([256 * MiB, digest]);
  });

  test('after close() nothing keeps a process alive, though calls wait and a neighbour is stopped', async () => {
    const all = await startOverlay(4, { radix: 2, strategy, keepalive: 'prrte' });
    all[3].running.kill('SIGSTOP');
    for (const each of all.slice(0, 3).reverse()) {
      const codes = await each.call(async ({ daemon }) => {
        const waiting = [daemon.fence('never'), daemon.get(3, 'never')].map((call) =>
          call.catch(({ code }) => code),
        );
        await daemon.close({ timeoutMs: 300 });
        return Promise.all(waiting);
      });
      expect(codes).toEqual(['CLOSED', 'CLOSED']);
      each.running.child.disconnect();
      await until(() => each.running.child.exitCode !== null, `daemon ${each.rank} to exit`);
      expect([each.running.child.exitCode, each.running.stderr]).toEqual([0, '']);
    }
  });
});

test('an overfull ring reports exactly the messages that it lost', async () => {
  const [root, relay, , leaf] = await startOverlay(4, { radix: 2 }, { ring: { maxMessages: 16 } });
  await root.call((context) => {
    context.story = [];
    context.daemon.subscribe('numbers', (number) => context.story.push(number));
    context.daemon.on('loss', ({ first, count }) => {
      for (let number = first; number < first + count; number++) context.story.push(`lost ${number}`);
    });
  });
  const send = (first: number, end: number) =>
    leaf.call(
      async ({ daemon }, { first, end }) => {
        for (let number = first; number < end; number++) await daemon.send(0, 'numbers', number);
      },
      { first, end },
    );
  const storyOf = (length: number) =>
    until(() => root.call(({ story }, length) => story.length >= length && story, length));

  await send(0, 10);
  await storyOf(10);
  relay.running.kill('SIGSTOP');
  await send(10, 110);
  relay.running.kill('SIGKILL');
  await storyOf(110);
  await send(110, 120);

  // Only the sender's ring saw the hundred, and it holds their last sixteen.
  const expected = Array.from({ length: 120 }, (_, number) =>
    number >= 10 && number < 94 ? `lost ${number}` : number,
  );
  expect(await storyOf(120)).toEqual(expected);
  const told = await until(() => leaf.call(({ losses }) => losses.length > 0 && losses));
  expect(told).toEqual([{ from: 3, to: 0, topic: 'numbers', first: 10, count: 84 }]);
});
