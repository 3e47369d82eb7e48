import { LaunchError } from '../errors.ts';
import { findInstalled } from '../hosts/search-path.ts';
import type { Agent, Carry, CommonOrder } from './agent.ts';
import { BOOT_COMMAND, bootScript, sharedLoaderInput } from './boot.ts';
import { AGENT_LIMITS } from './limits.ts';
import { parseReport, type Startup } from './startup.ts';
import type { StarterOptions } from './types.ts';

const STEP_OPTIONS = [
  '--job-name=radixd',
  '--ntasks-per-node=1',
  // Neither a lost node nor a daemon's exit may end the other daemons.
  '--no-kill',
  '--kill-on-bad-exit=0',
  '--wait=0',
  // The ranks are the daemon's children, so it needs all of the job's share of its node, and shares that with
  // any daemon that is started there later.
  '--whole',
  '--overlap',
  '--cpu-bind=none',
  '--mpi=none',
  '--export=ALL',
  '--input=all',
  '--label',
];

/**
 * Inherited from the allocation, these describe the user's tasks, and would contradict one task on each node.
 * Given a task's share, srun ignores --whole and confines the daemon, with all its ranks, to that.
 */
const TASK_VARIABLES =
  /^S(LURM|RUN)_(NTASKS_PER_|CPU_BIND|((CPUS|GPUS|TRES)_PER_TASK|EXACT|EXCLUSIVE|DISTRIBUTION|HINT|STD(IN|OUT|ERR)MODE)$)/;

/** Ranks choose their number of threads by this one, so it goes past srun. */
function keptForRanks(): string[] {
  const cpus = process.env.SLURM_CPUS_PER_TASK;
  return cpus === undefined ? [] : ['/usr/bin/env', `SLURM_CPUS_PER_TASK=${cpus}`];
}

/** Starts daemons as the tasks of one job step. */
export class SlurmAgent implements Agent {
  readonly collective = true;
  readonly #script: string;

  constructor({ remoteNode }: StarterOptions) {
    if (process.env.SLURM_JOB_ID === undefined) {
      throw new LaunchError('--launcher slurm needs an allocation: run radixrun under salloc or sbatch');
    }
    if (!findInstalled('srun')) {
      throw new LaunchError('cannot find srun: put it on PATH, or use ssh with --launcher ssh');
    }
    this.#script = bootScript(remoteNode);
  }

  async run(startups: readonly Startup[], order: CommonOrder, carry: Carry): Promise<void> {
    const byNode = new Map<string, Startup>();
    for (const startup of startups) {
      const { name } = startup.request.host;
      startup.probe = `srun --overlap -N1 -n1 -w ${name} true`;
      if (byNode.has(name))
        startup.fail('other', 'Slurm starts one daemon on a node, and it is listed twice');
      else byNode.set(name, startup);
    }
    const rank = Object.fromEntries([...byNode].map(([name, { request }]) => [name, request.rank]));
    const nodes = [
      `--nodes=${byNode.size}`,
      `--ntasks=${byNode.size}`,
      `--nodelist=${[...byNode.keys()].join()}`,
    ];
    const command = {
      argv: ['srun', ...STEP_OPTIONS, ...nodes, ...keptForRanks(), '/bin/sh', '-c', BOOT_COMMAND],
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !TASK_VARIABLES.test(name))),
      input: [this.#script, ...sharedLoaderInput({ ...order, rank })],
      detached: true,
    };
    const exit = await carry(command, startups, sortLines(byNode)).exited;
    for (const startup of startups) startup.fail('other', `srun ${exit.words}`);
  }
}

/** srun hears of a task's end by another way than its output, and may tell it first. The output says more. */
function failSoon(startup: Startup | undefined, cause: string): void {
  const fail = (): void => startup?.fail('other', cause);
  setTimeout(() => setImmediate(fail), AGENT_LIMITS.taskOutputMs).unref();
}

/** srun labels a task's lines with its number, and a task's first report says which node it is on. */
function sortLines(byNode: ReadonlyMap<string, Startup>): (line: string) => void {
  const byTask = new Map<string, Startup | undefined>();
  return (line) => {
    const [, task = '', text = line] = /^ *(\d+): ?(.*)$/s.exec(line) ?? [];
    const report = parseReport(text);
    if (report?.state === 'started') byTask.set(task, byNode.get(report.text));
    const speaker = byTask.get(task);
    if (speaker !== undefined) return speaker.hear(text);
    const [, node = '', ending] = /^srun: error: (\S+): task \d+: (.*)$/.exec(line) ?? [];
    if (ending !== undefined) return failSoon(byNode.get(node), `its task ended: ${ending}`);
    // srun's own words. Once a daemon is up, the overlay is the better witness of what becomes of it.
    for (const startup of byNode.values()) if (!startup.settled) startup.hear(line);
  };
}
