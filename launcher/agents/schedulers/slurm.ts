import { rawVariablesForDaemon } from '../../../daemon/own-process.ts';
import { LaunchError, within } from '../../errors.ts';
import { findInstalled } from '../../hosts/search-path.ts';
import type { Batch, LaunchAgent } from '../agent.ts';
import { AGENT_LIMITS } from '../limits.ts';
import { BOOT_COMMAND, bootScript, sharedLoaderInput } from '../shared/boot.ts';
import type { DaemonStartup } from '../shared/daemon-startup.ts';
import { parseReport } from '../shared/reports.ts';
import { splitWords } from '../shared/shell-words.ts';

/** Starts daemons as the tasks of one job step. */
export const slurmAgent: LaunchAgent<'slurm'> = {
  name: 'slurm',
  help: 'through srun (the default in a Slurm allocation)',
  scope: 'allocation',
  startsTasks: true,
  startsManyAtOnce: true,
  hostVariables: ['SLURMD_NODENAME', 'SLURM_NODEID', 'SLURM_PROCID', 'SLURM_LOCALID'],
  isDefaultFor: (source) => source === 'slurm',
  checkEnvironment(env) {
    if (!env.SLURM_JOB_ID)
      throw new LaunchError('--launcher slurm needs an allocation: run inside salloc or sbatch');
  },
  prepare({ remoteNode, slurmArgs = '', onFailure }) {
    if (!findInstalled('srun')) {
      throw new LaunchError('cannot find srun: put it on PATH, or use ssh with --launcher ssh');
    }
    const script = bootScript(remoteNode, { nodeVariable: 'SLURMD_NODENAME' });
    // From 23.11, Slurm itself puts --external-launcher into the variable that stands for --slurm-args.
    const args = within('--slurm-args', () => splitWords(slurmArgs)).filter(
      (word) => word !== '--external-launcher',
    );
    return (batch) => startDaemons(batch, { script, args, outlivesNodes: onFailure !== 'abort' });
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

/** srun reads these as options, and they are meant for the user's own steps. */
const NOT_FOR_SRUN = new RegExp(
  `^S(?:LURM|RUN)_(?:${[
    // They would contradict one task on each node, or confine the daemon, with all its ranks, to one task's share.
    'NTASKS_PER_.*|(?:CPUS|MEM)_PER_GPU|(?:CPUS|TRES)_PER_TASK|THREADS_PER_CORE|EXACT|EXCLUSIVE|DISTRIBUTION|HINT',
    '(?:CPU|MEM|GPU|TRES)_BIND.*|GPUS|GPUS_PER_.*|GRES|STEP_GRES|EXTERNAL_LAUNCHER',
    // They would take the daemons' input and reports elsewhere, or run another command.
    'STD(?:IN|OUT|ERR)MODE|INPUT|OUTPUT|ERROR|UNBUFFEREDIO|BCAST|SRUN_MULTI',
  ].join('|')})$`,
);

/** Ranks size themselves by these. srun must not see them, so `env` sets them again. */
const FOR_RANKS = /^SLURM_(?:CPUS_PER_(?:TASK|GPU)|GPUS|GPUS_PER_.*)$/;

/** The job has asked for its GPUs otherwise than by the node. */
const UNEVEN_REQUEST = /^SLURM_(?:GPUS|GPUS_PER_(?:TASK|SOCKET)|NTASKS_PER_(?:GPU|TRES))(?:_HET_GROUP_0)?$/;

interface StepSettings {
  readonly script: string;
  /** More options for srun. */
  readonly args: readonly string[];
  /** Whether the other daemons must go on when a node fails. */
  readonly outlivesNodes: boolean;
}

/** The daemons of one step, by their nodes' names. */
type Step = Map<string, DaemonStartup>;

/** One step starts all daemons whose nodes have the same share of the job's GPUs. */
async function startDaemons(batch: Batch, settings: StepSettings): Promise<void> {
  const isUneven =
    Object.keys(process.env).some((name) => UNEVEN_REQUEST.test(name)) ||
    process.env.SLURM_TRES_PER_TASK?.includes('gres');
  const shares = isUneven ? await (await import('./slurm-gres.ts')).readShares(process.env) : undefined;
  const steps = new Map<string | undefined, Step>();
  for (const daemon of batch.daemons.filter(({ settled }) => !settled)) {
    const { name } = daemon.request.host;
    const share = shares?.get(name);
    const step: Step = steps.get(share) ?? new Map();
    steps.set(share, step);
    daemon.probe = `srun --overlap -N1 -n1 -w ${name} true`;
    if (step.has(name)) daemon.fail('other', 'Slurm starts one daemon on a node, and it is listed twice');
    else step.set(name, daemon);
  }
  const runs = Array.from(steps, ([share, step]) => {
    // Slurm 22.05 refuses a step if the job's other nodes have fewer GPUs than it asks for, unless it excludes them.
    const others = [...(shares?.keys() ?? [])].filter((name) => !step.has(name));
    const gres =
      share === undefined
        ? []
        : [`--gres=${share}`, ...(others.length > 0 ? [`--exclude=${others.join()}`] : [])];
    return runStep(batch, step, { ...settings, args: [...gres, ...settings.args] });
  });
  await Promise.all(runs);
}

async function runStep(
  { order, spawn }: Batch,
  step: Step,
  { script, args, outlivesNodes }: StepSettings,
): Promise<void> {
  const rank = Object.fromEntries([...step].map(([name, { request }]) => [name, request.rank]));
  const size = [`--nodes=${step.size}`, `--ntasks=${step.size}`, `--nodelist=${[...step.keys()].join()}`];
  const inherited = Object.entries({ ...process.env, ...rawVariablesForDaemon() });
  const env = Object.fromEntries(inherited.filter(([name]) => !NOT_FOR_SRUN.test(name)));
  // This is --external-launcher, in the form that a Slurm before 23.11 ignores. Slurm drops --no-kill from such a
  // step, so a failed node would take the other nodes' daemons with it.
  if (!outlivesNodes || step.size === 1) env.SLURM_EXTERNAL_LAUNCHER = '1';
  const restored = inherited.filter(([name]) => FOR_RANKS.test(name)).map((pair) => pair.join('='));
  const task = ['/usr/bin/env', '-u', 'SLURM_EXTERNAL_LAUNCHER', ...restored, '/bin/sh', '-c', BOOT_COMMAND];
  const command = {
    argv: ['srun', ...STEP_OPTIONS, ...args, ...size, ...task],
    env,
    input: [script, ...sharedLoaderInput({ ...order, rank })],
    detached: true,
  };
  const exit = await spawn(command, routeLines(step)).exited;
  for (const daemon of step.values()) daemon.fail('other', `srun ${exit.description}`);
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
