// The ranks' exchange on whole daemons in the simulator.

import { describe, expect, test } from 'vitest';
import { RankSession } from '../../lib/jobs/mpi/client-session.ts';
import { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import { TOPICS } from '../../lib/jobs/overlay.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import { specOn } from '../jobs/specs.ts';
import { type Script, withDaemons } from './simulated-world.ts';

const GOES_ON = { onFailure: 'continue', success: 'any' } as const;
const bytes = (text: unknown) => Buffer.from(String(text));

describe('a silent daemon that has no rank of the job', () => {
  /** How long rank 0 takes over `script` on daemons 1 and 2, while 3 is silent. */
  function timeOf(script: Script, { client = 1, meanwhile = (_sim, _daemons) => {} } = {}) {
    let [isDue, tookMs] = [false, -1];
    const timed: Script = async (rank) => {
      while (!isDue) await rank.sleep(10);
      const startMs = rank.daemon.process.now();
      await script(rank);
      if (rank.rank === 0) tookMs = rank.daemon.process.now() - startMs;
    };
    return withDaemons(6, { survivors: 'majority' }, timed, async ({ daemons, submit, ranks }, sim) => {
      void submit(specOn([1, 2]), client).catch(() => {});
      await sim.until(() => ranks.length === 2);
      sim.pause(daemons[3]);
      meanwhile(sim, daemons);
      await sim.sleep(100);
      isDue = true;
      await sim.until(() => tookMs >= 0);
      return tookMs;
    });
  }

  test("does not delay more data than the job log's window", async () => {
    const script: Script = async (rank) => {
      for (let key = 0; key < 10; key++) await rank.put(String(key), Buffer.alloc(500_000));
      await rank.fence('wired');
    };
    expect(await timeOf(script)).toBeLessThan(500);
  });

  test('does not delay a fence by holding up a view', async () => {
    const meanwhile = (sim, daemons) => sim.kill(daemons[4]);
    expect(await timeOf((rank) => rank.fence('met').then(() => 0), { meanwhile })).toBeLessThan(500);
  });

  test("does not delay the end of a rank by leaving the rank's output untaken", async () => {
    const script: Script = async (rank) => {
      if (rank.rank === 1) rank.print('done\n');
      else expect((await rank.fence('met')).absent).toEqual([1]);
    };
    expect(await timeOf(script, { client: 3 })).toBeLessThan(500);
  });
});

describe('a silent daemon that only relays for the job', () => {
  // At radix 2, the way from 3 to 4 leads through 1, 0 and 2.
  const HOSTS = [3, 4, 5];

  /** The times at which rank 0 has passed each of its fences, from the moment of the fault. */
  function timesOf(fault, { lines = 2, ...options } = {}) {
    let faultAtMs = Infinity;
    const times: number[] = [];
    const script: Script = async (rank) => {
      for (let round = 0; round < 200; round++) {
        await rank.put(`key${round}`, bytes(round));
        expect((await rank.fence('step')).absent).toEqual([]);
        expect(String(await rank.get((rank.rank + 1) % HOSTS.length, `key${round}`))).toBe(String(round));
        const sinceMs = rank.daemon.process.now() - faultAtMs;
        if (rank.rank === 0 && sinceMs > 0) times.push(sinceMs);
        await rank.sleep(20);
      }
    };
    return withDaemons(7, { radix: 2, ...options }, script, async ({ daemons, submit, ranks }, sim) => {
      const linksBefore = daemons[3].stats().links;
      const result = submit(specOn(HOSTS), 6);
      await sim.until(() => ranks.length === HOSTS.length);
      await sim.sleep(1000);
      expect(daemons[3].stats().links).toBe(linksBefore);
      faultAtMs = daemons[3].process.now();
      await fault(sim, daemons);
      expect(await result).toMatchObject({ status: 0 });
      await sim.sleep(30_000);
      const linksWithLines = daemons[4].stats().links;
      await sim.sleep(100_000);
      expect(linksWithLines - daemons[4].stats().links).toBe(lines);
      return times;
    });
  }
  const longestGap = (times: number[]) => Math.max(...times.map((ms, at) => ms - (times[at - 1] ?? 0)));

  test.each([
    ['the root, paused', 'pause', 0, 'ack'],
    ['the root, crashed', 'crash', 0, 'ack'],
    ['a daemon below the root, crashed', 'crash', 2, 'ack'],
    ['the root, paused, under the ring strategy', 'pause', 0, 'ring'],
  ])('holds the fences up once, and briefly: %s', async (_, kind, daemon, strategy) => {
    const times = await timesOf((sim, daemons) => void sim[kind](daemons[daemon]), { strategy });
    expect(longestGap(times)).toBeGreaterThan(200);
    expect(longestGap(times)).toBeLessThan(1000);
    expect(times.at(-1)).toBeLessThan(6000);
  });

  test('loses nothing when the direct lines break as well', async () => {
    const times = await timesOf(async (sim, daemons) => {
      sim.pause(daemons[0]);
      for (let resets = 0; resets < 5; resets++) {
        await sim.sleep(900);
        sim.resetLink(daemons[3], daemons[4]);
      }
    });
    expect(longestGap(times)).toBeLessThan(1500);
  });

  test('is waited for where the hosts cannot reach each other', async () => {
    const times = await timesOf(
      async (sim, daemons) => {
        sim.cutLink(daemons[3], daemons[4]);
        const resume = sim.pause(daemons[0]);
        await sim.sleep(5000);
        resume();
      },
      { lines: 0 },
    );
    expect(longestGap(times)).toBeGreaterThan(5000);
    expect(longestGap(times)).toBeLessThan(5500);
  });
});

test("only a job's own hosts get its exchange, and only if a rank uses it", async () => {
  const receiversOf = (script: Script) =>
    withDaemons(5, {}, script, async ({ daemons, submit }) => {
      const receivers = new Set<number>();
      for (const daemon of daemons) {
        daemon.subscribe(TOPICS.messages, ({ type }) => {
          if (type?.startsWith('world')) receivers.add(daemon.rank);
        });
      }
      expect(await submit(specOn([2, 4], 2, GOES_ON))).toMatchObject({ status: 0 });
      return [...receivers].sort((a, b) => a - b);
    });
  expect(await receiversOf((rank) => rank.fence('met').then(() => 0))).toEqual([2, 4]);
  expect(await receiversOf((rank) => rank.sleep(100 * rank.rank).then(() => rank.rank % 2))).toEqual([]);
});

test('a get hears of an end that came before any rank used the exchange', async () => {
  let answers: unknown[] = [];
  const script: Script = async (rank) => {
    if (rank.rank > 0) return rank.rank - 1;
    await rank.sleep(1000);
    answers = [await rank.get(1, 'key'), await rank.get(2, 'key')];
  };
  await withDaemons(4, {}, script, ({ submit }) => submit(specOn([1, 2, 3], 1, GOES_ON)));
  expect(answers).toEqual([undefined, undefined]);
});

test("the job's first connection is told of an earlier failure before its welcome, and only then", async () => {
  const replies: string[] = [];
  const script: Script = async (rank) => {
    if (rank.rank === 1) return 3;
    await rank.sleep(1000);
    new RankSession(rank.job, 0, ({ type }) => void replies.push(type));
    await rank.fence('met');
  };
  await withDaemons(3, {}, script, ({ submit }) => submit(specOn([1, 2], 1, GOES_ON)));
  expect(replies).toEqual(['failure', 'welcome']);
});

test('every host hears the same ends in the same order', async () => {
  const heard: number[][] = [[], [], []];
  const script: Script = async (rank) => {
    if (rank.rank % 4 > 0) return rank.rank % 2;
    const ends = heard[rank.rank / 4];
    rank.job.exchange.watchEnds((peer) => ends.push(peer));
    while (ends.length < 9) await rank.sleep(100);
    await rank.sleep(1000);
  };
  await withDaemons(4, {}, script, ({ submit }) => submit(specOn([1, 2, 3], 4, GOES_ON)));
  const [first, ...others] = heard.map((ends) => ends.slice(0, 9));
  expect(first.toSorted((a, b) => a - b)).toEqual([1, 2, 3, 5, 6, 7, 9, 10, 11]);
  expect(others).toEqual([first, first]);
});

test('a host that dies once its rank has finalized takes no MPI rank with it', async () => {
  let finalized;
  const script: Script = async (rank) => {
    const mpi = new MpiRank(rank.job, rank.rank);
    mpi.initialize();
    await rank.fence('met');
    if (rank.rank === 1) mpi.finalize(finalized);
    await rank.sleep(1000);
  };
  await withDaemons(3, {}, script, async ({ submit, daemons }, sim) => {
    finalized = () => sim.kill(daemons[2]);
    expect(await submit(specOn([1, 2], 1, GOES_ON))).toMatchObject({ status: 0, hostsLost: 1 });
  });
});

test('a host that the job log reaches late loses nothing, and hears of no failure before the policy does', async () => {
  const seen: unknown[] = [];
  const script: Script = async (rank) => {
    await rank.fence('first');
    if (rank.rank === 0) return rank.sleep(1000).then(() => 3);
    rank.job.exchange.watchEnds(() => seen.push(rank.job.world.isCalledOff(1)));
    rank.stop = () => void rank.sleep(500).then(() => rank.end({ kind: 'stopped', status: 143 }));
    return new Promise(() => {});
  };
  await withDaemons(3, {}, script, async ({ submit, delayJobLog }) => {
    delayJobLog(2, 200);
    expect(await submit(specOn([1, 2]))).toMatchObject({ status: 3 });
  });
  expect(seen[0]).toBe(true);
});

test('each attempt of restart-all has a world of its own', async () => {
  const values: string[] = [];
  const script: Script = async (rank) => {
    const { attempt } = rank.job.world.id;
    await rank.put('key', bytes(attempt));
    values.push(`${attempt}:${String(await rank.get(1 - rank.rank, 'key'))}`);
    const { absent } = await rank.fence('met');
    return attempt === 1 ? 1 : absent.length;
  };
  await withDaemons(3, {}, script, async ({ submit, delayJobLog }) => {
    delayJobLog(2, 200);
    const result = await submit(specOn([1, 2], 1, { onFailure: 'restart-all', retries: 1 }));
    expect(result).toMatchObject({ status: 0, attempts: 2 });
  });
  expect(values).toEqual(['1:1', '1:1', '2:2', '2:2']);
});

test('a bug in the exchange ends the job, and no daemon', () =>
  withDaemons(
    3,
    {},
    (rank) => rank.put(7 as never, bytes('a key that is no text')),
    async ({ submit, daemons }) => {
      expect(await submit(specOn([1, 2]))).toMatchObject({
        status: 123,
        message: expect.stringMatching(/ended by a bug in radixrun/),
      });
      expect(daemons.every(({ alive }) => alive)).toBe(true);
    },
  ));

test.each([1, 2])('what a ring loses on its way to daemon %i is sent again', (receiver) => {
  const value = Buffer.alloc(2_000_000, 7);
  const script: Script = async (rank) => {
    if (rank.rank === 1) await rank.put('key', value);
    return value.equals(await rank.get(1, 'key')) ? 0 : 1;
  };
  const strategy = ringStrategy({ maxBytes: 1 });
  return withDaemons(3, { strategy }, script, async ({ submit, daemons }, sim) => {
    // A direct line would bring the data before the ring can lose it.
    sim.cutLink(daemons[1], daemons[2]);
    let losses = 0;
    daemons[receiver].on('loss', () => losses++);
    const release = sim.hold(
      (frame) => frame.receiver.address === daemons[receiver].address && frame.body?.shape === 'chunk',
    );
    const result = submit(specOn([1, 2]));
    await sim.sleep(500);
    sim.resetLink(daemons[0], daemons[receiver]);
    release();
    expect(await result).toMatchObject({ status: 0 });
    expect(losses).toBeGreaterThan(0);
  });
});

const ROUNDS = 8;
const STRATEGIES = {
  ack: () => 'ack',
  'a ring that holds nothing': () => ringStrategy({ maxBytes: 1 }),
};

test.each(Object.keys(STRATEGIES))(
  'under %s, with kills and cuts, all ranks get one outcome of each fence, and no put is lost',
  async (name) => {
    let withAbsentees = 0;
    for (let seed = 0; seed < Number(process.env.SEEDS ?? 15); seed++) {
      const outcomes = Array.from({ length: ROUNDS }, () => new Set<string>());
      const [published, finished, wrong] = [new Set<string>(), new Set<number>(), [] as string[]];
      const script: Script = async (rank) => {
        for (let round = 0; round < ROUNDS; round++) {
          if (rank.rank === seed % 10 && round === seed % ROUNDS) return seed % 3;
          await rank.put(`key${round}`, bytes(rank.rank));
          published.add(`${rank.rank} ${round}`);
          const { serial, data, absent } = await rank.fence('step', bytes(round));
          outcomes[round].add(JSON.stringify([serial, data.map(String), absent]));
          if (data.length + absent.length !== rank.job.size) wrong.push(`fence ${round} lacks a member`);
          for (let peer = 0; peer < rank.job.size; peer++) {
            const isLost = !(await rank.get(peer, `key${round}`)) && published.has(`${peer} ${round}`);
            if (isLost) wrong.push(`put ${round} of rank ${peer} is lost`);
          }
        }
        finished.add(rank.rank);
      };
      const options = { radix: 2, keepalive: 'fast', survivors: 'majority', strategy: STRATEGIES[name]() };
      const scenario = async ({ daemons, submit, ranks, delayJobLog }, sim) => {
        const below = (limit: number) => Math.floor(sim.random() * limit);
        const hosts = [1, 2, 3, 5, 6];
        const client = 4;
        delayJobLog(hosts[below(5)], below(50));
        const result = submit(specOn(hosts, 2, GOES_ON), client);
        await sim.until(() => ranks.length > 0);
        const victims = [1, ...[0, 2, 3, 5, 6].filter(() => sim.random() < 0.3)].slice(below(2)).slice(0, 2);
        for (const victim of victims) {
          for (let resets = below(4); resets > 0; resets--) {
            await sim.sleep(sim.random() * 40);
            const child = 1 + below(6);
            sim.resetLink(daemons[child], daemons[child < 3 ? 0 : 2 - (child % 2)]);
          }
          await sim.sleep(sim.random() * 60);
          const fault = ['kill', 'kill', 'crash', 'cut'][below(4)];
          const undo = sim[fault](daemons[victim]);
          if (undo) void sim.sleep(below(5000)).then(undo);
        }
        await result;
        const survivors = ranks.filter(
          ({ daemon, rank }) => !victims.includes(daemon.rank) && rank !== seed % 10,
        );
        for (const { rank } of survivors) if (!finished.has(rank)) wrong.push(`rank ${rank} did not finish`);
      };
      await withDaemons(7, options, script, scenario, seed).catch((error) => wrong.push(String(error)));
      expect({ seed, wrong, outcomes: outcomes.map(({ size }) => size) }).toEqual({
        seed,
        wrong: [],
        outcomes: outcomes.map(() => 1),
      });
      if (JSON.parse([...outcomes.at(-1)!][0])[2].length > 1) withAbsentees++;
    }
    expect(withAbsentees).toBeGreaterThan(5);
  },
  60_000,
);
