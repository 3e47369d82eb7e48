import type { Policy } from '../../lib/jobs/spec/policy.ts';
import type { JobSpec, OutputMode, Program, Work } from '../../lib/jobs/spec/spec.ts';
import type { Started } from '../daemons/bring-up.ts';
import { LaunchError } from '../errors.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import type { Emit } from '../run/events.ts';
import { Preload } from './preload.ts';
import { resolvePrograms } from './programs.ts';

/** Builds a job's spec in two steps: the programs and files first, so that errors come early, and then the hosts. */
export class SpecBuilder {
  readonly preload = new Preload();
  readonly #programs: readonly Program[];
  readonly #policy: Policy;
  readonly #stdin: JobSpec['stdin'];

  constructor(options: LaunchOptions, policy: Policy, emit: Emit) {
    this.#programs = resolvePrograms(options, this.preload, emit);
    this.#policy = policy;
    this.#stdin = (options.stdin ?? 'ignore') === 'ignore' ? 'none' : (options.stdinTo ?? 0);
  }

  specFor({ hosts, ranks }: Started, output: OutputMode, tasks?: Work): JobSpec {
    checkRank('--stdin', this.#stdin, ranks.length);
    checkRank('--success', this.#policy.success, ranks.length);
    const indexOf = new Map(hosts.map(({ name }, index) => [name, index]));
    const placed = ranks.map(({ host, program, cpus }) => ({
      host: indexOf.get(host) as number,
      program,
      ...(cpus && { cpus }),
    }));
    return {
      programs: this.#programs,
      hosts: tasks ? asWorkers(hosts, ranks) : hosts,
      work: tasks ?? { kind: 'ranks', ranks: placed },
      policy: this.#policy,
      output,
      stdin: this.#stdin,
      preload: this.preload.files,
    };
  }
}

/** A task list has a slot for each rank that the placement has put on a host, with that rank's CPUs. */
function asWorkers(hosts: Started['hosts'], ranks: Started['ranks']): JobSpec['hosts'] {
  const slotsOn = new Map(hosts.map(({ name }) => [name, [] as (readonly number[])[]]));
  for (const { host, cpus = [] } of ranks) slotsOn.get(host)?.push(cpus);
  return hosts.flatMap((host) => {
    const slotCpus = slotsOn.get(host.name) ?? [];
    return slotCpus.length > 0 ? { ...host, slots: slotCpus.length, slotCpus } : [];
  });
}

function checkRank(flag: string, rank: number | string, size: number): void {
  if (typeof rank === 'number' && rank >= size) {
    throw new LaunchError(`${flag} names rank ${rank}, but the job's last rank is ${size - 1}`);
  }
}
