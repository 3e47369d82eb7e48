import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { routingTree, Tree } from '../../lib/overlay/consensus/tree.ts';

const cases = JSON.parse(readFileSync(new URL('../cases/tree.json', import.meta.url), 'utf8'));
const upTo = (count) => Array.from({ length: count }, (_, at) => at);

/** The naive twin: lays the full tree out level by level, then lets ranks die one at a time. */
function naiveParents({ size, radix, root, deaths }) {
  const below = upTo(size).map(() => []);
  const above = [null];
  for (let level = [0]; level.length > 0; level = level.flatMap((seat) => below[seat])) {
    const width = radix ** depthOf(level[0]);
    for (const seat of level) {
      below[seat] = upTo(radix)
        .map((nth) => seat + (nth + 1) * width)
        .filter((child) => child < size);
      for (const child of below[seat]) above[child] = seat;
    }
  }
  function depthOf(seat) {
    return seat === 0 ? 0 : 1 + depthOf(above[seat]);
  }
  const occupants = upTo(size);
  [occupants[0], occupants[root]] = [root, 0];
  for (const rank of deaths) {
    for (let seat = occupants.indexOf(rank); seat !== undefined; ) {
      const source = below[seat].findLast((child) => occupants[child] !== null);
      occupants[seat] = source === undefined ? null : occupants[source];
      seat = source;
    }
  }
  return upTo(size).map((rank) =>
    occupants.indexOf(rank) > 0 ? occupants[above[occupants.indexOf(rank)]] : null,
  );
}

const trees = fc.integer({ min: 1, max: 70 }).chain((size) =>
  fc.record({
    size: fc.constant(size),
    radix: fc.integer({ min: 2, max: 6 }),
    root: fc.nat(size - 1),
    deaths: fc.shuffledSubarray(upTo(size)),
  }),
);
const build = ({ size, radix, root, deaths }) =>
  new Tree(size, radix, root, (rank) => !deaths.includes(rank));
const holds = (check) => fc.assert(fc.property(trees, check), { seed: 1, numRuns: 500 });

describe('the routing tree', () => {
  test('agrees with every answer recorded from PRRTE', () => {
    expect(cases.length).toBeGreaterThan(200);
    for (const { n, radix, failed, parents } of cases) {
      const tree = routingTree({ size: n, radix, absent: failed });
      expect({ n, radix, failed, parents: upTo(n).map((rank) => tree.parent(rank)) }).toEqual({
        n,
        radix,
        failed,
        parents,
      });
    }
  });

  test('is what promotions give, in whatever order the deaths come', () => {
    holds((shape) => {
      const tree = build(shape);
      expect(upTo(shape.size).map((rank) => tree.parent(rank))).toEqual(naiveParents(shape));
    });
  });

  test('has children, paths and subtrees that fit its parents', () => {
    holds((shape) => {
      const tree = build(shape);
      const living = upTo(shape.size).filter((rank) => !shape.deaths.includes(rank));
      for (const rank of living) {
        expect(tree.children(rank)).toEqual(living.filter((other) => tree.parent(other) === rank));
        const path = tree.path(living[0], rank);
        expect(path.at(-1)).toBe(rank);
        expect(path).toEqual(tree.path(rank, living[0]).reverse());
      }
      expect(tree.subtree(tree.root).sort((a, b) => a - b)).toEqual(living);
    });
  });

  test('names each next root in its succession', () => {
    holds((shape) => {
      const order = build(shape).succession();
      expect(order.length).toBe(shape.size - shape.deaths.length);
      for (const [dead, heir] of order.entries()) {
        expect(build({ ...shape, deaths: [...shape.deaths, ...order.slice(0, dead)] }).root).toBe(heir);
      }
    });
  });

  test.each([
    [{ size: 4, radix: 1 }, /radix must be/],
    [{ size: 0, radix: 2 }, /size must be/],
    [{ size: 4, radix: 2, absent: [4] }, /a rank in absent/],
    [{ size: 4, radix: 2, failed: [1] }, /no "failed"/],
  ])('refuses %j', (options, message) => {
    expect(() => routingTree(options)).toThrow(message);
  });
});
