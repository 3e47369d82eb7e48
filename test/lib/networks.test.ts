// G11 to G14, on the simulated network.
import { describe, expect, test } from 'vitest';
import { controlOf } from '../../lib/overlay/member.ts';
import { simulate } from '../../sim/simulation.ts';
import { upTo } from './simulated.ts';

const keepalive = { timeMs: 1000, intervalMs: 500, probes: 2 };
const T = 2000;

/** Runs `script` on an overlay between separate machines. `seen` has each daemon's events and its reason to close. */
function onMachines(size, options, script) {
  return simulate({ seed: 1, firewalls: true }, async (sim) => {
    const daemons = await sim.overlay(size, { keepalive, ...options });
    const seen = daemons.map((daemon) => {
      const events = [];
      daemon.subscribe('tick', () => {});
      for (const event of ['isolated', 'resumed', 'view']) daemon.on(event, () => events.push(event));
      void daemon.closed.then(({ reason }) => events.push(reason));
      return events;
    });
    await sim.sleep(T);
    await script(sim, daemons, seen);
  });
}

/** Xcasts ten times a timeout. Returns what gives the longest wait so far, in timeouts, of those that are pending too. */
function timeXcasts(sim, daemon) {
  const calls = [];
  void (async () => {
    for (; ; await daemon.sleep(T / 10)) {
      const call = { fromMs: sim.now(), untilMs: undefined };
      calls.push(call);
      void daemon.xcast('tick', null).then(() => (call.untilMs = sim.now()));
    }
  })();
  return () => Math.max(...calls.map(({ fromMs, untilMs }) => (untilMs ?? sim.now()) - fromMs)) / T;
}

describe('crashes in a row', () => {
  test.each([
    [16, 64, 9, 0.75],
    [24, 64, 11, 0.3],
    [24, 64, 10, 0.05],
  ])('of %i at radix %i, %i crash %f timeouts apart', (size, radix, count, spacing) =>
    onMachines(size, { radix }, async (sim, daemons, seen) => {
      const [root] = daemons;
      const longestWait = timeXcasts(sim, root);
      const crashedAtMs = [];
      const took = [];
      root.on('view', ({ changes }) =>
        took.push(...changes.died.map((rank) => (sim.now() - crashedAtMs[rank]) / T)),
      );
      for (const victim of daemons.slice(-count)) {
        crashedAtMs[victim.rank] = sim.now();
        sim.crash(victim);
        await sim.sleep(spacing * T);
      }
      await sim.sleep(3 * T);
      expect(root.view.members).toEqual(upTo(size - count));
      expect(seen.flat().filter((event) => event !== 'view')).toEqual([]);
      expect(Math.max(...took)).toBeLessThan(1.25);
      expect(longestWait()).toBeLessThan(2.5);
    }),
  );

  test('a view is confirmed though most members are below silent relays', () =>
    onMachines(13, { radix: 3 }, async (sim, daemons) => {
      sim.crash(daemons[3]);
      await sim.sleep(0.7 * T);
      for (const rank of [1, 2]) sim.crash(daemons[rank]);
      await sim.sleep(0.55 * T);
      for (const rank of [0, 4, 11]) expect(daemons[rank].view.failed).toEqual([3]);
    }));

  test('a joiner that cannot be dialled is refused, and delays nobody', () =>
    onMachines(4, { radix: 2 }, async (sim, [root], seen) => {
      const longestWait = timeXcasts(sim, root);
      const host = sim.addHost();
      sim.blockDials(host);
      await expect(sim.join({ contacts: [root.address], host })).rejects.toThrow(
        /could not reach this daemon/,
      );
      expect(longestWait()).toBeLessThan(0.05);
      expect(seen.flat()).toEqual([]);
    }));
});

describe.each(['majority', 'quorum', 'root'])('an outage under %s', (survivors) => {
  const lost = survivors === 'root' ? 'root-lost' : 'outnumbered';

  test.each(['ack', 'ring'])('is outlived in the same view, and no call fails (%s)', (strategy) =>
    onMachines(5, { radix: 2, survivors, strategy, outageMs: 40 * T }, async (sim, daemons, seen) => {
      const inbox = [];
      daemons[4].subscribe('word', (word) => inbox.push(word));
      const heal = sim.outage();
      const calls = daemons.flatMap((daemon) => [daemon.xcast('tick', null), daemon.fence('all')]);
      calls.push(daemons[3].send(4, 'word', 'kept'));
      await sim.sleep(35 * T);
      expect(daemons.filter(({ isolated }) => !isolated)).toEqual([]);
      heal();
      await Promise.all(calls);
      await sim.sleep(3 * T);
      expect(inbox).toEqual(['kept']);
      expect(seen).toEqual(daemons.map(() => ['isolated', 'resumed']));
      expect(daemons.filter((daemon) => daemon.isolated || !controlOf(daemon).inTouch)).toEqual([]);
    }),
  );

  test('spares the hosts whose links come back last', () =>
    onMachines(5, { survivors }, async (sim, daemons, seen) => {
      const heals = daemons.map((daemon) => sim.cut(daemon));
      await sim.sleep(3 * T);
      for (const heal of heals) {
        heal();
        await sim.sleep(T / 5);
      }
      await sim.sleep(3 * T);
      expect(seen).toEqual(daemons.map(() => ['isolated', 'resumed']));
    }));

  test('ends the smaller side when it learns that the other went on', () =>
    onMachines(5, { survivors }, async (sim, daemons, seen) => {
      const heal = sim.partition(daemons.slice(3));
      await sim.sleep(4 * T);
      expect(daemons[0].view.members).toEqual([0, 1, 2]);
      expect(seen.slice(3)).toEqual([['isolated'], ['isolated']]);
      heal();
      await sim.sleep(T);
      expect(seen.slice(3)).toEqual([3, 4].map(() => ['isolated', lost]));
    }));

  test.each([0, 5])('ends a daemon at a limit of %i timeouts', (limit) =>
    onMachines(3, { survivors, outageMs: limit * T }, async (sim, daemons, seen) => {
      const cutAtMs = sim.now();
      sim.cut(daemons[2]);
      await daemons[2].closed;
      expect((sim.now() - cutAtMs) / T - limit).toBeGreaterThan(0.7);
      expect((sim.now() - cutAtMs) / T - limit).toBeLessThan(1.3);
      expect(seen[2]).toEqual(limit > 0 ? ['isolated', lost] : [lost]);
    }),
  );
});

test(`under 'root', a root that has lost all evicts them at the limit, whatever its companion does`, () =>
  onMachines(4, { survivors: 'root', outageMs: 5 * T, companion: 1 }, async (sim, daemons, seen) => {
    sim.partition(daemons.slice(0, 2));
    await sim.sleep(5 * T);
    expect(seen[0]).toEqual(['isolated']);
    await sim.sleep(2 * T);
    expect(daemons[0].view.members).toEqual([0, 1]);
    expect(daemons[0].isolated).toBe(false);
  }));

test(`under 'root', a daemon whose root is killed as it joins does not wait for the outage limit`, () =>
  simulate({ seed: 1, firewalls: true }, async (sim) => {
    const root = await sim.start({ survivors: 'root', keepalive });
    const joiner = await sim.join({ contacts: [root.address] });
    sim.kill(root);
    expect((await joiner.closed).reason).toBe('root-lost');
    expect(sim.now()).toBeLessThan(1.25 * T);
  }));

test.each([
  [1, [2, 3]],
  [undefined, [0, 1, 2, 3]],
])('with %s as its companion, the founder and rank 1 crash', (companion, members) =>
  onMachines(4, { companion }, async (sim, daemons) => {
    for (const daemon of daemons.slice(0, 2)) sim.crash(daemon);
    await sim.sleep(3 * T);
    expect(daemons[2].view.members).toEqual(members);
  }),
);

test.each(upTo(12))(
  'with random links cut for good, a majority goes on if one member hears all others (%i)',
  (seed) =>
    simulate({ seed, maxEvents: 100_000 }, async (sim) => {
      const daemons = await sim.overlay(5, { keepalive, outageMs: 8 * T });
      const hub = daemons[1 + (seed % 4)];
      const open = new Set(daemons);
      for (const daemon of daemons) void daemon.closed.then(() => open.delete(daemon));
      for (const a of daemons) {
        for (const b of daemons.slice(a.rank + 1))
          if (a !== hub && b !== hub && sim.random() < 0.7) sim.cutLink(a, b);
      }
      await sim.sleep(14 * T);
      expect(open.size).toBeGreaterThanOrEqual(3);
      for (const { view } of open) expect(view.members).toEqual([...open].map(({ rank }) => rank));
    }),
);

describe('firewalls', () => {
  test.each(['reset', 'icmp', 'no-route'])('a short reject (%s) costs nobody', (form) =>
    onMachines(5, { radix: 2 }, async (sim, daemons, seen) => {
      timeXcasts(sim, daemons[0]);
      const heal = sim.reject(daemons.slice(0, 2), form);
      await sim.sleep(0.6 * T);
      heal();
      await sim.sleep(3 * T);
      expect(seen.flat()).toEqual([]);
    }),
  );

  test.each(['majority', 'quorum'])('under %s a smaller side that is rejected for good closes', (survivors) =>
    onMachines(5, { survivors }, async (sim, daemons, seen) => {
      sim.reject(daemons.slice(0, 2));
      await sim.sleep(20 * T);
      expect(seen.slice(0, 2)).toEqual([0, 1].map(() => ['isolated', 'outnumbered']));
      expect(daemons[2].view.deaths.map(({ cause }) => cause)).toEqual(['silent', 'silent']);
    }),
  );

  test(`under 'quorum' it closes even if it saw a kill as the rejects began`, () =>
    onMachines(7, { survivors: 'quorum' }, async (sim, daemons, seen) => {
      sim.reject([daemons[0], daemons[6]]);
      sim.kill(daemons[0]);
      await sim.sleep(20 * T);
      expect(seen[6]).toEqual(['isolated', 'outnumbered']);
      expect(daemons[1].view.members).toEqual([1, 2, 3, 4, 5]);
    }));

  test.each([0, 1, 6])('killed daemon %i is proved dead in milliseconds', (rank) =>
    onMachines(7, { radix: 2, survivors: 'quorum' }, async (sim, daemons) => {
      sim.kill(daemons[rank]);
      await sim.sleep(30);
      expect(daemons[3].view.deaths).toMatchObject([{ rank, cause: 'gone' }]);
    }),
  );

  test.each(upTo(7))(`under 'majority', daemon %i outlives the killing of all others`, (rank) =>
    onMachines(7, { radix: 2 }, async (sim, daemons) => {
      for (const daemon of daemons) if (daemon.rank !== rank) sim.kill(daemon);
      await sim.sleep(17 * T);
      expect(daemons[rank].view.members).toEqual([rank]);
      await daemons[rank].xcast('tick', null);
    }),
  );

  test('without keepalives, a kill that nobody saw is found out at the outage limit', () =>
    onMachines(7, { radix: 2, keepalive: { timeMs: 0 }, outageMs: 60_000 }, async (sim, daemons) => {
      for (const rank of [1, 3]) sim.kill(daemons[rank]);
      await sim.sleep(70_000);
      expect(daemons[0].view.failed).toEqual([1, 3]);
    }));
});

test('a root whose machine wakes holds no lease, and orders nothing', () =>
  onMachines(3, {}, async (sim, [root, other]) => {
    const delivered = [];
    root.subscribe('late', (word) => delivered.push(word));
    const wake = sim.suspend(root);
    await sim.until(() => other.view.root !== 0);
    const heal = sim.cut(root);
    wake();
    expect(controlOf(root).inTouch).toBe(false);
    const xcast = root.xcast('late', 'stale').catch(({ code }) => code);
    await sim.sleep(T / 2);
    heal();
    expect([await xcast, delivered]).toEqual(['CLOSED', []]);
  }));

test('joiners that reuse ranks keep the size, and leave reserved ranks alone', () =>
  simulate({ seed: 1 }, async (sim) => {
    const root = await sim.start({ size: 2 });
    const join = () => sim.join({ contacts: [root.address], reuseRank: true });
    for (const round of upTo(20)) {
      const pair = await Promise.all([join(), join()]);
      expect(pair.map(({ rank, incarnation }) => `${rank}.${incarnation}`).sort()).toEqual(
        [2, 3].map((rank) => `${rank}.${round + 1}`),
      );
      expect(pair[0].overlayId).toBe(root.overlayId);
      sim.kill(pair[0]);
      await pair[1].close();
      await sim.until(() => root.view.members.length === 1);
    }
    expect(root.view.size).toBe(4);
    expect((await sim.start()).overlayId).not.toBe(root.overlayId);
  }));
