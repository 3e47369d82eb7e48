import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Exchange } from '../../lib/jobs/mpi/exchange.ts';
import { MPI_LIMITS } from '../../lib/jobs/mpi/limits.ts';
import type { Bulletin } from '../../lib/jobs/wire/world.ts';
import { toRuns } from '../../lib/overlay/wire/ranks.ts';

const LOST = { kind: 'lost', status: 123 } as const;
const RANKS = [0, 1, 2, 3];

/** Two hosts on one log. The even ranks are on the first. */
function world() {
  const hosts = [0, 1].map(
    (host) =>
      new Exchange({
        announce: (bulletin) => hosts.forEach((each) => each.heard(bulletin)),
        listen() {},
        isLocal: (rank) => rank % 2 === host,
      }),
  );
  return {
    at: (rank: number): Exchange => hosts[rank % 2],
    end: (rank: number) => hosts.forEach((host) => host.rankEnded(rank, LOST)),
  };
}

const calls = fc.record({
  rank: fc.nat(3),
  name: fc.constantFrom('a', 'b'),
  members: fc.constantFrom(RANKS, [0, 1], [1, 2, 3]),
});
const steps = fc.array(fc.oneof({ arbitrary: calls, weight: 12 }, fc.record({ ends: fc.nat(3) })), {
  size: 'large',
  maxLength: 80,
});

test('each call pairs with the same call of every member, or finds that member ended', () => {
  let settled = 0;
  const check = (plan) => {
    const { at, end } = world();
    const ended = new Set<number>();
    const made: { rank: number; key: string; members: number[]; id: number; outcome?: object }[] = [];
    for (const [id, { ends, rank, name, members }] of plan.entries()) {
      if (ends !== undefined) {
        ended.add(ends);
        end(ends);
      } else if (members.includes(rank) && !ended.has(rank)) {
        const call = made[made.push({ rank, key: name + members, members, id }) - 1];
        at(rank).fence({ rank, name, members: toRuns(members), data: Uint8Array.of(id) }, (outcome) => {
          expect(call.outcome).toBeUndefined();
          call.outcome = outcome;
        });
      }
    }
    for (const call of made) {
      const callsOf = (rank: number) => made.filter((other) => other.rank === rank && other.key === call.key);
      const twin = (rank: number) => callsOf(rank)[callsOf(call.rank).indexOf(call)];
      const absent = call.members.filter((rank) => !twin(rank));
      const present = call.members.filter(twin);
      const data = present.map((rank) => [rank, Uint8Array.of(twin(rank).id)]);
      const isOver = absent.every((rank) => ended.has(rank));
      expect(call.outcome).toEqual(isOver ? { serial: expect.any(Number), data, absent } : undefined);
      expect(call.outcome).toEqual(twin(present[0]).outcome);
      if (isOver) settled++;
    }
  };
  fc.assert(fc.property(steps, check), { seed: 1, numRuns: 100 });
  expect(settled).toBeGreaterThan(300);
});

test('a get waits for the put, fails when the owner ends, and still finds what was put before', () => {
  const { at, end } = world();
  const heard: unknown[] = [];
  const get = (key: string) => at(0).get(1, key, (value) => heard.push([key, value?.[0]]));
  get('early');
  get('never');
  get('withdrawn')!();
  at(1).put({ rank: 1, owner: 1, key: 'early', value: Uint8Array.of(7) });
  end(1);
  get('early');
  get('late');
  expect(heard).toEqual([
    ['early', 7],
    ['never', undefined],
    ['early', 7],
    ['late', undefined],
  ]);
});

test('values past the limit are refused on every host, and a smaller value makes room', () => {
  const { at } = world();
  const errors: unknown[] = [];
  const put = (key: string, value: Uint8Array) =>
    at(0).put({ rank: 0, owner: 0, key, value }, (error) => errors.push(error?.code));
  const large = new Uint8Array(MPI_LIMITS.maxWorldBytes / 2);
  put('a', large);
  put('b', large);
  expect(at(1).peek(0, 'b')).toBeUndefined();
  put('a', Uint8Array.of(1));
  put('b', large);
  expect(errors).toEqual([undefined, 'TOO_LARGE', undefined, undefined]);
});

test('a fence with too much data fails for all its members, and the next one works', () => {
  const { at } = world();
  const outcomes: unknown[] = [];
  for (const data of [new Uint8Array(MPI_LIMITS.maxFenceBytes / 2 + 1), null]) {
    for (const rank of [0, 1])
      at(rank).fence({ rank, name: 'f', members: [[0, 2]], data }, (outcome) => outcomes.push(outcome));
  }
  expect(outcomes).toMatchObject([
    { code: 'TOO_LARGE' },
    { code: 'TOO_LARGE' },
    { absent: [] },
    { absent: [] },
  ]);
});

test('a host is congested while a window of its data has not come back from the log', async () => {
  const log: Bulletin[] = [];
  const exchange = new Exchange({ announce: (bulletin) => log.push(bulletin), isLocal: () => true });
  exchange.put({ rank: 0, owner: 0, key: 'k', value: new Uint8Array(MPI_LIMITS.windowBytes) });
  const { congestion } = exchange;
  expect(congestion).toBeInstanceOf(Promise);
  exchange.heard(log[0]);
  await congestion;
  expect(exchange.congestion).toBeUndefined();
});
