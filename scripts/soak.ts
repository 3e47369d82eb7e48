// Runs many simulated histories on all cores. `npm run soak -- --help` lists the options.
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import yargs from 'yargs';
import { MARKS } from '../lib/marks.ts';
import { addTally, emptyTally, runCampaign, type Tally } from '../sim/campaign.ts';
import { describeViolation } from '../sim/check/index.ts';
import { drawClusterPlan } from '../sim/cluster/plan.ts';
import { runClusterCampaign } from '../sim/cluster/run.ts';
import { drawJobPlan } from '../sim/jobs/plan/draw.ts';
import { drawPlan, type PlanOptions } from '../sim/plan/draw.ts';
import type { FaultKind } from '../sim/plan/plan.ts';

const SEEDS_PER_TASK = 25;
/** A task takes about a second. This ends an endless loop inside one event, which the simulator's limits cannot. */
const TASK_LIMIT_MS = 60_000;
/** A recovery branch that is first reached after this many histories is rare, so its seed is printed. */
const RARE_AFTER = 500;
/** Nearly all that a history allocates dies with it, so a young generation that holds a whole one saves time. */
const resourceLimits = { maxYoungGenerationSizeMb: 192 };
const PLAN_OPTIONS = ['size', 'radix', 'strategy', 'survivors', 'faults', 'max-steps'] as const;

interface PlanArguments extends Omit<PlanOptions, 'faults' | 'maxSteps'> {
  readonly faults?: string | undefined;
  readonly 'max-steps'?: number | undefined;
}

interface SoakArguments extends PlanArguments {
  readonly jobs: boolean;
  readonly cluster: boolean;
  readonly from: number;
  readonly count: number;
  readonly workers: number;
  readonly maxFailures: number;
}

interface Seeded {
  readonly seed: number;
}

/** The seeds that a worker runs before it reports. */
interface SeedRange {
  readonly from: number;
  readonly count: number;
  readonly jobs: boolean;
  readonly cluster: boolean;
  readonly options: PlanOptions;
}

function readArguments(): SoakArguments {
  return yargs(process.argv.slice(2))
    .scriptName('npm run soak --')
    .options({
      jobs: { type: 'boolean', default: false, describe: 'Histories of jobs' },
      cluster: { type: 'boolean', default: false, describe: 'Histories of a replicated service' },
      from: { type: 'number', default: 1, describe: 'The first seed' },
      count: { type: 'number', default: 100_000, describe: 'How many seeds' },
      workers: { type: 'number', default: availableParallelism(), describe: 'How many cores to use' },
      'max-failures': { type: 'number', default: 200, describe: 'Stop after this many' },
      size: { type: 'number' },
      radix: { type: 'number' },
      strategy: { choices: ['ack', 'ring'] as const },
      survivors: { choices: ['majority', 'quorum', 'root'] as const },
      faults: { type: 'string', describe: 'Such as kill,rejoin' },
      'max-steps': { type: 'number' },
    })
    .check((args) => {
      for (const name of ['count', 'workers', 'max-failures'] as const) {
        if (!Number.isInteger(args[name]) || args[name] < 1) return `--${name} must be a positive integer`;
      }
      const misfit = args.jobs ? 'jobs' : PLAN_OPTIONS.find((name) => args[name] !== undefined);
      if (args.cluster && misfit) return `--cluster cannot go with --${misfit}`;
      return !!drawPlan(args.from, planOptionsOf(args));
    })
    .showHelpOnFail(false)
    .strict()
    .version(false)
    .parseSync();
}

/** `drawPlan` refuses an unknown kind of fault. */
function planOptionsOf({
  size,
  radix,
  strategy,
  survivors,
  faults,
  'max-steps': maxSteps,
}: PlanArguments): PlanOptions {
  return {
    size,
    radix,
    strategy,
    survivors,
    maxSteps,
    faults: faults?.split(',') as FaultKind[] | undefined,
  };
}

/** Counts time on the CPU, so that a busy machine is not taken for an endless loop. */
function watchCpu(limitMs: number, onExcess: () => void): NodeJS.Timeout {
  const start = process.cpuUsage();
  return setInterval(() => process.cpuUsage(start).user / 1000 > limitMs && onExcess(), 1000);
}

async function soak(args: SoakArguments): Promise<void> {
  const total = emptyTally<Seeded>();
  const startMs = performance.now();
  const byRule = new Map<string, number[]>();
  const flags = PLAN_OPTIONS.flatMap((name) => (args[name] === undefined ? [] : ` --${name} ${args[name]}`));
  if (args.jobs) flags.unshift(' --jobs');
  const status = (): string => {
    const seconds = (performance.now() - startMs) / 1000;
    const rate = `${Math.round((60 * total.histories) / seconds)} a minute`;
    return `${total.histories} of ${args.count} histories, ${total.kills} kills, ${total.failures.length} failed, ${seconds.toFixed(0)} s, ${rate}`;
  };
  const wipe = process.stderr.isTTY ? '\r\x1b[K' : '';
  const progress = setInterval(
    () => process.stderr.write(wipe ? wipe + status() : `${status()}\n`),
    wipe ? 250 : 30_000,
  );

  const take = (tally: Tally<Seeded>): void => {
    for (const [mark, seed] of Object.entries(tally.marks)) {
      if (total.histories >= RARE_AFTER && !(mark in total.marks))
        console.log(`Seed ${seed} is the first to reach ${mark}`);
    }
    addTally(total, tally);
    for (const { plan, violation } of tally.failures) {
      const seeds = byRule.get(violation.rule) ?? [];
      byRule.set(violation.rule, seeds);
      seeds.push(plan.seed);
      process.stderr.write(wipe);
      console.log(describeViolation(violation).split('\n').slice(0, 4).join('\n'));
      if (args.cluster) console.log(`  node dist/scripts/cluster-history.js ${plan.seed}`);
      else console.log(`  npm run -s sim -- --seed ${plan.seed}${flags.join('')} --shrink`);
    }
  };

  let from = args.from;
  const work = (): Promise<number> =>
    new Promise((resolve, reject) => {
      const worker = new Worker(new URL(import.meta.url), { resourceLimits });
      worker.on('error', reject).on('exit', resolve);
      let watchdog: NodeJS.Timeout | undefined;
      const assign = (): void => {
        clearInterval(watchdog);
        const count = Math.min(SEEDS_PER_TASK, args.from + args.count - from);
        if (count === 0 || total.failures.length >= args.maxFailures) return void worker.terminate();
        worker.postMessage({
          from,
          count,
          jobs: args.jobs,
          cluster: args.cluster,
          options: planOptionsOf(args),
        } satisfies SeedRange);
        const seeds = `${from} to ${from + count - 1}`;
        watchdog = watchCpu(TASK_LIMIT_MS * args.workers, () =>
          reject(new Error(`one of the seeds ${seeds} never ends`)),
        );
        from += count;
      };
      worker.on('message', take).on('message', assign);
      assign();
    });
  await Promise.all(Array.from({ length: args.workers }, work));

  clearInterval(progress);
  process.stderr.write(wipe);
  for (const [rule, seeds] of byRule) console.log(`${rule}: ${seeds.length} (seeds ${seeds.join(' ')})`);
  const unreached = MARKS.filter((mark) => !(mark in total.marks));
  console.log(
    `Faults: ${Object.entries(total.harms)
      .sort(([, a], [, b]) => b - a)
      .map(([kind, count]) => `${count} ${kind}`)
      .join(', ')}`,
  );
  if (!args.jobs && !args.cluster)
    console.log(
      `Marks: ${MARKS.length - unreached.length} of ${MARKS.length} reached${unreached.map((mark) => `, not ${mark}`).join('')}`,
    );
  console.log(status());
  if (total.failures.length > 0) process.exitCode = 1;
}

function runSeeds({ from, count, jobs, cluster, options }: SeedRange): Promise<Tally<Seeded>> {
  const seeds = Array.from({ length: count }, (_, index) => from + index);
  if (cluster) return runClusterCampaign(seeds.map(drawClusterPlan));
  return runCampaign(seeds.map((seed) => (jobs ? drawJobPlan : drawPlan)(seed, options)));
}

if (isMainThread) await soak(readArguments());
else
  parentPort!.on(
    'message',
    (range: SeedRange) => void runSeeds(range).then((tally) => parentPort!.postMessage(tally)),
  );
