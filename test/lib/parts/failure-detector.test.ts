import { expect, test } from 'vitest';
import { FailureDetector } from '../../../lib/overlay/consensus/root/failure-detector.ts';
import { logOf, rosterOf, TIMING, World } from './world.ts';

const { timeoutMs, tickMs, suspectMs } = TIMING;

/** The root of 7 daemons has been told at time 0 that rank 1 is out of reach. Ranks 3 and 5 are below it. */
function suspecting({ living, holdsLease = () => true, promised = 1 }) {
  const world = new World();
  const roster = rosterOf(7);
  const seen = { verdicts: new Map(), vouches: [], terms: [], called: [] };
  const nobody = new Set();
  const tree = { edges: [{ child: 1, sinceMs: 0, heard: true }] };
  for (const rank of living) {
    world.daemon(rank, logOf(roster), {
      greet(channel, hello, links) {
        seen.called.push(rank);
        links.accept(channel, hello, { pinged: (ping) => seen.vouches.push(ping.vouchedAtMs), ended() {} });
        channel.tell({
          type: 'standing',
          standing: {
            role: 'member',
            promised,
            ballot: 'none',
            log: null,
            viewTerm: 1,
            isolated: false,
            outnumbered: false,
            pulse: null,
          },
        });
      },
    });
  }
  const turn = () => {
    for (const { rank, ...verdict } of detector.review(tree, nobody)) {
      if (!seen.verdicts.has(rank)) seen.verdicts.set(rank, { ...verdict, atMs: world.nowMs });
    }
  };
  const root = world.daemon(0, logOf(roster), { turn, holdsLease });
  const detector = new FailureDetector({
    ...root,
    lease: {
      get heartbeat() {
        return { pulse: null, vouchedAtMs: world.nowMs };
      },
    },
    term: { raise: (term) => seen.terms.push(term) },
  });
  return { world, detector, tree, root, ...seen };
}

test.each([true, false])('a refusal is a death at once, excused only under a lease (%s)', (lease) => {
  const { world, verdicts, called } = suspecting({ living: [3, 5], holdsLease: () => lease });
  world.run(10);
  expect([...verdicts]).toMatchObject([[1, { cause: 'gone', excused: lease }]]);
  expect(called).toEqual([]);
});

test('a silent subtree is dead after one timeout, and no sooner', () => {
  const { world, verdicts, detector } = suspecting({ living: [1, 3, 5] });
  world.cut(1, 3, 5);
  world.run(timeoutMs - 1);
  expect([verdicts.size, detector.doubts(1), detector.doubts(2)]).toEqual([0, true, false]);
  world.run(2 * tickMs);
  expect([...verdicts]).toMatchObject([1, 3, 5].map((rank) => [rank, { cause: 'silent', excused: false }]));
});

test('those below a silent daemon are spared if they answer', () => {
  const { world, verdicts, detector } = suspecting({ living: [1, 3, 5] });
  world.cut(1);
  world.run(2 * timeoutMs);
  expect([...verdicts.keys()]).toEqual([1]);
  expect([1, 2, 3].map((rank) => detector.reached(rank, timeoutMs))).toEqual([false, true, true]);
});

test('an edge that heals in time costs nobody, and ends the checks', () => {
  const { world, verdicts, tree, root } = suspecting({ living: [1, 3, 5] });
  world.cut(1, 3, 5);
  world.run(timeoutMs - suspectMs);
  tree.edges = [];
  world.run(2 * timeoutMs);
  expect([verdicts.size, root.loop.openChannels]).toEqual([0, 0]);
});

test('a daemon that only the root can reach is evicted, after its lease has run out', () => {
  const { world, verdicts, vouches } = suspecting({ living: [1] });
  world.run(2 * timeoutMs);
  const { cause, atMs } = verdicts.get(1);
  expect(cause).toBe('silent');
  expect(atMs).toBeGreaterThanOrEqual(timeoutMs);
  expect(vouches.length).toBeGreaterThan(3);
  expect(Math.max(...vouches) + TIMING.leaseMs).toBeLessThan(atMs);
});

test('the root learns of a newer term from a suspect', () => {
  const { world, terms } = suspecting({ living: [1], promised: 4 });
  world.run(10);
  expect(terms).toEqual([4]);
});
