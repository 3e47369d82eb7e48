import { quote } from '../../../daemon/cli/kinds.ts';
import { LaunchError, within } from '../../errors.ts';
import { parseCount } from '../../options/values.ts';
import { checkEntryCount, type HostEntry, parseHostList } from '../names.ts';
import type { JobHostSource } from './source.ts';

/** The allocation of the Slurm job that this process runs in. */
export const slurmSource: JobHostSource = {
  name: 'slurm',
  scope: 'job',
  precedence: 30,
  read({ ignoreAllocation }, env) {
    const entries = ignoreAllocation ? undefined : readAllocation(env);
    return entries && { entries, description: "the Slurm allocation's (see --ignore-allocation)" };
  },
};

/** The hosts and slots of the Slurm allocation that `env` belongs to, if any. */
export function readAllocation(env: NodeJS.ProcessEnv): HostEntry[] | undefined {
  // salloc describes a heterogeneous job only by its components. srun starts steps in the first.
  const read = (name: string): string | undefined => env[name] ?? env[`${name}_HET_GROUP_0`];
  const list = read('SLURM_JOB_NODELIST') ?? read('SLURM_NODELIST');
  if (!list || !env.SLURM_JOB_ID) return undefined;
  const hosts = within('SLURM_JOB_NODELIST', () => parseHostList(list));
  // Inside a step, the tasks are the step's and may cover fewer nodes than the allocation has.
  const slots = ['SLURM_TASKS_PER_NODE', 'SLURM_JOB_CPUS_PER_NODE']
    .map((name) => within(name, () => expandCounts(read(name))))
    .find((counts) => counts.length === hosts.length);
  return hosts.map((host, index) => ({ ...host, slots: slots?.[index] }));
}

/** `2(x3),1` is 2, 2, 2, 1. */
function expandCounts(text: string | undefined): number[] {
  const counts: number[] = [];
  for (const run of text ? text.split(',') : []) {
    const [, count, times = '1'] = /^(\d+)(?:\(x(\d+)\))?$/.exec(run) ?? [];
    if (count === undefined) throw new LaunchError(`${quote(run)} is not a count like 4 or 4(x2)`);
    checkEntryCount(counts.length + Number(times));
    for (let made = 0; made < Number(times); made++) counts.push(parseCount(count, 'a count'));
  }
  return counts;
}
