// What each call of a cluster does, on simulated hosts.
import { expect, test } from 'vitest';
import { Poller } from '../../lib/cluster/discovery/poller.ts';
import { simulate } from '../../sim/index.ts';

const keepalive = { timeMs: 1000, intervalMs: 500, probes: 2 };
const COUNTER = { initial: () => ({ total: 0 }), apply: (state, amount) => (state.total += amount) };

function withReplicas(scenario, options = {}) {
  return () =>
    simulate({ seed: 1 }, async (sim) => {
      const hosts = [sim.addHost(), sim.addHost(), sim.addHost()];
      const seeds = hosts.map(({ address }) => address);
      const join = (host, name, more = {}) =>
        sim.joinCluster({ host, name, seeds, keepalive, meta: { zone: name }, ...options, ...more });
      const [a, b, c] = await Promise.all(hosts.map((host, index) => join(host, 'abc'[index])));
      await scenario({ sim, hosts, join, a, b, c });
    });
}

test(
  'members see each other, and send by name',
  withReplicas(async ({ a, b, c }) => {
    expect(b.members.map(({ name, meta }) => [name, meta.zone])).toEqual(
      ['a', 'b', 'c'].map((name) => [name, name]),
    );
    const got: string[] = [];
    for (const replica of [a, b, c])
      replica.subscribe('news', (text, { from, kind }) =>
        got.push(`${replica.name} ${kind} ${from} ${text}`),
      );
    await a.send('b', 'news', 'one');
    await c.xcast('news', 'all');
    expect(got.sort()).toEqual(['a xcast c all', 'b send a one', 'b xcast c all', 'c xcast c all']);
    await expect(a.send('d', 'news', 1)).rejects.toMatchObject({ code: 'NO_SUCH_PEER' });
  }),
);

test(
  'an evicted replica comes back with its rank, its handlers and the state',
  withReplicas(async ({ sim, hosts, a, c }) => {
    const [counter, copy] = await Promise.all([a, c].map((replica) => replica.replicate('counter', COUNTER)));
    const before = a.members;
    const sizes = [];
    const got = [];
    c.on('members', (members) => sizes.push(members.length));
    c.respond('name', () => 'c');
    c.subscribe('news', (text) => got.push(text));
    const heal = sim.cut(hosts[2]);
    const late = copy.submit(10);
    expect(await counter.submit(1)).toBe(1);
    heal();
    expect(await late).toBe(11);
    await sim.until(() => a.members.length === 3);
    await a.xcast('news', 'back');
    expect({ members: a.members, sizes, got }).toEqual({ members: before, sizes: [0, 3], got: ['back'] });
    expect(await a.request('c', 'name')).toBe('c');
  }),
);

test(
  'a second living replica of a name is refused, and the first goes on',
  withReplicas(async ({ sim, join, a, b }) => {
    await expect(join(sim.addHost(), 'b')).rejects.toMatchObject({
      code: 'JOIN_FAILED',
      message: expect.stringContaining('is taken'),
    });
    b.respond('name', () => 'the first');
    expect(await a.request('b', 'name')).toBe('the first');
  }),
);

test(
  'a replica that starts on another host takes the name of one that crashed',
  withReplicas(async ({ sim, hosts, join, a }) => {
    sim.crash(hosts[1]);
    const host = sim.addHost();
    await join(host, 'b');
    await sim.until(() => a.members[1]?.address === host.address);
    expect(a.members.map(({ name }) => name)).toEqual(['a', 'b', 'c']);
  }),
);

test(
  'a request ends in each way that the manual names',
  withReplicas(async ({ sim, hosts, a, b }) => {
    const signals = [];
    b.respond('fail', () => Promise.reject(Object.assign(new RangeError('too far'), { code: 'FAR' })));
    b.respond('hang', (_, { signal }) => new Promise(() => signals.push(signal)));
    await expect(a.request('b', 'fail')).rejects.toMatchObject({
      name: 'RangeError',
      message: 'too far',
      code: 'FAR',
    });
    await expect(a.request('b', 'absent')).rejects.toMatchObject({ code: 'NO_HANDLER' });
    await expect(a.request('b', 'hang', 1, { timeoutMs: 50 })).rejects.toMatchObject({ code: 'TIMED_OUT' });
    await expect(a.request('b', 'hang', 1, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      code: 'ABORTED',
    });
    await sim.sleep(50);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
    const open = a.request('b', 'hang');
    sim.kill(hosts[1]);
    await expect(open).rejects.toMatchObject({ code: 'PEER_FAILED' });
  }),
);

test(
  'a joiner gets a large state that is no payload, through save and load',
  withReplicas(async ({ sim, join, a }) => {
    class Pages {
      all = [];
    }
    const definition = { initial: () => new Pages(), apply: (pages, page) => pages.all.push(page) };
    await expect(a.replicate('pages', definition)).rejects.toThrow(/save and load/);
    Object.assign(definition, { save: ({ all }) => all, load: (all) => Object.assign(new Pages(), { all }) });
    const pages = await a.replicate('pages', definition);
    for (const letter of 'xyz') await pages.submit(letter.repeat(3_000_000));
    const { state } = await (await join(sim.addHost(), 'd')).replicate('pages', definition);
    expect(state).toBeInstanceOf(Pages);
    expect(state.all.map((page) => page[0] + page.length)).toEqual(['x3000000', 'y3000000', 'z3000000']);
  }),
);

test(
  'an error in apply rejects that submit alone',
  withReplicas(async ({ a }) => {
    const list = await a.replicate('list', {
      initial: () => [],
      apply: (state, text) => state.push(text.trim()),
    });
    const outcomes = await Promise.allSettled([list.submit(5), list.submit(' x ')]);
    expect(outcomes).toMatchObject([{ reason: { name: 'TypeError' } }, { value: 1 }]);
  }),
);

test(
  'after a majority has crashed, the cluster forms again from the last copy, and warns',
  withReplicas(async ({ sim, hosts, join, c }) => {
    const warnings = [];
    c.on('warning', ({ code }) => warnings.push(code));
    await (await c.replicate('counter', COUNTER)).submit(7);
    for (const host of hosts.slice(0, 2)) sim.crash(host);
    await sim.sleep(5000);
    const [a] = await Promise.all([join(hosts[0], 'a'), join(hosts[1], 'b')]);
    expect(await (await a.replicate('counter', COUNTER)).submit(1)).toBe(8);
    expect(warnings).toEqual(['COMMANDS_LOST']);
  }),
);

test(
  'close hands the leadership over once the work has stopped',
  withReplicas(async ({ sim, a, b }) => {
    const story = [];
    const work =
      (name) =>
      async ({ signal }) => {
        story.push(`${name} begins`);
        await new Promise((resolve) => signal.addEventListener('abort', resolve));
        await sim.sleep(100);
        story.push(`${name} ends`);
      };
    const leading = a.lead('cron', work('a'));
    await sim.until(() => story.length > 0);
    void b.lead('cron', work('b'));
    await Promise.all([a.close(), leading]);
    await sim.sleep(50);
    expect(story).toEqual(['a begins', 'a ends', 'b begins']);
    await expect(a.request('b', 'any')).rejects.toMatchObject({ code: 'CLOSED' });
    await expect(b.lead('other', () => Promise.reject(new Error('broke')))).rejects.toThrow('broke');
  }),
);

test('a join that cannot end says what each seed answered', () =>
  simulate({ seed: 1 }, async (sim) => {
    const [host, other] = [sim.addHost(), sim.addHost()];
    await expect(
      sim.joinCluster({ host, seeds: [host.address, other.address], timeoutMs: 5000 }),
    ).rejects.toThrow(`1 of the 2 replicas that founding needs are in touch; ${other.address}: `);
  }));

test('with too low an expect, two clusters become one when they meet', () =>
  simulate({ seed: 1, firewalls: true }, async (sim) => {
    const hosts = [sim.addHost(), sim.addHost(), sim.addHost()];
    const seeds = hosts.map(({ address }) => address);
    const heal = sim.reject([hosts[2]]);
    const replicas = await Promise.all(
      hosts.map((host, index) => sim.joinCluster({ host, seeds, keepalive, expect: index < 2 ? 2 : 1 })),
    );
    const warned = [];
    for (const [index, replica] of replicas.entries())
      replica.on('warning', ({ code }) => warned.push([index, code]));
    expect(replicas.map(({ members }) => members.length)).toEqual([2, 2, 1]);
    heal();
    await sim.until(() => replicas.every(({ members }) => members.length === 3));
    expect(warned).toEqual([[2, 'COMMANDS_LOST']]);
  }));

test(
  "a joiner's state has the same shared objects and prototypes",
  withReplicas(async ({ sim, join, a }) => {
    const definition = {
      initial: () => ({ byName: Object.create(null), list: [] }),
      apply: (state, name) => state.list.push((state.byName[name] = { name, tags: [] })),
    };
    const jobs = await a.replicate('jobs', definition);
    for (const name of ['x', 'y']) await jobs.submit(name);
    const { state } = await (await join(sim.addHost(), 'd')).replicate('jobs', definition);
    expect(state).toEqual(jobs.state);
    expect([
      state.list[0] === state.byName.x,
      state.list[1] === state.byName.y,
      'constructor' in state.byName,
    ]).toEqual([true, true, false]);
  }),
);

test(
  'a replacement that joins before the eviction does not raise the majority',
  withReplicas(async ({ sim, hosts, join, a }) => {
    sim.crash(hosts[2]);
    await join(sim.addHost(), 'd');
    await sim.until(() => a.members.length === 3);
    sim.crash(hosts[1]);
    expect(
      await (await a.replicate('counter', COUNTER)).submit(1, { signal: AbortSignal.timeout(30_000) }),
    ).toBe(1);
  }),
);

test(
  'joiners wait for room for their snapshots',
  withReplicas(
    async ({ sim, join, a }) => {
      const definition = { initial: () => [], apply: (pages, page) => pages.push(page) };
      const pages = await a.replicate('pages', definition);
      for (const letter of 'xyz') await pages.submit(letter.repeat(500_000));
      for (const joiner of await Promise.all(['d', 'e'].map((name) => join(sim.addHost(), name))))
        expect((await joiner.replicate('pages', definition)).state).toHaveLength(3);
    },
    { limits: { maxQueuedBytes: 2 ** 20 } },
  ),
);

test('expect replicas found the cluster, however many seeds are silent', () =>
  simulate({ seed: 1 }, async (sim) => {
    const hosts = Array.from({ length: 4 }, () => sim.addHost());
    const seeds = hosts.map(({ address }) => address);
    for (const host of hosts.slice(2)) sim.cut(host);
    const replicas = await Promise.all(
      hosts.slice(0, 2).map((host) => sim.joinCluster({ host, seeds, expect: 2 })),
    );
    expect(replicas.map(({ members }) => members.length)).toEqual([2, 2]);
  }));

test('of two replicas with one name, one is refused before there is a cluster', () =>
  simulate({ seed: 1 }, async (sim) => {
    const hosts = [sim.addHost(), sim.addHost()];
    const seeds = hosts.map(({ address }) => address);
    await expect(
      Promise.race(hosts.map((host) => sim.joinCluster({ host, seeds, name: 'twin' }))),
    ).rejects.toThrow('is taken');
  }));

test('a lookup that is too slow for one poll serves the next', () =>
  simulate({ seed: 1 }, async (sim) => {
    let lookups = 0;
    const after = (delayMs, run: () => void) => {
      const timer = setTimeout(run, delayMs);
      return { cancel: () => clearTimeout(timer) };
    };
    const resolve = () => sim.sleep(700 * ++lookups).then(() => []);
    const poller = new Poller({ runtime: { after }, resolve }, 2000, () => {});
    expect(await poller.poll(['slow:1'], {})).toMatchObject([{ detail: 'the name did not resolve in time' }]);
    expect([await poller.poll(['slow:1'], {}), lookups]).toEqual([[], 1]);
  }));
