// Replicas on real sockets, and the key-value example in real processes.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { joinCluster } from '../../daemon/cluster/index.ts';
import { inRepository } from '../support/files.ts';
import { run, start } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const [OLD, NEW] = ['the secret of last year', 'the secret of this year'];

let hosts = 0;

/** Each replica has a loopback address of its own, so that no other test can take its port while it is down. */
async function freeAddresses(count: number) {
  const addresses = [];
  while (addresses.length < count) {
    const host = `127.77.${process.pid % 250}.${++hosts}`;
    const server = createServer().listen(0, host);
    await once(server, 'listening');
    addresses.push(`${host}:${server.address().port}`);
    await once(server.close(), 'close');
  }
  return addresses;
}

async function join(options) {
  const cluster = await joinCluster(options);
  onTestFinished(() => cluster.close());
  return cluster;
}

test.each(['SIGTERM', 'SIGKILL'])(
  'all replicas restart one by one after %s, under load, and lose no confirmed write',
  async (signal) => {
    const seeds = await freeAddresses(3);
    const boot = async (index) => {
      const env = {
        SECRET: OLD,
        SEEDS: seeds.join(),
        NAME: `r${index}`,
        LISTEN: seeds[index],
        HTTP_PORT: '0',
      };
      const running = start([process.execPath, inRepository('examples/key-value-store.js')], { env });
      return { running, url: `http://127.0.0.1:${(await running.printed(/port (\d+)/))[1]}` };
    };
    const replicas = await Promise.all([0, 1, 2].map(boot));
    const confirmed = [];
    let [keys, isDone] = [0, false];
    const write = async () => {
      while (!isDone) {
        await sleep(20);
        const key = ++keys;
        const put =
          replicas[key % 3] && fetch(`${replicas[key % 3].url}/${key}`, { method: 'PUT', body: `v${key}` });
        if ((await put?.then((response) => response.text()).catch(() => 'down')) === 'true')
          confirmed.push(key);
      }
    };
    const writers = [write(), write(), write(), write()];
    const someWrites = (enough = confirmed.length + 30) => until(() => confirmed.length >= enough);
    for (const [index, { running: old }] of replicas.entries()) {
      await someWrites();
      old.kill(signal);
      expect(await old.finished).toMatchObject({ status: signal === 'SIGTERM' ? 0 : null, stderr: '' });
      replicas[index] = undefined;
      replicas[index] = await boot(index);
    }
    await someWrites();
    isDone = true;
    await Promise.all(writers);
    for (const key of confirmed)
      expect(await (await fetch(`${replicas[(key + 1) % 3].url}/${key}`)).text()).toBe(`v${key}`);
  },
);

test('the secret is changed one replica at a time, and the old one is refused then', async () => {
  const [stranger, ...seeds] = await freeAddresses(3);
  const boot = async (index, secret) => {
    const cluster = await join({ secret, seeds, listen: seeds[index], name: `r${index}` });
    const counter = await cluster.replicate('counter', { initial: () => [0], apply: (state) => ++state[0] });
    return { cluster, counter };
  };
  const replicas = await Promise.all([0, 1].map((index) => boot(index, OLD)));
  const counts = [];
  for (const secret of [[OLD, NEW], [NEW, OLD], NEW]) {
    for (const index of [0, 1]) {
      await replicas[index].cluster.close();
      replicas[index] = await boot(index, secret);
      counts.push(await replicas[index].counter.submit(null));
    }
  }
  expect(counts).toEqual([1, 2, 3, 4, 5, 6]);
  await expect(joinCluster({ secret: OLD, seeds, listen: stranger, name: 'late' })).rejects.toMatchObject({
    code: 'AUTH_FAILED',
  });
});

test("metrics go to the user's registry, until the replica closes", async () => {
  const [listen] = await freeAddresses(1);
  const registry = new Registry();
  const cluster = await join({ secret: OLD, seeds: [listen], listen, registry });
  await (await cluster.replicate('nothing', { initial: () => null, apply() {} })).submit(1);
  let text;
  await cluster.lead('cron', async () => (text = await registry.metrics()));
  for (const line of ['members 1', 'quorum 1', 'commands_applied_total 1', 'leading{leadership="cron"} 1'])
    expect(text).toContain(`\nradixrun_cluster_${line}\n`);
  await cluster.close();
  expect(registry.getMetricsAsArray()).toEqual([]);
});

test.each([
  [{ seeds: [] }, /seeds/],
  [{ seeds: ['127.0.0.1:0'] }, /port above 0/],
  [{ secret: undefined }, /secret/],
  [{ secret: [OLD, 'short'] }, /secret/],
  [{ expect: 0 }, /expect/],
  [{ expct: 3 }, /expct/],
  [{ survivors: 'root' }, /survivors/],
  [{ registry: {} }, /prom-client/],
])('joinCluster refuses %j', async (wrong, message) => {
  const seeds = await freeAddresses(1);
  await expect(joinCluster({ secret: OLD, listen: seeds[0], seeds, ...wrong })).rejects.toMatchObject({
    code: 'BAD_ARGUMENT',
    message: expect.stringMatching(message),
  });
});

test('a process ends by itself after a close, and after a failed join', async () => {
  const [lonely, absent, ...seeds] = await freeAddresses(4);
  const program = `import { joinCluster } from 'radixrun/cluster';
    const [secret, lonely, absent, ...seeds] = process.argv.slice(1);
    const replicas = await Promise.all(seeds.map((listen) => joinCluster({ secret, seeds, listen, name: listen })));
    for (const replica of replicas) void replica.lead('cron', ({ signal }) => new Promise((end) => (signal.onabort = end)));
    await Promise.all(replicas.map((replica) => replica.close()));
    await joinCluster({ secret, seeds: [lonely, absent], listen: lonely, timeoutMs: 100 }).catch(({ code }) => console.log(code));`;
  const argv = [process.execPath, '--input-type=module', '-e', program, OLD, lonely, absent, ...seeds];
  expect(await run(argv, { cwd: inRepository('.') })).toMatchObject({
    status: 0,
    stdout: 'JOIN_FAILED\n',
    stderr: '',
  });
});
