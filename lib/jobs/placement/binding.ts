// Decides which of a host's CPUs each of its ranks runs on.

import type { Cpu } from '../host-report.ts';
import type { BindingPolicy, Level } from '../spec/placement.ts';
import { deal, fill, PlacementError } from './placement.ts';

/** The CPUs that a host's ranks may use. */
export interface Topology {
  readonly cpus: readonly Cpu[];
}

/** Cores by their place in the host, or in one socket of it, as a rankfile names them. */
export interface CoreRange {
  readonly socket: number | undefined;
  readonly first: number;
  /** Undefined for all the rest. */
  readonly last: number | undefined;
}

type Cpus = readonly Cpu[];

export function countObjects(topology: Topology, level: Level): number {
  return objectsOf(topology.cpus, level).length;
}

/** How many ranks the host takes before two must share a unit. */
export function capacityOf(topology: Topology, policy: BindingPolicy): number {
  return sharesByObject(topology, policy).flat().length;
}

/** The CPU ids of each of a host's `count` ranks, by local rank. */
export function bindRanks(topology: Topology, policy: BindingPolicy, count: number): number[][] {
  const objects = sharesByObject(topology, policy).filter((shares) => shares.length > 0);
  const picks = objects.length === 0 ? [] : pickObjects(objects, policy, count);
  if (!policy.interleave) picks.sort((a, b) => a - b);
  const taken = objects.map(() => 0);
  const exclusive = policy.bindTo === 'core' || policy.bindTo === 'hwthread';
  const tooFew = (): PlacementError => tooFewUnits(topology, policy, count);
  if (picks.length < count) throw tooFew();
  return picks.map((object) => {
    const shares = objects[object] as Cpus[];
    const index = (taken[object] as number)++;
    if (index >= shares.length && exclusive && !policy.overload) throw tooFew();
    return widen(shares[index % shares.length] as Cpus, topology, policy);
  });
}

export function cpusOfCores(topology: Topology, ranges: readonly CoreRange[]): number[] {
  const sockets = objectsOf(topology.cpus, 'socket');
  const cpus = ranges.flatMap(({ socket, first, last }) => {
    const cores = objectsOf(socket === undefined ? topology.cpus : (sockets[socket] ?? []), 'core');
    const highest = last ?? first;
    if (highest < cores.length) return cores.slice(first, last === undefined ? undefined : last + 1).flat();
    const where = socket === undefined ? 'the host' : `socket ${socket}`;
    throw new PlacementError(`there is no core ${highest}: ${where} has ${cores.length}, counted from 0`);
  });
  return idsOf(cpus);
}

/**
 * An object for each rank, in the order in which they are dealt. Past the objects' room, dealing starts over.
 */
function pickObjects(objects: readonly Cpus[][], policy: BindingPolicy, count: number): number[] {
  const { ranksPerObject } = policy;
  const room = objects.map((shares) => ranksPerObject ?? shares.length);
  const total = room.reduce((sum, size) => sum + size, 0);
  const round = (ranksPerObject === undefined ? deal : fill)(room, Math.min(count, total));
  return Array.from({ length: count }, (_, index) => round[index % round.length] as number);
}

/** For each object that ranks are spread over, the shares that it can give: `width` units each. */
function sharesByObject(topology: Topology, { spreadOver, unit, width }: BindingPolicy): Cpus[][] {
  const level = spreadOver === 'core' || spreadOver === 'hwthread' ? 'host' : spreadOver;
  return objectsOf(topology.cpus, level).map((object) => {
    // A share stays inside one socket, unless it is wider than any.
    const bySocket = objectsOf(object, 'socket').flatMap((socket) => runsOf(objectsOf(socket, unit), width));
    return bySocket.length > 0 ? bySocket : runsOf(objectsOf(object, unit), width);
  });
}

function runsOf(units: readonly Cpus[], width: number): Cpus[] {
  const length = Math.floor(units.length / width);
  return Array.from({ length }, (_, run) => units.slice(run * width, (run + 1) * width).flat());
}

function widen(share: Cpus, topology: Topology, { bindTo, unit }: BindingPolicy): number[] {
  if (bindTo === 'hwthread') return idsOf(objectsOf(share, unit).flatMap((threads) => threads.slice(0, 1)));
  const keys = new Set(share.map((cpu) => keyOf(cpu, bindTo)));
  return idsOf(topology.cpus.filter((cpu) => keys.has(keyOf(cpu, bindTo))));
}

/** Groups CPUs by their object, in the machine's own order, whatever the order of their ids. */
function objectsOf(cpus: Cpus, level: Level): Cpus[] {
  const objects = new Map<number, Cpu[]>();
  const ordered = cpus.toSorted(
    (a, b) => a.socket - b.socket || a.numa - b.numa || a.core - b.core || a.id - b.id,
  );
  for (const cpu of ordered) {
    const key = keyOf(cpu, level);
    const members = objects.get(key) ?? [];
    members.push(cpu);
    objects.set(key, members);
  }
  return [...objects.values()];
}

function keyOf(cpu: Cpu, level: Level): number {
  if (level === 'host') return 0;
  return level === 'hwthread' ? cpu.id : cpu[level];
}

function idsOf(cpus: Cpus): number[] {
  return [...new Set(cpus.map((cpu) => cpu.id))].sort((a, b) => a - b);
}

function tooFewUnits(topology: Topology, policy: BindingPolicy, count: number): PlacementError {
  const { unit, width } = policy;
  const capacity = capacityOf(topology, policy);
  return new PlacementError(
    `${count} ranks of ${width} ${unit}${width > 1 ? 's' : ''} each do not fit: its ` +
      `${countObjects(topology, unit)} ${unit}s have room for ${capacity}. Run fewer ranks there` +
      (capacity > 0 ? `, or use --bind-to ${unit}:overload-allowed` : ', or lower PE'),
  );
}
