// Gives each rank its host and CPUs, from the request and from what the hosts say about their machines.

import type { HostReport } from '../../lib/jobs/host-report.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { bindRanks, capacityOf, countObjects, cpusOfCores } from '../../lib/jobs/placement/binding.ts';
import { PlacementError, place } from '../../lib/jobs/placement/placement.ts';
import type { Layout, ProgramRequest } from '../../lib/jobs/spec/placement.ts';
import { ranksForGpus } from '../../lib/jobs/spec/policy.ts';
import { counted } from '../../lib/jobs/text.ts';
import { LaunchError } from '../errors.ts';
import type { Host, Pool } from '../hosts/pool.ts';
import type { MappedRank } from '../run/events.ts';
import { isPinned, type Mapping } from './mapping.ts';
import { hostsOf, type PlacementRequest, type ProgramPlacement } from './request.ts';

export type Machine = Pick<HostReport, 'cores' | 'cpus' | 'memoryBytes' | 'gpus'>;
/** By host name. */
export type Machines = ReadonlyMap<string, Machine>;

/** The hosts that must report their cores, memory or GPUs before the ranks can be placed. */
export function hostsToAsk(request: PlacementRequest): Host[] {
  const { mapping, programs } = request;
  const lacksGpuCounts = request.gpusPerRank > 0 && hostsOf(request).some(({ gpus }) => gpus === undefined);
  if (request.memoryBytes > 0 || lacksGpuCounts) return hostsOf(request);
  if (isPinned(mapping)) return [];
  const asksAll = dependsOnCpus(mapping);
  // Every host takes at least one rank, unless it lacks GPUs, so n ranks never reach past n hosts.
  const reach =
    request.gpusPerRank > 0 ? Infinity : programs.reduce((sum, { count }) => sum + (count ?? Infinity), 0);
  const pools = request.pools.map((pool) => ({ ...pool, hosts: pool.hosts.slice(0, reach) }));
  return hostsOf({ pools }).filter((host) => asksAll || host.slots === undefined);
}

/** Whether a host's CPUs decide how many ranks it gets, whatever its slots. */
export function dependsOnCpus(mapping: Mapping): boolean {
  return limitsSlotsToCpus(mapping) || (mapping.pattern?.per ?? 'host') !== 'host';
}

export function wantsBinding({ mapping, rankfile }: PlacementRequest): boolean {
  if (mapping.bindingIs === 'never') return false;
  return mapping.binding !== undefined || rankfile?.some(({ cores }) => cores !== undefined) === true;
}

export function slotsOf(host: Host, mapping: Mapping, machine: Machine | undefined): number {
  if (!machine) return host.slots ?? 1;
  const units = mapping.unit === 'hwthread' ? machine.cpus.length || machine.cores : machine.cores;
  const slots = host.slots ?? units;
  if (!mapping.binding || !limitsSlotsToCpus(mapping) || machine.cpus.length === 0) return slots;
  // A host with room for no rank keeps one slot, so that the error comes from binding, which says what does not fit.
  return Math.min(slots, Math.max(1, capacityOf(machine, mapping.binding)));
}

export function programRequests(request: PlacementRequest, machines: Machines): ProgramRequest[] {
  return request.programs.map((program) => ({
    count: program.count,
    pool: program.pool,
    layout: layoutOf(program, request, machines),
  }));
}

export function placeRanks(request: PlacementRequest, machines: Machines): MappedRank[] {
  const { rankBy, oversubscribe } = request.mapping;
  const programs = programRequests(request, machines);
  const policy = { rankBy, oversubscribe, maxRanks: JOB_LIMITS.maxRanks };
  const prefix =
    request.memoryBytes > 0 ? 'with --mem, a host has only the slots that fit in its memory; ' : '';
  const ranks = explained(gpuNote(request, machines) + prefix, () => place(programs, policy)).map(
    (placed, rank) => ({ rank, ...placed }),
  );
  const counts = countByHost(ranks);
  const full = hostsOf(request).find(
    (host) => (counts.get(host.name) ?? 0) > fitInMemory(host, request, machines),
  );
  if (full) throw new LaunchError(`${full.name} has too little memory for its ranks: lower --mem`);
  const short = hostsOf(request).find(
    (host) => (counts.get(host.name) ?? 0) > fitInGpus(host, request, machines),
  );
  if (short) {
    const has = counted(gpusOf(short, machines) ?? 0, 'GPU');
    throw new LaunchError(
      `${short.name} has ${has}, too few for ${counted(counts.get(short.name) ?? 0, 'rank')} with --gpus-per-rank ${request.gpusPerRank}`,
    );
  }
  return ranks;
}

/** Undefined until the host has been asked. */
export function gpusOf(host: Host, machines: Machines): number | undefined {
  return host.gpus ?? machines.get(host.name)?.gpus;
}

function fitInGpus(host: Host, request: PlacementRequest, machines: Machines): number {
  return ranksForGpus(request, gpusOf(host, machines) ?? Infinity);
}

/** Begins the message of a placement that fails. */
function gpuNote(request: PlacementRequest, machines: Machines): string {
  if (request.gpusPerRank === 0) return '';
  const total = hostsOf(request).reduce((sum, host) => sum + (gpusOf(host, machines) ?? 0), 0);
  const advice = total === 0 ? ' (if they have some, give their number with gpus= in a hostfile)' : '';
  return `the hosts have ${counted(total, 'GPU')}${advice}, and with --gpus-per-rank ${request.gpusPerRank} only the slots that those are enough for; `;
}

export function countByHost(ranks: readonly MappedRank[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { host } of ranks) counts.set(host, (counts.get(host) ?? 0) + 1);
  return counts;
}

function fitInMemory(host: Host, { memoryBytes }: PlacementRequest, machines: Machines): number {
  const hasBytes = host.memoryBytes ?? machines.get(host.name)?.memoryBytes ?? Infinity;
  return memoryBytes > 0 ? Math.floor(hasBytes / memoryBytes) : Infinity;
}

/** `machines` must hold every host that has a rank. */
export function bindAll(
  request: PlacementRequest,
  ranks: readonly MappedRank[],
  machines: Machines,
): MappedRank[] {
  const byHost = new Map<string, MappedRank[]>();
  for (const rank of ranks) (byHost.get(rank.host) ?? byHost.set(rank.host, []).get(rank.host))?.push(rank);
  const bound = [...ranks];
  for (const [host, local] of byHost) {
    const sets = explained(`cannot bind on ${host}: `, () =>
      bindHost(request, local, machines.get(host) as Machine),
    );
    for (const [index, rank] of local.entries()) {
      const cpus = sets[index];
      if (cpus) bound[rank.rank] = { ...rank, cpus };
    }
  }
  return bound;
}

function bindHost(
  { mapping, rankfile }: PlacementRequest,
  ranks: readonly MappedRank[],
  machine: Machine,
): (number[] | undefined)[] {
  const named = ranks.map(({ rank }) => rankfile?.[rank]?.cores);
  const isNamed = named.some((cores) => cores !== undefined);
  try {
    if (machine.cpus.length === 0)
      throw new PlacementError('its system does not list its CPUs; use --bind-to none');
    if (isNamed) return named.map((cores) => cores && cpusOfCores(machine, cores));
    return mapping.binding ? bindRanks(machine, mapping.binding, ranks.length) : [];
  } catch (error) {
    const isOptional = mapping.bindingIs === 'optional' && (!isNamed || machine.cpus.length === 0);
    if (error instanceof PlacementError && isOptional) return [];
    throw error;
  }
}

function layoutOf(program: ProgramPlacement, request: PlacementRequest, machines: Machines): Layout {
  const { mapping } = request;
  const pool = request.pools[program.pool] as Pool;
  if (isPinned(mapping)) return { kind: 'seq', sequence: pool.sequence };
  const hosts = pool.hosts.map((host) => {
    const most = Math.min(fitInMemory(host, request, machines), fitInGpus(host, request, machines));
    return {
      name: host.name,
      slots: Math.min(slotsOf(host, mapping, machines.get(host.name)), most),
      maxSlots: Math.min(host.maxSlots ?? Infinity, most),
    };
  });
  const { ranks = program.ranksPerHost, per = 'host' } = mapping.pattern ?? {};
  if (ranks === undefined) return { kind: mapping.layout === 'node' ? 'node' : 'slot', hosts };
  const objectsOn = (name: string): number =>
    Math.max(1, countObjects(machines.get(name) ?? { cpus: [] }, per));
  return { kind: 'ppr', hosts: hosts.map((host) => ({ ...host, ranks: ranks * objectsOn(host.name) })) };
}

function limitsSlotsToCpus({ binding }: Mapping): boolean {
  return binding !== undefined && binding.width > 1 && !binding.overload;
}

function explained<T>(prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof PlacementError ? new LaunchError(prefix + error.message) : error;
  }
}
