import type { Sharing } from '../../lib/jobs/spec/spec.ts';
import type { Started } from '../daemons/bring-up.ts';
import type { Cluster } from '../daemons/cluster.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import { bindingsOf } from '../plan/bind.ts';
import { dependsOnCpus, type Machines, programRequests } from '../plan/map.ts';
import { isPinned } from '../plan/mapping.ts';
import { programsOf } from '../plan/programs.ts';
import { hostsOf, type PlacementRequest } from '../plan/request.ts';

export interface SharedJob {
  readonly options: LaunchOptions;
  /** It includes the spare hosts. */
  readonly request: PlacementRequest;
  /** Where it would run on an idle DVM. That gives it its size, however many slots are free at its turn. */
  readonly started: Started;
  readonly tasks: number | undefined;
}

/** Tells a DVM how to place a job once it is the job's turn. */
export async function sharingOf(job: SharedJob, cluster: Cluster): Promise<Sharing> {
  const { options, request } = job;
  const listed = new Set([...hostsOf(job.started.request), ...hostsOf(request)].map(({ name }) => name));
  // A DVM that is the job's own has only hosts that were meant for it, and all their slots are free.
  const isAlone = options.dvm === undefined;
  return {
    waits: options.queue ?? true,
    detached: options.detach ?? false,
    oversubscribe: request.mapping.oversubscribe,
    hosts: [...listed],
    takesNewHosts: isAlone || takesAnyHost(options, request),
    placement: isAlone || isPinned(request.mapping) ? null : await placementOf(job, cluster),
  };
}

export function takesAnyHost(options: LaunchOptions, { mapping }: PlacementRequest): boolean {
  const namesHosts = programsOf(options).some(({ hosts, hostfile }) => (hosts ?? hostfile) !== undefined);
  return !namesHosts && options.exclude === undefined && !mapping.excludesThisMachine && !mapping.file;
}

async function placementOf(
  { started, tasks = Infinity }: SharedJob,
  cluster: Cluster,
): Promise<Sharing['placement']> {
  const { request, ranks } = started;
  const asked = dependsOnCpus(request) ? hostsOf(request) : [];
  const machines: Machines = new Map(
    await Promise.all(asked.map(async (host) => [host.name, await cluster.describe(host)] as const)),
  );
  return {
    programs: programRequests(request, machines).map((program, index) => ({
      ...program,
      count: Math.min(ranks.filter((rank) => rank.program === index).length, tasks),
    })),
    rankBy: request.mapping.rankBy,
    ...bindingsOf(request),
  };
}
