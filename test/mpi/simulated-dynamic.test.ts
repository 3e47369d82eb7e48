// Spawns, names and connections on whole daemons in the simulator. Histories of jobs add faults to spawns.

import { expect, test } from 'vitest';
import { MPI_LIMITS } from '../../lib/jobs/mpi/limits.ts';
import { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import { Random } from '../../sim/world/random.ts';
import { hostOn, program, specOn } from '../jobs/specs.ts';
import { type Script, type ScriptedRank, withDaemons } from './simulated-world.ts';

const bytes = (text: unknown) => Buffer.from(String(text));
const isChild = ({ job }: ScriptedRank) => job.world.origin !== null;

function orderOf(count: number, hosts: object[] = [], oversubscribe = false) {
  const programs = [{ ...program('child'), count, path: null, hosts }];
  return { type: 'spawn', programs, values: [], oversubscribe };
}

/** One rank on daemon 1, in a job that has two slots on each of the daemons 1 and 2. */
function roomySpec(policy = {}) {
  return specOn([1], 1, policy, { hosts: [hostOn(1, 2), hostOn(2, 2)] });
}

test.each([
  ['free slots in the order of the hosts', orderOf(3), ['h1', 'h2', 'h2']],
  [
    'the hosts that it names',
    orderOf(2, [
      { name: 'h2.example', most: 1 },
      { name: 'h1', most: null },
    ]),
    ['h2', 'h1'],
  ],
  ['more if it may oversubscribe', orderOf(5, [], true), ['h1', 'h2', 'h2', 'h2', 'h1']],
  ['nothing if the slots are too few', orderOf(4), []],
  ['nothing on a host that the job lacks', orderOf(1, [{ name: 'h3', most: null }], true), []],
])('a spawn takes %s', async (_, order, hosts) => {
  let placed: string[] | undefined;
  const script: Script = async (rank) => {
    if (isChild(rank)) return;
    const { world } = await rank.ask(order);
    placed = world ? rank.job.world.viewOf(world)!.ranks.map(({ host }) => host) : [];
  };
  const result = await withDaemons(4, {}, script, ({ submit }) => submit(roomySpec()));
  expect(placed).toEqual(hosts);
  expect(result).toMatchObject({ status: 0, size: 1 + hosts.length, succeeded: 1 + hosts.length });
});

test.each([
  [MPI_LIMITS.slotWaitMs / 2, 'spawned'],
  [MPI_LIMITS.slotWaitMs * 2, 'refused'],
])('a spawn that needs the slots of ranks which run for %i ms more is %s', async (lifeMs, type) => {
  let answer;
  const script: Script = async (rank) => {
    if (isChild(rank)) return rank.sleep(lifeMs).then(() => 0);
    await rank.ask(orderOf(3));
    answer = await rank.ask(orderOf(3));
  };
  expect(await withDaemons(3, {}, script, ({ submit }) => submit(roomySpec()))).toMatchObject({ status: 0 });
  expect(answer).toMatchObject({ type });
});

test('a spawn waits for a host without a daemon no longer than the job would', async () => {
  let answer;
  const script: Script = async (rank) => void (answer = await rank.ask(orderOf(1)));
  const universe = {
    size: 2,
    hosts: [{ name: 'h1' }, { name: 'unreachable', slots: 1 }],
    oversubscribe: false,
  };
  await withDaemons(2, {}, script, ({ submit }) =>
    submit(specOn([1], 1, { hostWaitMs: 1000 }, { universe })),
  );
  expect(answer).toEqual({ type: 'refused' });
});

test('each rank gets the answer to its own request, and a name goes with its job', async () => {
  const found: string[] = [];
  const script: Script = async (rank) => {
    const key = `name ${rank.rank}`;
    await rank.sleep(100 * rank.rank);
    expect(await rank.ask({ type: 'publish', key, value: bytes(rank.rank), once: false })).toEqual({
      type: 'done',
    });
    await rank.fence('published');
    found[rank.rank] = String((await rank.ask({ type: 'lookup', key: `name ${(rank.rank + 1) % 3}` })).value);
    expect(await rank.ask({ type: 'publish', key, value: bytes(0), once: false })).toEqual({ type: 'taken' });
  };
  await withDaemons(4, {}, script, async ({ submit }) => {
    for (const _ of [1, 2]) expect(await submit(specOn([1, 2, 3]))).toMatchObject({ status: 0 });
  });
  expect(found).toEqual(['1', '2', '0']);
});

/** What one side of a port does under Open MPI. Resolves to the other side's value. */
async function swap(rank: ScriptedRank, random: Random, own: string, other: string, value: unknown) {
  await rank.sleep(random.below(20));
  await rank.ask({ type: 'publish', key: own, value: bytes(value), once: true });
  await rank.sleep(random.below(20));
  const lookup = { type: 'lookup', key: other, inExchangeFor: own } as const;
  const found = await new Promise((resolve) => rank.job.requests.awaitName(rank.rank, lookup, resolve));
  return String(found.value);
}

test('a rank whose threads accept at three ports at once meets the client of each', async () => {
  for (let seed = 0; seed < 10; seed++) {
    const random = new Random(seed);
    const met: string[] = [];
    const meet = async (rank: ScriptedRank, port: number, own: string, other: string) =>
      met.push(`${port} ${own} ${await swap(rank, random, `${port}:${own}`, `${port}:${other}`, rank.rank)}`);
    const script: Script = async (rank) => {
      if (rank.rank > 0) await meet(rank, rank.rank, 'connect', 'accept');
      else await Promise.all([1, 2, 3].map((port) => meet(rank, port, 'accept', 'connect')));
      await rank.fence('done');
    };
    await withDaemons(5, {}, script, ({ submit }) => submit(specOn([1, 2, 3, 4])), seed);
    expect(met.sort()).toEqual([1, 2, 3].flatMap((port) => [`${port} accept ${port}`, `${port} connect 0`]));
  }
});

test("a server and its many clients take each other's names in pairs", async () => {
  for (let seed = 1; seed <= 10; seed++) {
    const random = new Random(seed);
    const [served, called]: [string[], string[]] = [[], []];
    const script: Script = async (rank) => {
      if (rank.rank > 0)
        called.push(`${await swap(rank, random, 'connect', 'accept', rank.rank)} ${rank.rank}`);
      else
        for (const turn of [1, 2, 3])
          served.push(`${turn} ${await swap(rank, random, 'accept', 'connect', turn)}`);
      await rank.fence('done');
    };
    await withDaemons(5, {}, script, ({ submit }) => submit(specOn([1, 2, 3, 4])), seed);
    expect(called.sort()).toEqual(served);
    expect(served).toHaveLength(3);
  }
});

test.each([
  [
    'while they are connected',
    false,
    { status: 1, message: expect.stringContaining('without rank 0 of job 2') },
  ],
  ['after they have disconnected', true, { status: 0 }],
])("another job's rank that fails %s", async (_, disconnects, expected) => {
  const members = [1, 2].map((job) => ({
    world: { job, attempt: 1, spawn: 0 },
    ranks: [[0, 1]] as [number, number][],
  }));
  const script: Script = async (rank) => {
    const mpi = new MpiRank(rank.job, 0);
    mpi.initialize();
    await rank.sleep(500);
    for (const purpose of disconnects ? ['connect', 'disconnect'] : ['connect'])
      await new Promise((resolve) => mpi.meet({ purpose, members }, resolve));
    if (rank.job.world.id.job === 2) return 3;
    await rank.sleep(1000);
  };
  const [first] = await withDaemons(3, {}, script, ({ submit }) =>
    Promise.all([1, 2].map((daemon) => submit(specOn([daemon])))),
  );
  expect(first).toMatchObject(expected);
});

test('a host that the job log reaches late still meets the ranks that it has only heard of', async () => {
  let children;
  const cards: string[] = [];
  const script: Script = async (rank) => {
    const { job } = rank;
    if (isChild(rank)) job.cards.set(0, bytes('address'));
    else if (rank.rank === 0) children = (await rank.ask(orderOf(1))).world;
    else {
      while (!children) await rank.sleep(1);
      await new Promise<void>((resolve) => job.catchUpWith([children], 1, resolve));
      cards.push(
        String(await new Promise((resolve) => job.meetings.cardOf(1, { world: children, rank: 0 }, resolve))),
      );
    }
    await rank.sleep(5000);
  };
  await withDaemons(3, {}, script, ({ submit, delayJobLog }) => {
    delayJobLog(2, 300);
    return submit(specOn([1, 2], 1, {}, { hosts: [hostOn(1, 2), hostOn(2)] }));
  });
  expect(cards).toEqual(['address']);
});
