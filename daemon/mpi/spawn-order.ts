// Turns the arguments of MPI_Comm_spawn, from any protocol, into an order that every host can carry out.

import { hostname } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import type { JobInfo } from '../../lib/jobs/host/machine.ts';
import { MPI_LIMITS } from '../../lib/jobs/mpi/limits.ts';
import type { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import type { Directory } from '../../lib/jobs/spec/spec.ts';
import type { Answer, SpawnedProgram, SpawnOrder } from '../../lib/jobs/wire/dynamic.ts';
import { pack } from '../../lib/overlay/wire/codec.ts';
import type { Environment } from '../jobs/environment.ts';

/** Keys that would choose hosts or cores, so that to ignore one in silence would mislead. */
const UNHEEDED = ['hostfile', 'add-host', 'add-hostfile', 'bind_to', 'rank_by'];

export interface SpawnCall {
  readonly programs: readonly CalledProgram[];
  readonly values: SpawnOrder['values'];
}

export interface CalledProgram {
  readonly count: number;
  readonly argv: readonly string[];
  /** By the names that MPI programs give the keys. `env` has a `NAME=value` on each line. */
  readonly info: ReadonlyMap<string, string>;
  /** `NAME=value`, from the library itself. */
  readonly variables?: readonly string[];
  /** The caller's, if its library tells. */
  readonly directory?: string;
}

/** The rank that spawns. */
export interface Parent {
  readonly job: Pick<JobInfo, 'host' | 'warn'>;
  readonly mpi: MpiRank;
  readonly directory: Directory;
  /** What its own spawn, if any, added to its environment. */
  readonly env: SpawnedProgram['env'];
  /** What its daemon added, which holds only on this host. */
  readonly served: Environment;
}

export function spawn(parent: Parent, call: SpawnCall, answered: (answer: Answer) => void): void {
  const order = orderOf(parent, call);
  if (pack(order).length <= MPI_LIMITS.maxSpawnBytes) return parent.mpi.spawn(order, answered);
  parent.job.warn(
    'spawn size',
    `a spawn's arguments and variables take more than ${MPI_LIMITS.maxSpawnBytes} bytes`,
  );
  answered({ type: 'refused' });
}

export function orderOf(parent: Omit<Parent, 'mpi'>, { programs, values }: SpawnCall): SpawnOrder {
  const mappings = programs.flatMap(({ info }) => info.get('map_by')?.toLowerCase().split(':') ?? []);
  const ignored = UNHEEDED.filter((key) => programs.some(({ info }) => info.has(key)));
  if (mappings.some((word) => !['', 'slot', 'oversubscribe'].includes(word))) ignored.push('map_by');
  for (const key of ignored)
    parent.job.warn(
      `spawn ${key}`,
      `MPI_Comm_spawn's info key ${key} is ignored; use the key host to place ranks`,
    );
  return {
    programs: programs.map((program) => programOf(parent, program)),
    values,
    oversubscribe: mappings.includes('oversubscribe'),
  };
}

function programOf(parent: Omit<Parent, 'mpi'>, called: CalledProgram): SpawnedProgram {
  const { count, argv, info, variables = [] } = called;
  const given = [...variables, ...(info.get('env')?.split('\n') ?? [])].flatMap((variable) => {
    const at = variable.indexOf('=');
    const [name, value] = [variable.slice(0, at), variable.slice(at + 1)];
    // Open MPI passes on all its parameters, with those that this daemon gave it.
    return at > 0 && parent.served[name] !== value ? [[name, value] as [string, string]] : [];
  });
  const hosts = (info.get('host') ?? info.get('hosts') ?? '').split(',').flatMap((entry) => {
    const [, name, most] = /^(.*?)(?::(\d{1,7}))?$/s.exec(entry.trim()) ?? [];
    if (!name) return [];
    const isOwn = name === 'localhost' || name === hostname();
    return { name: isOwn ? parent.job.host : name, most: most === undefined ? null : Number(most) };
  });
  return {
    count: Math.max(0, count),
    argv,
    env: [...new Map([...parent.env, ...given])],
    directory: directoryOf(parent.directory, called),
    path: info.get('path') ?? null,
    hosts,
  };
}

function directoryOf(parents: Directory, { info, directory }: CalledProgram): Directory {
  const wanted = info.get('wdir');
  const from = directory || (parents.kind === 'preload' ? undefined : parents.path);
  // Open MPI gives the caller's own directory where the program names none.
  if (wanted && wanted !== directory && (from || isAbsolute(wanted)))
    return { kind: 'required', path: resolve(from ?? '/', wanted) };
  return directory && parents.kind !== 'preload' && directory !== parents.path
    ? { kind: 'inherited', path: directory }
    : parents;
}
