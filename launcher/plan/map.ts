// Gives each rank its host, from the request and from what the hosts say about their machines.

import type { HostReport } from '../../lib/jobs/host-report.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import {
  bindPrograms,
  capacityOf,
  countObjects,
  takesUnits,
  usableCpus,
} from '../../lib/jobs/placement/binding.ts';
import { place } from '../../lib/jobs/placement/placement.ts';
import type { Layout, ProgramRequest } from '../../lib/jobs/spec/placement.ts';
import { ranksForGpus } from '../../lib/jobs/spec/policy.ts';
import { counted } from '../../lib/jobs/text.ts';
import { LaunchError } from '../errors.ts';
import type { Host, Pool } from '../hosts/pool.ts';
import type { MappedRank } from '../run/events.ts';
import { bindingsOf, explained, groupByHost } from './bind.ts';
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
  const asksAll = dependsOnCpus(request);
  // Every host takes at least one rank, unless it lacks GPUs, so n ranks never reach past n hosts.
  const reach =
    request.gpusPerRank > 0 ? Infinity : programs.reduce((sum, { count }) => sum + (count ?? Infinity), 0);
  const pools = request.pools.map((pool) => ({ ...pool, hosts: pool.hosts.slice(0, reach) }));
  return hostsOf({ pools }).filter((host) => asksAll || host.slots === undefined);
}

/** Whether a host's CPUs decide how many ranks it gets, whatever its slots. */
export function dependsOnCpus(request: PlacementRequest): boolean {
  return request.programs.some(
    ({ mapping }) => limitsSlotsToCpus(mapping) || (mapping.pattern?.per ?? 'host') !== 'host',
  );
}

export function slotsOf(host: Host, mapping: Mapping, machine: Machine | undefined): number {
  if (!machine) return host.slots ?? 1;
  const { binding, unit } = mapping;
  const onHost = <T>(count: () => T): T => explained(`cannot bind on ${host.name}: `, count);
  const units = unit === 'hwthread' ? machine.cpus.length || machine.cores : machine.cores;
  if (!binding || machine.cpus.length === 0) return host.slots ?? units;
  const slots =
    host.slots ??
    (binding.cpuSet ? countObjects({ cpus: onHost(() => usableCpus(machine, binding)) }, unit) : units);
  if (!limitsSlotsToCpus(mapping)) return slots;
  // A host with room for no rank keeps one slot, so that the error comes from binding, which says what does not fit.
  return Math.min(
    slots,
    Math.max(
      1,
      onHost(() => capacityOf(machine, binding)),
    ),
  );
}

export function programRequests(request: PlacementRequest, machines: Machines): ProgramRequest[] {
  const requests: ProgramRequest[] = [];
  for (const program of request.programs) {
    const { count, pool, mapping } = program;
    const isUnlikeEarlier = mapping !== request.programs[0]?.mapping && dependsOnCpus(request);
    const slotsOn = isUnlikeEarlier
      ? slotsBeside(placed(requests, request, machines), program, request, machines)
      : (host: Host) => slotsOf(host, mapping, machines.get(host.name));
    const layout = layoutOf(program, request, machines, slotsOn);
    requests.push({
      count,
      pool,
      layout,
      ...(mapping.rankBy !== request.mapping.rankBy && { rankBy: mapping.rankBy }),
    });
  }
  return requests;
}

/** Earlier programs' ranks may be wider or narrower than this one's, so it is their CPUs that count, and not their number. */
function slotsBeside(
  earlier: readonly MappedRank[],
  { mapping, pool }: ProgramPlacement,
  request: PlacementRequest,
  machines: Machines,
): (host: Host) => number {
  const { binding } = mapping;
  const byHost = groupByHost(earlier);
  return (host) => {
    const machine = machines.get(host.name);
    const slots = slotsOf(host, { ...mapping, binding: undefined }, machine);
    if (!machine?.cpus.length || !binding || !takesUnits(binding) || binding.overload) return slots;
    const local = byHost.get(host.name) ?? [];
    const owners = local.filter(({ program }) => {
      const policy = request.programs[program]?.mapping.binding;
      return policy !== undefined && takesUnits(policy);
    });
    const room = explained(`cannot bind on ${host.name}: `, () => {
      const held = bindPrograms(
        machine,
        bindingsOf(request),
        owners.map(({ program }) => program),
      );
      return capacityOf(machine, binding, new Set(held.flat()));
    });
    return Math.min(
      slots,
      local.filter(({ program }) => request.programs[program]?.pool === pool).length + room,
    );
  };
}

function placed(
  programs: readonly ProgramRequest[],
  request: PlacementRequest,
  machines: Machines,
): MappedRank[] {
  const { rankBy, oversubscribe } = request.mapping;
  const policy = { rankBy, oversubscribe, maxRanks: JOB_LIMITS.maxRanks };
  const prefix =
    request.memoryBytes > 0 ? 'with --mem, a host has only the slots that fit in its memory; ' : '';
  return explained(gpuNote(request, machines) + prefix, () => place(programs, policy)).map((each, rank) => ({
    rank,
    ...each,
  }));
}

export function placeRanks(request: PlacementRequest, machines: Machines): MappedRank[] {
  const ranks = placed(programRequests(request, machines), request, machines);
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
  return `the hosts have ${counted(total, 'GPU')}${advice}, and with --gpus-per-rank ${request.gpusPerRank} only the slots that those are enough for, even under --oversubscribe; `;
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

function layoutOf(
  program: ProgramPlacement,
  request: PlacementRequest,
  machines: Machines,
  slotsOn: (host: Host) => number,
): Layout {
  const { mapping } = program;
  const pool = request.pools[program.pool] as Pool;
  if (isPinned(mapping)) return { kind: 'seq', sequence: pool.sequence };
  const hosts = pool.hosts.map((host) => {
    const most = Math.min(fitInMemory(host, request, machines), fitInGpus(host, request, machines));
    return {
      name: host.name,
      slots: Math.min((mapping.layout === 'cycle' && program.ranksPerHost) || slotsOn(host), most),
      maxSlots: Math.min(host.maxSlots ?? Infinity, most),
    };
  });
  if (mapping.layout === 'cycle') return { kind: 'cycle', hosts };
  const { ranks = program.ranksPerHost, per = 'host' } = mapping.pattern ?? {};
  if (ranks === undefined) return { kind: mapping.layout === 'node' ? 'node' : 'slot', hosts };
  const objectsOn = (name: string): number =>
    Math.max(1, countObjects(machines.get(name) ?? { cpus: [] }, per));
  return { kind: 'ppr', hosts: hosts.map((host) => ({ ...host, ranks: ranks * objectsOn(host.name) })) };
}

function limitsSlotsToCpus({ binding }: Mapping): boolean {
  if (binding === undefined || binding.overload) return false;
  return binding.width > 1 || (binding.cpuSet !== undefined && takesUnits(binding));
}
