// Runs the simulator's plans on real daemons. `npm run chaos -- --help` lists the options.
import yargs from 'yargs';
import { drawJobPlan } from '../../sim/jobs/plan/draw.ts';
import { drawPlan } from '../../sim/plan/draw.ts';
import type { Plan } from '../../sim/plan/plan.ts';
import { parsePlan } from '../../sim/plan/validate.ts';
import { describeTrace } from '../../sim/trace/report.ts';
import { traceOf } from '../../sim/trace/trace.ts';
import { LoopbackHosts, TestnetHosts } from './hosts.ts';
import { runOnProcesses } from './real-testbed.ts';

const args = yargs(process.argv.slice(2))
  .scriptName('npm run chaos --')
  .options({
    from: { type: 'number', default: 1, describe: 'The first seed' },
    count: { type: 'number', default: 5, describe: 'How many seeds' },
    jobs: { type: 'boolean', describe: 'Histories of jobs, with real ranks and clients' },
    hosts: {
      type: 'boolean',
      describe: 'Use test hosts, with crashes, splits, outages and rejects too (needs root)',
    },
    size: { type: 'number', describe: 'Daemons at the start' },
    timeout: { type: 'number', default: 3, describe: 'Seconds until a silent daemon is dead' },
    plan: { type: 'string', describe: 'Run this plan, in JSON, and no seeds' },
  })
  .check(({ count }) => (Number.isInteger(count) && count > 0) || '--count must be a positive integer')
  .check(({ timeout }) => timeout >= 1 || '--timeout must be at least 1')
  .check(({ hosts }) => !hosts || process.getuid?.() === 0 || '--hosts needs root')
  .check((given) => !!planOf(given, given.from))
  .showHelpOnFail(false)
  .strict()
  .version(false)
  .parseSync();

interface ChaosArguments {
  readonly plan: string | undefined;
  readonly jobs: boolean | undefined;
  readonly hosts: boolean | undefined;
  readonly size: number | undefined;
  readonly timeout: number;
}

function planOf({ plan, jobs, hosts, size, timeout }: ChaosArguments, seed: number): Plan {
  const { faults } = hosts ? TestnetHosts : LoopbackHosts;
  const keepalive = { timeMs: 400 * timeout, intervalMs: 200 * timeout, probes: 3 };
  // Between test hosts, a refused connection proves nothing.
  const real = { keepalive, firewalls: hosts };
  if (plan) return { ...parsePlan(plan), ...real };
  if (!jobs) return { ...drawPlan(seed, { faults, size, maxSteps: 8 }), ...real };
  return { ...forRealRanks(drawJobPlan(seed, { faults, size })), ...real };
}

/** The hosts share this machine's cores, so a binding says nothing here. And only MPI can spawn real ranks. */
function forRealRanks(plan: Plan): Plan {
  return JSON.parse(
    JSON.stringify(plan, (key, value) => (['bound', 'spawns'].includes(key) ? undefined : value)),
  );
}

for (let index = 0; index < (args.plan ? 1 : args.count); index++) {
  const plan = planOf(args, args.from + index);
  const verdict = await runOnProcesses(plan, {
    hosts: args.hosts ? new TestnetHosts(plan) : new LoopbackHosts(),
  });
  console.log(`${describeTrace(traceOf(plan, verdict))}\n`);
  if (verdict.violations.length === 0) continue;
  console.log(`The daemons' logs are in ${verdict.dir}\n`);
  process.exitCode = 1;
}
