import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PlacementError, place } from '../../lib/jobs/placement/placement.ts';

/** The rules applied one rank at a time, with no thought for speed. Null is a refusal. */
function naivePlace({ hosts, counts, kind, perHost, rankBy, oversubscribe }) {
  const load = hosts.map(() => 0);
  const ranks: { host: string; program: number }[] = [];
  for (const [program, asked] of counts.entries()) {
    const mine = hosts.map(() => 0);
    const below = (limit: string) => (index: number) => load[index] < hosts[index][limit];
    const free = hosts.reduce((sum, host, index) => sum + Math.max(0, host.slots - load[index]), 0);
    const count = asked ?? (kind === 'ppr' ? perHost * hosts.length : free);
    if (count === 0) return null;
    const first = (fits) => [...hosts.keys()].find(fits);
    const inTurn = () => {
      let last = -1;
      return (fits) => (last = first((index) => index > last && fits(index)) ?? first(fits));
    };
    const [within, beyond, numbering] = [kind === 'node' ? inTurn() : first, inTurn(), inTurn()];
    for (let placed = 0; placed < count; placed++) {
      let index: number | undefined;
      if (kind === 'ppr') {
        index = first((candidate) => mine[candidate] < perHost);
        if (index !== undefined && !below(oversubscribe ? 'maxSlots' : 'slots')(index)) return null;
      } else {
        index = within(below('slots')) ?? (oversubscribe ? beyond(below('maxSlots')) : undefined);
      }
      if (index === undefined) return null;
      load[index]++;
      mine[index]++;
    }
    for (let numbered = 0; numbered < count; numbered++) {
      const index = (rankBy === 'node' ? numbering : first)((candidate) => mine[candidate] > 0)!;
      mine[index]--;
      ranks.push({ host: hosts[index].name, program });
    }
  }
  return ranks;
}

const small = (max: number) => fc.integer({ min: 1, max });
const cases = fc.record({
  hosts: fc
    .array(fc.tuple(small(5), fc.constantFrom(0, 1, 3, Infinity)), { minLength: 1, maxLength: 6 })
    .map((hosts) =>
      hosts.map(([slots, more], index) => ({ name: `h${index}`, slots, maxSlots: slots + more })),
    ),
  counts: fc.array(fc.option(small(12), { nil: undefined }), { minLength: 1, maxLength: 3 }),
  kind: fc.constantFrom('slot', 'node', 'ppr'),
  perHost: small(3),
  rankBy: fc.constantFrom('slot', 'node'),
  oversubscribe: fc.boolean(),
});

test('placement agrees with its naive twin, in what it places and in what it refuses', () => {
  let placed = 0;
  const agrees = fc.property(cases, (given) => {
    const { hosts, counts, kind, perHost, rankBy, oversubscribe } = given;
    const layout = { kind, hosts: hosts.map((host) => ({ ...host, ranks: perHost })) };
    const programs = counts.map((count) => ({ count, layout, pool: 0 }));
    const fast = () => place(programs, { rankBy, oversubscribe, maxRanks: 1000 });
    const expected = naivePlace(given);
    if (expected === null) {
      expect(fast).toThrow(PlacementError);
    } else {
      expect(fast()).toEqual(expected);
      placed++;
    }
  });
  fc.assert(agrees, { seed: 5, numRuns: 4000 });
  expect(placed).toBeGreaterThan(1000);
});

test('the programs of a job take the entries of a sequence in turn', () => {
  const layout = { kind: 'seq', sequence: ['a', 'b', 'a', 'c'] } as const;
  const programs = [1, undefined].map((count) => ({ count, layout, pool: 0 }));
  const ranks = place(programs, { rankBy: 'slot', oversubscribe: false, maxRanks: 10 });
  expect(ranks.map(({ host, program }) => host + program)).toEqual(['a0', 'b1', 'a1', 'c1']);
});

test('a job past the limit on ranks is refused before any is placed', () => {
  const layout = { kind: 'slot', hosts: [{ name: 'a', slots: 1e12, maxSlots: Infinity }] } as const;
  const policy = { rankBy: 'slot', oversubscribe: false, maxRanks: 1000 } as const;
  expect(() => place([{ count: undefined, layout, pool: 0 }], policy)).toThrow('at most 1000 ranks');
});
