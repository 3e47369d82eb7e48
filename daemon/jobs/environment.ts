import type { JobInfo, Launch } from '../../lib/jobs/host/machine.ts';
import { heartbeatFile } from './heartbeat.ts';
import type { Program } from '../../lib/jobs/spec/spec.ts';
import { TORCHRUN_DEFAULTS, torchrunVariables } from './torchrun.ts';

/** A variable that is undefined is removed. */
export type Environment = Record<string, string | undefined>;

type Values = Record<string, string | number | undefined>;

export interface Places {
  readonly working: string;
  readonly attempt: string;
  readonly cache: string;
  readonly preload: string | undefined;
}

export function programOf({ spec }: JobInfo, { program, spawned }: Launch): Program | undefined {
  return spawned?.program ?? spec.programs[program];
}

/** From weakest to strongest: the daemon's own, torchrun's, the user's, the extensions' and radixrun's. */
export function rankEnvironment(
  inherited: Environment,
  job: JobInfo,
  launch: Launch,
  places: Places,
  extensions: Environment,
): Environment {
  const env: Environment = { ...(launch.group && TORCHRUN_DEFAULTS), ...inherited };
  env.PWD = places.working;
  const set = (values: Values): void => {
    for (const name in values) env[name] = values[name]?.toString();
  };
  // Into a pipe, Python writes nothing until it has 8 KiB, which takes a training loop minutes.
  env.PYTHONUNBUFFERED ??= '1';
  set(torchrunVariables(job, launch, places.attempt));
  for (const [name, value] of programOf(job, launch)?.env ?? []) env[name] = value?.toString();
  for (const edit of programOf(job, launch)?.edits ?? []) applyEdit(env, edit);
  // What a user forwards wholesale may come from an outer job, and must not name this rank.
  set(extensions);
  set(openMpiVariables(launch));
  set(ownVariables(job, launch, places));
  return env;
}

function applyEdit(
  env: Environment,
  { action, name, value = '', separator = ':' }: NonNullable<Program['edits']>[number],
): void {
  if (action === 'unset') {
    const names = name.endsWith('*')
      ? Object.keys(env).filter((each) => each.startsWith(name.slice(0, -1)))
      : [name];
    for (const each of names) env[each] = undefined;
  } else {
    // An empty part of a search path would stand for the current directory.
    const own = Object.hasOwn(env, name) ? env[name] : undefined;
    env[name] = (action === 'prepend' ? [value, own] : [own, value]).filter(Boolean).join(separator);
  }
}

function openMpiVariables({ rank, size, localRank, localSize, group }: Launch): Values {
  if (!group) return {};
  return {
    OMPI_COMM_WORLD_RANK: rank,
    OMPI_COMM_WORLD_SIZE: size,
    OMPI_COMM_WORLD_LOCAL_RANK: localRank,
    OMPI_COMM_WORLD_LOCAL_SIZE: localSize,
    OMPI_COMM_WORLD_NODE_RANK: localRank,
  };
}

function ownVariables(job: JobInfo, launch: Launch, places: Places): Values {
  return {
    RADIXRUN_RANK: launch.rank,
    RADIXRUN_SIZE: launch.size,
    RADIXRUN_LOCAL_RANK: launch.localRank,
    RADIXRUN_LOCAL_SIZE: launch.localSize,
    RADIXRUN_HOST: job.host,
    RADIXRUN_JOB: job.id,
    RADIXRUN_ATTEMPT: launch.attempt,
    RADIXRUN_ATTEMPT_DIR: places.attempt,
    RADIXRUN_HEARTBEAT_FILE: heartbeatFile(places.attempt),
    RADIXRUN_CACHE_DIR: places.cache,
    RADIXRUN_PRELOAD_DIR: places.preload,
    RADIXRUN_MEM: launch.memoryBytes > 0 ? launch.memoryBytes : undefined,
  };
}
