import { describe, expect } from 'vitest';
import { errorOf, onOverlay } from './simulated.ts';

const all = (daemons, call) => Promise.all(daemons.map(call));
const dataOf = ({ data }) => Object.fromEntries(data);

describe('a fence', () => {
  onOverlay(
    'pairs calls of one name in order, also when they are made at once',
    { size: 4 },
    async (daemons) => {
      const rounds = await all(daemons, (each) => all([0, 1, 2], (nth) => each.fence('f', { data: nth })));
      for (const results of rounds) {
        expect(results.map(({ data }) => [...data.values()])).toEqual(
          [0, 1, 2].map((nth) => [nth, nth, nth, nth]),
        );
      }
    },
  );

  onOverlay(
    'runs side by side under one name for lists that do not overlap',
    { size: 4 },
    async (daemons) => {
      const results = await all(daemons, (each) =>
        each.fence('f', { data: 1, members: each.rank < 2 ? [0, 1] : [2, 3] }),
      );
      expect(results.map(({ data }) => [...data.keys()])).toEqual([
        [0, 1],
        [0, 1],
        [2, 3],
        [2, 3],
      ]);
    },
  );

  onOverlay(
    'tells everyone of differing policies, and the next round works',
    { size: 3 },
    async (daemons) => {
      const errors = await all(daemons, (each) =>
        errorOf(each.fence('f', { onFailure: each.rank ? 'error' : 'continue' })),
      );
      expect(errors.map(({ code }) => code)).toEqual(Array(3).fill('FENCE_MISMATCH'));
      expect((await all(daemons, (each) => each.fence('f', { data: 1 })))[0].data.size).toBe(3);
    },
  );

  onOverlay(
    'tells of differing lists at once, and tells a latecomer too',
    { size: 3 },
    async (daemons, sim) => {
      const [a, b, c] = daemons;
      const errors = await all(
        [a.fence('f', { members: [0, 1] }), b.fence('f', { members: [0, 1, 2] })],
        errorOf,
      );
      await sim.sleep(100);
      errors.push(await errorOf(c.fence('f', { members: [0, 1, 2] })));
      expect(errors.map(({ code }) => code)).toEqual(Array(3).fill('FENCE_MISMATCH'));
      expect((await all(daemons, (each) => each.fence('f', { data: 1 })))[2].data.size).toBe(3);
    },
  );

  onOverlay(
    'names who had not arrived when aborted, and keeps the rounds paired',
    { size: 8 },
    async (daemons) => {
      const late = [daemons[2], daemons[5]];
      const leaf = daemons[7];
      const controller = new AbortController();
      const early = all(
        daemons.filter((each) => each !== leaf && !late.includes(each)),
        (each) => each.fence('f', { data: 'first' }),
      );
      const aborted = errorOf(leaf.fence('f', { data: 'first', signal: controller.signal }));
      controller.abort();
      expect(await aborted).toMatchObject({
        code: 'ABORTED',
        failed: [2, 5],
        message: expect.stringContaining('daemons 2, 5'),
      });
      const second = leaf.fence('f', { data: 'second' });
      await all(late, (each) => each.fence('f', { data: 'first' }));
      expect(new Set((await early)[0].data.values())).toEqual(new Set(['first']));
      await all(daemons.slice(0, 7), (each) => each.fence('f', { data: 'second' }));
      expect([...(await second).data.values()]).toEqual(Array(8).fill('second'));
    },
  );

  onOverlay('is aborted promptly though the root is silent', { size: 3 }, async ([root, other], sim) => {
    const controller = new AbortController();
    sim.pause(root);
    const aborted = errorOf(other.fence('f', { signal: controller.signal }));
    const startMs = sim.now();
    controller.abort();
    expect(await aborted).toMatchObject({ code: 'ABORTED', failed: [0, 2] });
    expect(sim.now() - startMs).toBeLessThan(1100);
  });

  onOverlay(
    'drops one that leaves, and fails one that dies',
    { size: 4 },
    async ([a, b, leaver, victim], sim) => {
      const results = all([a, b], (each) => each.fence('f', { data: each.rank, onFailure: 'continue' }));
      const errors = all([a, b], (each) => errorOf(each.fence('g')));
      await leaver.close();
      sim.kill(victim);
      for (const result of await results)
        expect([dataOf(result), result.failed]).toEqual([{ 0: 0, 1: 1 }, [3]]);
      for (const error of await errors) expect(error).toMatchObject({ code: 'FENCE_FAILED', failed: [3] });
    },
  );

  onOverlay(
    'keeps the data of one that entered and then died',
    { size: 4 },
    async ([a, b, c, victim], sim) => {
      const early = a.fence('f', { data: 0 });
      void victim.fence('f', { data: 3 }).catch(() => {});
      await sim.sleep(100);
      sim.kill(victim);
      await sim.until(() => b.view.failed.length > 0);
      await all([b, c], (each) => each.fence('f', { data: each.rank }));
      expect(dataOf(await early)).toEqual({ 0: 0, 1: 1, 2: 2, 3: 3 });
    },
  );

  onOverlay(
    'awaits a named rank that has yet to join, and fails one that is dead',
    { size: 2 },
    async ([root, victim], sim) => {
      sim.kill(victim);
      await sim.until(() => root.view.failed.length > 0);
      const options = { members: [0, 1, 2], onFailure: 'continue', data: true };
      const result = root.fence('f', options);
      await (await sim.join({ contacts: [root.address] })).fence('f', options);
      expect([dataOf(await result), (await result).failed]).toEqual([{ 0: true, 2: true }, [1]]);
    },
  );

  onOverlay(`puts a later joiner's call in the next round`, { size: 2 }, async ([a, b], sim) => {
    const first = a.fence('f', { data: 1 });
    const joiner = await sim.join({ contacts: [a.address] });
    const joined = joiner.fence('f', { data: 2 });
    await b.fence('f', { data: 1 });
    expect(dataOf(await first)).toEqual({ 0: 1, 1: 1 });
    await all([a, b], (each) => each.fence('f', { data: 2 }));
    expect(dataOf(await joined)).toEqual({ 0: 2, 1: 2, 2: 2 });
  });

  onOverlay('refuses bad options by name, and too much data', { size: 1 }, async ([root]) => {
    expect((await errorOf(root.fence('f', { members: [1] }))).message).toMatch(/own rank/);
    expect((await errorOf(root.fence('f', { onFailure: 'ignore' }))).message).toMatch(/onFailure/);
    expect((await errorOf(root.fence('f', { member: [0] }))).message).toMatch(/no "member"/);
    expect((await errorOf(root.fence('f', { data: Buffer.alloc(17 << 20) }))).code).toBe('TOO_LARGE');
    expect((await root.fence('f')).failed).toEqual([]);
  });
});

describe('a group', () => {
  onOverlay('has one id, and its xcasts reach its members alone', { size: 4 }, async (daemons) => {
    const heard = [];
    for (const each of daemons) each.subscribe('t', () => heard.push(each.rank));
    const form = () => all([daemons[1], daemons[3]], (each) => each.group('g', { members: [1, 3] }));
    const [[a, b], [again]] = [await form(), await form()];
    expect([a.id, a.members]).toEqual([b.id, [1, 3]]);
    expect(again.id).not.toBe(a.id);
    await a.xcast('t', null);
    expect(heard).toEqual([1, 3]);
    await a.close();
    expect((await errorOf(a.fence('f'))).code).toBe('CLOSED');
  });

  onOverlay('does not take a new incarnation for its dead member', { size: 3 }, async (daemons, sim) => {
    const [a, b] = await all(daemons, (each) => each.group('g'));
    sim.kill(daemons[2]);
    const reborn = await sim.join({ contacts: [daemons[0].address], rank: 2 });
    const heard = [];
    reborn.subscribe('t', (payload) => heard.push(payload));
    const results = await all([a, b], (each) => each.fence('f', { onFailure: 'continue' }));
    expect(results.map(({ failed }) => failed)).toEqual([[2], [2]]);
    await a.xcast('t', 'group');
    await daemons[0].xcast('t', 'all');
    expect(heard).toEqual(['all']);
  });
});
