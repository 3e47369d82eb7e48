// Lightning, JAX and others take Slurm's variables for a task as their rank. A rank would inherit those of its
// daemon, which is the task, so each rank gets the values that srun would give it.
import type { Launch, World } from '../../lib/jobs/host/machine.ts';
import type { Program } from '../../lib/jobs/spec/spec.ts';
import type { Environment } from './environment.ts';

const summaries = new WeakMap<World, Environment>();

/** Whether the daemon belongs to a Slurm job, or the user passes on the variables of one. */
export function isInSlurmJob(inherited: Environment, { env }: Program): boolean {
  return inherited.SLURM_JOB_ID !== undefined || env.some(([name]) => name === 'SLURM_JOB_ID');
}

/** A task of a list has no peers, and gets none of the variables. */
export function slurmVariables(launch: Launch, world: World | undefined): Environment {
  const { rank, size, localRank, localSize, group } = launch;
  if (world && !summaries.has(world)) summaries.set(world, summaryOf(world));
  const variables = {
    SLURM_PROCID: rank,
    SLURM_LOCALID: localRank,
    SLURM_NODEID: group?.rank,
    SLURM_NTASKS: size,
    SLURM_NPROCS: size,
    SLURM_STEP_NUM_TASKS: size,
    SLURM_NTASKS_PER_NODE: localSize,
    SLURM_NNODES: group?.size,
    SLURM_STEP_NUM_NODES: group?.size,
    SLURM_GTIDS: undefined,
    SLURM_TASK_PID: undefined,
    ...(world && summaries.get(world)),
  };
  return Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [name, group ? value?.toString() : undefined]),
  );
}

/** The first node is rank 0's, where programs look for their coordinator. */
function summaryOf({ ranks }: World): Environment {
  const counts = new Map<string, number>();
  for (const { host } of ranks) counts.set(host, (counts.get(host) ?? 0) + 1);
  const perNode = runsOf([...counts.values()], (before, next) => before === next)
    .map((run) => (run.length === 1 ? `${run[0]}` : `${run[0]}(x${run.length})`))
    .join();
  return {
    SLURM_STEP_NODELIST: nodeList([...counts.keys()]),
    SLURM_STEP_TASKS_PER_NODE: perNode,
    SLURM_TASKS_PER_NODE: perNode,
  };
}

/** As Slurm writes it, `n[08-10],m`, since thousands of whole names would not fit in a variable. */
export function nodeList(names: readonly string[]): string {
  const nodes = names.map((name) => {
    const digits = /\d{1,9}$/.exec(name)?.[0] ?? '';
    return { name, digits, stem: name.slice(0, name.length - digits.length) };
  });
  const runs = runsOf(
    nodes,
    ({ stem, digits }, next) =>
      digits !== '' && next.name === stem + String(Number(digits) + 1).padStart(digits.length, '0'),
  );
  return runs
    .map(([first, ...rest]) =>
      rest.length === 0 ? first?.name : `${first?.stem}[${first?.digits}-${rest.at(-1)?.digits}]`,
    )
    .join();
}

function runsOf<T>(items: readonly T[], continues: (before: T, next: T) => boolean): T[][] {
  const runs: T[][] = [];
  for (const item of items) {
    const run = runs.at(-1);
    if (run && continues(run.at(-1) as T, item)) run.push(item);
    else runs.push([item]);
  }
  return runs;
}
