// Seeded histories in which each fault strikes at the moment that the controller enters a chosen state.

import { expect, test } from 'vitest';
import type { Job } from '../../lib/jobs/controller/state.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { stateSchema } from '../../lib/jobs/wire/snapshot.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import * as v from '../../lib/valibot.ts';
import type { Script } from '../../sim/jobs/world/machine.ts';
import { Random } from '../../sim/world/random.ts';
import {
  counting,
  numberedLines,
  type SimulatedCluster,
  type Transcript,
  withCluster,
} from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const SEEDS = Number(process.env.JOB_SEEDS ?? 0);
const FIRST_SEED = Number(process.env.JOB_FIRST_SEED ?? 1);
const LINES = 12;
/** Daemons 1 to 3 are the job's hosts, 4 to 7 its spares, and 0 is the root. */
const CLIENT = 8;

const STATES: Record<string, (job: Job) => boolean> = {
  preparing: (job) => job.rendezvous.state === 'wanted',
  running: (job) => job.ranks.some(({ process }) => process === 'running'),
  draining: (job) => job.ranks.some(({ process }) => process === 'draining'),
  'part done': (job) => job.tally.succeeded > 0,
  'roll call': (job) => job.rollCall !== null,
  stopping: (job) => job.ranks.some(({ process, fate }) => process === 'running' && fate === 'waiting'),
  searching: (job) => job.search !== null,
  'backing off': (job) => job.waiting.length > 0 && job.tally.attempts > 0 && !job.search,
  'a host leaves': (job) => job.hosts.some(({ state }) => state === 'leaving'),
  restarted: (job) => job.tally.attempts > 1,
  ending: (job) => job.ending !== null,
};

const FAULTS: Record<string, (cluster: SimulatedCluster, daemon: number) => unknown> = {
  kill: ({ nodes }, daemon) => nodes[daemon]!.machine.crash(),
  'kill the root': ({ nodes }) => nodes[0]!.machine.crash(),
  crash: ({ nodes, sim }, daemon) => sim.crash(nodes[daemon]!.daemon),
  cut: ({ nodes, sim }, daemon) => sim.cut(nodes[daemon]!.daemon),
  stop: ({ nodes, sim }, daemon) => sim.pause(nodes[daemon]!.daemon),
  preempt: (cluster, daemon) => cluster.preempt(daemon),
  'kill a rank': ({ nodes }, daemon) =>
    nodes[daemon]!.machine.ranks.findLast(({ alive }) => alive)?.kill('SIGKILL'),
};

/** Some ranks fail their first attempt, and some take a while to stop. */
function scriptFor(random: Random): Script {
  const flaky = random.below(8);
  return async (rank) => {
    if (random.chance(0.3)) rank.onTerm = () => {};
    await rank.sleep(random.below(300));
    return rank.launch.rank === flaky && rank.launch.attempt === 1 ? 1 : counting(LINES)(rank);
  };
}

const PAIRS = Object.keys(STATES).flatMap((state) => Object.keys(FAULTS).map((fault) => ({ state, fault })));

/** The seeds take the pairs in turn. Other strikes come first, to lead the job into its rarer states. */
function strikesFor(seed: number, random: Random) {
  const onHosts = PAIRS.filter(({ fault }) => fault !== 'kill the root');
  const first = random.pick(onHosts.filter(({ state }) => state === 'running'))!;
  return [first, { ...random.pick(onHosts)! }, { ...PAIRS[seed % PAIRS.length]! }];
}

function strikeAtStates(
  cluster: SimulatedCluster,
  random: Random,
  strikes: typeof PAIRS,
  struck: Set<string>,
) {
  let next = strikes;
  cluster.nodes[CLIENT]!.service.observe((effect) => {
    if (effect.type !== 'changed' && effect.type !== 'event') return;
    const due = next.filter(({ state }) => STATES[state]!(effect.job));
    next = next.filter((strike) => !due.includes(strike));
    for (const { state, fault } of due) {
      struck.add(`${fault} when ${state}`);
      const { daemon } = random.pick(effect.job.hosts)!;
      const delayMs = state === 'running' ? random.below(300) : random.fraction() * 2;
      void cluster.sim.sleep(delayMs).then(() => FAULTS[fault]!(cluster, daemon));
    }
  });
}

/** A daemon may join in any state, so the schema of a snapshot must accept each of them. */
function checkSnapshots(cluster: SimulatedCluster) {
  const { service } = cluster.nodes[CLIENT]!;
  service.watch({
    adopted() {},
    applied() {
      const [issue] = v.safeParse(stateSchema, service.state).issues ?? [];
      if (issue) cluster.violations.push(`a snapshot would be refused at ${v.getDotPath(issue)}`);
    },
  });
}

/** A success was told only for an attempt that really exited 0, and whose output had all come. */
function checkSuccesses(cluster: SimulatedCluster, transcript: Transcript) {
  const successes = transcript
    .all('rank-exit')
    .filter(({ kind, status }) => kind === 'exited' && status === 0);
  for (const { rank, attempt, host } of successes) {
    expect(transcript.stdout.get(`${rank}.${attempt}`)).toBe(numberedLines(LINES));
    const ran = cluster.ranks.filter(({ launch }) => launch.rank === rank && launch.attempt === attempt);
    expect(ran.filter(({ job }) => job.host === host).map(({ exit }) => exit?.status)).toEqual([0]);
  }
  expect(transcript.repeats).toBe(0);
  return successes;
}

async function runHistory(seed: number, struck: Set<string>) {
  const random = new Random(seed);
  const mode = random.pick(['restart', 'restart-all', 'restart-all', 'tasks', 'abort', 'continue'] as const)!;
  const ample = random.chance(0.7);
  const policy: Partial<Policy> = {
    onFailure: mode === 'tasks' ? 'restart' : mode,
    graceMs: 200,
    ...(ample
      ? { maxRestarts: 20, retries: 20 }
      : { maxRestarts: random.below(3), retries: random.below(2) }),
    ...(!ample && mode === 'restart-all' && random.chance(0.5) && { minRanks: 2 }),
    ...(!ample && mode !== 'tasks' && { success: random.pick(['all', 'any', 0] as const)! }),
    ...(random.chance(0.2) && { timeoutMs: 3_000_000 }),
  };
  const work = mode === 'tasks' ? { work: { kind: 'tasks', commands: Array(20).fill('task') } as const } : {};
  const strategy = random.chance(0.3) ? ringStrategy({ maxMessages: 1 }) : 'ack';
  const strikes = strikesFor(seed, random);
  const outlivesRoot = strikes.some(({ fault }) => fault === 'kill the root') || random.chance(0.3);
  const survivors = outlivesRoot ? 'majority' : 'root';
  await withCluster(
    { hosts: CLIENT, seed, strategy, survivors, script: scriptFor(random) },
    async (cluster, sim) => {
      strikeAtStates(cluster, random, strikes, struck);
      checkSnapshots(cluster);
      if (random.chance(0.15)) {
        cluster.nodes[1 + random.below(3)]!.machine.crash();
        await sim.sleep(random.below(10));
      }
      const spares = ample ? [4, 5, 6, 7] : [4].slice(random.below(2));
      const { job, transcript } = cluster.submit(specOn([1, 2, 3], 2, policy, work), {
        spares,
        from: CLIENT,
      });
      if (random.chance(0.3)) transcript.reading = () => sim.sleep(random.below(50));
      const result = await job.result;

      const successes = checkSuccesses(cluster, transcript);
      const finished = new Set(successes.map(({ rank }) => rank));
      expect(result.outcome).not.toBe('timed-out');
      if (ample && mode !== 'abort' && mode !== 'continue')
        expect(result).toMatchObject({ status: 0, message: '' });
      if (result.status !== 0) expect(result.status).toBe(result.cause?.exit.status);
      else if (policy.success === 0) expect(finished).toContain(0);
      else expect(finished.size).toBeGreaterThanOrEqual(policy.success === 'any' ? 1 : result.size);
      if (mode !== 'restart-all') expect(successes).toHaveLength(finished.size);
      if (mode !== 'tasks') expect(result.restartsUsed).toBeLessThanOrEqual(policy.maxRestarts!);

      await sim.until(() => cluster.ranks.every(({ alive }) => !alive));
      await sim.sleep(100);
      const { service, daemon: client } = cluster.nodes[CLIENT]!;
      const isCurrent = ({ daemon, service: { state } }) =>
        client.peer(daemon.rank) && state?.ended.length > 0;
      for (const node of cluster.nodes.filter(isCurrent)) {
        expect(node.service.state, `the copy of daemon ${node.daemon.rank}`).toEqual(service.state);
      }
    },
  );
}

function* seedsToRun(struck: ReadonlySet<string>) {
  const end = FIRST_SEED + (SEEDS || 2 * PAIRS.length);
  for (let seed = FIRST_SEED; seed < end; seed++) yield seed;
  if (SEEDS) return;
  // Then more seeds for each fault that has yet to strike in its state.
  for (const [index, { state, fault }] of PAIRS.entries()) {
    for (let round = 0; !struck.has(`${fault} when ${state}`); round++) {
      if (round === 100) expect.fail(`never reached: ${fault} when ${state}`);
      yield (end + round) * PAIRS.length + index;
    }
  }
}

test('histories end truthfully, and no two attempts of a rank run at once', {
  timeout: 3_600_000,
}, async () => {
  const struck = new Set<string>();
  for (const seed of seedsToRun(struck)) {
    await runHistory(seed, struck).catch((cause) => {
      throw new Error(`replay with JOB_FIRST_SEED=${seed} JOB_SEEDS=1`, { cause });
    });
  }
});
