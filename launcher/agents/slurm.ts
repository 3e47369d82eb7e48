import { rawVariablesForDaemon } from '../../daemon/own-process.ts';
import { LaunchError } from '../errors.ts';
import { findInstalled } from '../hosts/search-path.ts';
import type { Batch, LaunchAgent } from './agent.ts';
import { AGENT_LIMITS } from './limits.ts';
import { BOOT_COMMAND, bootScript, sharedLoaderInput } from './shared/boot.ts';
import type { DaemonStartup } from './shared/daemon-startup.ts';
import { parseReport } from './shared/reports.ts';

/** Starts daemons as the tasks of one job step. */
export const slurmAgent: LaunchAgent<'slurm'> = {
  name: 'slurm',
  help: 'through srun (the default in a Slurm allocation)',
  scope: 'allocation',
  startsManyAtOnce: true,
  hostVariables: ['SLURMD_NODENAME', 'SLURM_NODEID', 'SLURM_PROCID', 'SLURM_LOCALID'],
  isDefaultFor: (source) => source === 'slurm',
  checkEnvironment(env) {
    if (!env.SLURM_JOB_ID)
      throw new LaunchError('--launcher slurm needs an allocation: run inside salloc or sbatch');
  },
  prepare({ remoteNode }) {
    if (!findInstalled('srun')) {
      throw new LaunchError('cannot find srun: put it on PATH, or use ssh with --launcher ssh');
    }
    const script = bootScript(remoteNode, { nodeVariable: 'SLURMD_NODENAME' });
    return (batch) => runStep(batch, script);
  },
};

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

/** Ranks choose their number of threads by SLURM_CPUS_PER_TASK. srun must not see it, so `env` sets it again. */
function keptForRanks(): string[] {
  const cpus = process.env.SLURM_CPUS_PER_TASK;
  return cpus === undefined ? [] : ['/usr/bin/env', `SLURM_CPUS_PER_TASK=${cpus}`];
}

async function runStep({ daemons, order, spawn }: Batch, script: string): Promise<void> {
  const byNode = new Map<string, DaemonStartup>();
  for (const daemon of daemons) {
    const { name } = daemon.request.host;
    daemon.probe = `srun --overlap -N1 -n1 -w ${name} true`;
    if (byNode.has(name)) daemon.fail('other', 'Slurm starts one daemon on a node, and it is listed twice');
    else byNode.set(name, daemon);
  }
  const rank = Object.fromEntries([...byNode].map(([name, { request }]) => [name, request.rank]));
  const nodes = [
    `--nodes=${byNode.size}`,
    `--ntasks=${byNode.size}`,
    `--nodelist=${[...byNode.keys()].join()}`,
  ];
  const command = {
    argv: ['srun', ...STEP_OPTIONS, ...nodes, ...keptForRanks(), '/bin/sh', '-c', BOOT_COMMAND],
    env: Object.fromEntries(
      Object.entries({ ...process.env, ...rawVariablesForDaemon() }).filter(
        ([name]) => !TASK_VARIABLES.test(name),
      ),
    ),
    input: [script, ...sharedLoaderInput({ ...order, rank })],
    detached: true,
  };
  const exit = await spawn(command, routeLines(byNode)).exited;
  for (const daemon of daemons) daemon.fail('other', `srun ${exit.description}`);
}

/** srun may report that a task ended before it passes on the task's output, which explains more. So this waits. */
function failSoon(daemon: DaemonStartup | undefined, cause: string): void {
  const fail = (): void => daemon?.fail('other', cause);
  setTimeout(() => setImmediate(fail), AGENT_LIMITS.taskOutputMs).unref();
}

/**
 * Passes each line of srun's output to the daemon that it is about. srun labels a task's lines with its number,
 * and a task's first report says which node it is on.
 */
function routeLines(byNode: ReadonlyMap<string, DaemonStartup>): (line: string) => void {
  const byTask = new Map<string, DaemonStartup | undefined>();
  return (line) => {
    const [, task = '', text = line] = /^ *(\d+): ?(.*)$/s.exec(line) ?? [];
    const report = parseReport(text);
    if (report?.state === 'started') byTask.set(task, byNode.get(report.text));
    const sender = byTask.get(task);
    if (sender !== undefined) return sender.readLine(text);
    const [, node = '', ending] = /^srun: error: (\S+): task \d+: (.*)$/.exec(line) ?? [];
    if (ending !== undefined) return failSoon(byNode.get(node), `its task ended: ${ending}`);
    // The line is srun's own. It is kept only for daemons that are still starting; the overlay watches the others.
    for (const daemon of byNode.values()) if (!daemon.settled) daemon.readLine(line);
  };
}
