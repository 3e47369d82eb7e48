// Runs radixrun and its peers side by side. docs/performance.md says how to install them.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import yargs from 'yargs';
import { chart } from './harness/chart.ts';
import type { Result } from './harness/comparison.ts';
import { rerunAmongHosts } from './harness/hosts.ts';
import { describe } from './harness/report.ts';
import { cluster } from './suites/cluster.ts';
import { collectives, repair } from './suites/collectives.ts';
import { crowded } from './suites/crowded.ts';
import { dvm } from './suites/dvm.ts';
import { faults } from './suites/faults.ts';
import { growth } from './suites/growth.ts';
import { idle } from './suites/idle.ts';
import { launch, mpi } from './suites/launch.ts';
import { local } from './suites/local.ts';
import { messaging } from './suites/messaging.ts';
import { output } from './suites/output.ts';
import { relayRings } from './suites/relay-rings.ts';
import { strategies } from './suites/strategies.ts';
import type { Suite } from './suites/suite.ts';
import { tasks } from './suites/tasks.ts';

const SUITES = {
  local,
  launch,
  dvm,
  mpi,
  crowded,
  output,
  tasks,
  idle,
  messaging,
  cluster,
  repair,
  strategies,
  relayRings,
  collectives,
  growth,
  faults,
};
const names = Object.keys(SUITES) as (keyof typeof SUITES)[];

const args = yargs(process.argv.slice(2))
  .scriptName('npm run bench --')
  .options({
    only: { array: true, choices: names, default: names, describe: 'The suites to run' },
    rounds: { type: 'number', default: 7, describe: 'Runs of each contestant' },
    scale: { type: 'number', default: 1, describe: 'Below 1, does less work: a check that all runs' },
    json: { type: 'string', default: 'dist/bench.json', describe: 'Where to write every sample' },
    chart: { type: 'string', default: 'dist/bench.svg', describe: 'Where to write the chart' },
    'among-hosts': { type: 'boolean', hidden: true },
  })
  .check(
    ({ rounds, scale }) =>
      (rounds >= 1 && scale > 0 && scale <= 1) || 'need --rounds ≥ 1 and 0 < --scale ≤ 1',
  )
  .strict()
  .version(false)
  .parseSync();

async function runAll(suites: readonly Suite[]): Promise<void> {
  const machine = {
    cpu: cpus()[0]?.model,
    cores: availableParallelism(),
    memoryBytes: totalmem(),
    node: process.version,
    load: loadavg()[0],
  };
  const results: Result[] = [];
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
  console.log(`${machine.cores} cores of ${machine.cpu}, Node ${machine.node}, load ${machine.load}\n`);
  for (const suite of suites) {
    for await (const result of suite.run(args)) {
      console.log(describe(result));
      results.push(result);
      writeFileSync(args.json, `${JSON.stringify({ version: 1, machine, results }, null, 1)}\n`);
      writeFileSync(args.chart, chart(results));
    }
  }
  const series = results.flatMap((result) => ('series' in result ? result.series : []));
  const isOurs = (name: string): boolean => /^(radixrun|launch|repair)/.test(name);
  if (series.some(({ name, hangs, failures }) => isOurs(name) && hangs + failures.length > 0))
    process.exitCode = 1;
}

// This variable adds tens of milliseconds to every start of Node, and users' hosts rarely set it.
delete process.env.NODE_EXTRA_CA_CERTS;
const chosen = args.only.map((name) => SUITES[name]);
const hosts = Math.max(...chosen.map(({ hosts: all }) => Math.min(all, Math.ceil(all * args.scale) + 8)));
if (hosts === 0 || args.amongHosts) await runAll(chosen);
else if (process.getuid?.() === 0) process.exitCode = rerunAmongHosts(hosts, ['--among-hosts']);
else {
  console.log(
    `Skipping ${args.only.filter((name) => SUITES[name].hosts > 0).join(', ')}: making ssh hosts needs root.\n`,
  );
  await runAll(chosen.filter((suite) => suite.hosts === 0));
}
