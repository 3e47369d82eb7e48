// Histories in which something that should go on could get stuck behind something else.
import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import { deferred } from '../../lib/promises.ts';
import { simulate } from '../../sim/index.ts';
import { found, join } from '../support/daemons.ts';

const upTo = (count) => Array.from({ length: count }, (_, at) => at);
const inSimulation = (run) => () => simulate({ seed: 1 }, run);

describe('a handler that awaits a message larger than the window, on its own topic', () => {
  const limits = { windowBytes: 4096, chunkBytes: 1024 };
  const large = Buffer.alloc(20_000, 7);

  test(
    'finishes an xcast, though someone joins in the middle',
    inSimulation(async (sim) => {
      const [root, other] = await sim.overlay(2, { limits });
      const seen = [];
      other.subscribe('t', (payload) => (payload === 'go' ? other.xcast('t', large) : seen.push(payload)));
      await root.xcast('t', 'go');
      await sim.join({ contacts: [root.address] });
      await sim.until(() => seen.length > 0);
      expect(seen).toEqual([large]);
    }),
  );

  test(
    'finishes a send to one that does the same',
    inSimulation(async (sim) => {
      const pair = await sim.overlay(2, { limits });
      const seen = [];
      for (const daemon of pair) {
        daemon.subscribe('t', (payload, { from }) =>
          payload === 'go' ? daemon.send(from, 't', large) : seen.push(payload),
        );
      }
      await Promise.all(pair.map((daemon) => daemon.send(1 - daemon.rank, 't', 'go')));
      await sim.until(() => seen.length === 2);
      expect(seen).toEqual([large, large]);
    }),
  );
});

describe('close', () => {
  test(
    'ends a root that has fence outcomes still to apply',
    inSimulation(async (sim) => {
      const root = await sim.start();
      root.subscribe('t', () => {});
      const fence = root.fence('a');
      root.xcast('t', 1).catch(() => {});
      await fence;
      await root.close({ timeoutMs: 0 });
      expect(await root.closed).toEqual({ reason: 'closed' });
    }),
  );

  test(
    'does not wait for packets that a replay has delivered',
    inSimulation(async (sim) => {
      const daemons = await sim.overlay(4, { radix: 2 });
      sim.kill(daemons[1]);
      await daemons[3].send(2, 't', 'replayed');
      expect(daemons[3].stats().messagesReplayed).toBe(1);
      const startMs = sim.now();
      await daemons[3].close();
      expect(sim.now() - startMs).toBeLessThan(1000);
    }),
  );
});

describe('a majority goes on', () => {
  test.each([[[1, 2, 3]], [[2, 3, 4]]])('when the root loses its links to %j', (lost) =>
    simulate({ seed: 1 }, async (sim) => {
      const [root, ...others] = await sim.overlay(5);
      for (const rank of lost) sim.cutLink(root, others[rank - 1]);
      expect((await root.closed).reason).toBe('outnumbered');
      const results = await Promise.all(
        others.map((each) => each.fence('after', { data: 1, onFailure: 'continue' })),
      );
      for (const { data } of results) expect([...data.keys()]).toEqual([1, 2, 3, 4]);
    }),
  );

  test(
    'when the root can send but not hear',
    inSimulation(async (sim) => {
      const [root, ...others] = await sim.overlay(3, { radix: 2 });
      sim.cut(root, 'in');
      await sim.until(() => others.every(({ view }) => view.root === 2));
      expect(others[0].view.members).toEqual([1, 2]);
    }),
  );
});

describe('on the real loop', () => {
  test.each(['send', 'xcast'])('timers run during a burst of quick handlers, by %s', async (kind) => {
    const root = await found();
    const peer = await join(root);
    let handled = 0;
    const seenByTimer = deferred();
    peer.subscribe('t', () => {
      if (handled++ === 0) setTimeout(() => seenByTimer.resolve(handled), 0);
      for (const endMs = performance.now() + 1; performance.now() < endMs; );
    });
    await Promise.all(
      upTo(300).map((nth) => (kind === 'send' ? root.send(1, 't', nth) : root.xcast('t', nth))),
    );
    expect(await seenByTimer.promise).toBeLessThan(100);
  });

  test('calls that share a signal share one listener, and leave none', async () => {
    const root = await found();
    const { signal } = new AbortController();
    const sends = upTo(100).map((nth) => root.send(0, 't', nth, { signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(sends);
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });
});
