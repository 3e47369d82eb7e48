// Decides which of a host's CPUs each of its ranks runs on.

import type { Cpu } from '../host-report.ts';
import {
  type BindingPolicy,
  type Bindings,
  bindingOf,
  type CoreRange,
  type Level,
} from '../spec/placement.ts';
import { deal, fill, PlacementError } from './placement.ts';

/** The CPUs that a host's ranks may use. */
export interface Topology {
  readonly cpus: readonly Cpu[];
}

type Cpus = readonly Cpu[];

export function countObjects(topology: Topology, level: Level): number {
  return objectsOf(topology.cpus, level).length;
}

/** How many ranks the host takes before two must share a unit. */
export function capacityOf(topology: Topology, policy: BindingPolicy, held?: ReadonlySet<number>): number {
  return sharesByObject(topology, policy, held).flat().length;
}

/**
 * The CPU ids of each of a host's ranks, given the program that each runs, or none for a rank that is not bound.
 * Programs that are bound alike are spread together. The others go in turn, on the CPUs that the earlier have left.
 * `taken` holds those of other jobs.
 */
export function bindPrograms(
  topology: Topology,
  job: Bindings,
  programs: readonly number[],
  taken?: ReadonlySet<number>,
): number[][] {
  const keys = new Map([...new Set(programs)].map((each) => [each, JSON.stringify(bindingOf(job, each))]));
  const sets = programs.map((): number[] => []);
  const held = new Set<number>();
  // Other jobs' CPUs are as good as absent, except that a CPU set is counted over all.
  const free = { cpus: topology.cpus.filter(({ id }) => !taken?.has(id)) };
  for (const key of new Set(keys.values())) {
    const ranks = [...programs.keys()].filter((rank) => keys.get(programs[rank] as number) === key);
    const { binding, bindingIsOptional } = bindingOf(job, programs[ranks[0] as number] as number);
    if (!binding) continue;
    try {
      const [room, avoided] = binding.cpuSet
        ? [topology, new Set([...held, ...(taken ?? [])])]
        : [free, held];
      const mustShare = mayShare(binding) && capacityOf(room, binding, avoided) < ranks.length;
      const bound = bindRanks(room, binding, ranks.length, mustShare ? undefined : avoided);
      for (const [index, rank] of ranks.entries()) sets[rank] = bound[index] ?? [];
      if (takesUnits(binding)) for (const id of bound.flat()) held.add(id);
    } catch (error) {
      if (!(error instanceof PlacementError && bindingIsOptional)) throw error;
    }
  }
  return sets;
}

/** The CPU ids of each of a host's `count` ranks, by local rank. Their units are not among those `held`. */
export function bindRanks(
  topology: Topology,
  policy: BindingPolicy,
  count: number,
  held?: ReadonlySet<number>,
): number[][] {
  const objects = sharesByObject(topology, policy, held).filter((shares) => shares.length > 0);
  const usable = usableCpus(topology, policy);
  const picks = objects.length === 0 ? [] : pickObjects(objects, policy, count);
  if (!policy.interleave) picks.sort((a, b) => a - b);
  const taken = objects.map(() => 0);
  const tooFew = (): PlacementError => tooFewUnits(topology, policy, count, held);
  if (picks.length < count) throw tooFew();
  return picks.map((object) => {
    const shares = objects[object] as Cpus[];
    const index = (taken[object] as number)++;
    if (index >= shares.length && !mayShare(policy)) throw tooFew();
    return widen(shares[index % shares.length] as Cpus, usable, policy);
  });
}

/** Binds ranks one at a time, on a host where others are bound already. */
export class Binder {
  readonly #policy: BindingPolicy;
  /** For each object that ranks are spread over, the CPU ids that each of its shares binds a rank to. */
  readonly #objects: number[][][];
  /** How many shares give each set of CPUs: all those of a socket do, if ranks are bound to sockets. */
  readonly #room = new Map<string, number>();

  constructor(topology: Topology, policy: BindingPolicy) {
    this.#policy = policy;
    const usable = usableCpus(topology, policy);
    this.#objects = sharesByObject(topology, policy).map((shares) =>
      shares.map((share) => widen(share, usable, policy)),
    );
    for (const key of this.#objects.flat().map(String)) this.#room.set(key, (this.#room.get(key) ?? 0) + 1);
  }

  /** The CPUs for one more rank beside those that have `held`. Undefined if it would have to share, and may not. */
  pick(
    held: readonly (readonly number[])[],
    preferred: readonly number[],
    avoided?: ReadonlySet<number>,
  ): number[] | undefined {
    const holders = new Map<number, number>();
    for (const cpu of held.flat()) holders.set(cpu, (holders.get(cpu) ?? 0) + 1);
    const candidates = this.#objects.flatMap((shares) => {
      const ids = new Set(shares.flat());
      const neighbours = held.filter((cpus) => cpus.some((cpu) => ids.has(cpu))).length;
      return shares.flatMap((cpus) => {
        const load = cpus.reduce((most, cpu) => Math.max(most, holders.get(cpu) ?? 0), 0);
        const rounds = Math.floor(load / (this.#room.get(String(cpus)) ?? 1));
        if (rounds > 0 && !mayShare(this.#policy)) return [];
        const isCrowded = neighbours >= (this.#policy.ranksPerObject ?? Infinity);
        const isAvoided = cpus.some((cpu) => avoided?.has(cpu));
        // The drawbacks of this choice, the worst first.
        const costs = [rounds, isCrowded, isAvoided, String(cpus) !== String(preferred), neighbours, load];
        return { cpus, costs: costs.map(Number) };
      });
    });
    const byCost = (a: number[], b: number[]): number =>
      a.reduce((order, cost, index) => order || cost - (b[index] as number), 0);
    return candidates.sort((a, b) => byCost(a.costs, b.costs))[0]?.cpus;
  }
}

/** Whether a rank is bound to just the units that it takes, and not to a larger object around them. */
export function takesUnits({ bindTo }: BindingPolicy): boolean {
  return bindTo === 'core' || bindTo === 'hwthread';
}

function mayShare(policy: BindingPolicy): boolean {
  return policy.overload || !takesUnits(policy);
}

/** Those of the policy's CPU set. Throws if the host lacks a part of that. */
export function usableCpus(topology: Topology, { cpuSet, unit }: BindingPolicy): Cpus {
  if (!cpuSet) return topology.cpus;
  const ids = new Set(cpusOfCores(topology, cpuSet, unit));
  return topology.cpus.filter(({ id }) => ids.has(id));
}

export function cpusOfCores(
  topology: Topology,
  ranges: readonly CoreRange[],
  unit: Level = 'core',
): number[] {
  const sockets = objectsOf(topology.cpus, 'socket');
  const cpus = ranges.flatMap(({ socket, first, last }) => {
    const cores = objectsOf(socket === undefined ? topology.cpus : (sockets[socket] ?? []), unit);
    const highest = last ?? first;
    if (highest < cores.length) return cores.slice(first, last === undefined ? undefined : last + 1).flat();
    const where = socket === undefined ? 'the host' : `socket ${socket}`;
    throw new PlacementError(`there is no ${unit} ${highest}: ${where} has ${cores.length}, counted from 0`);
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
function sharesByObject(topology: Topology, policy: BindingPolicy, held?: ReadonlySet<number>): Cpus[][] {
  const { spreadOver, unit, width } = policy;
  const free = objectsOf(usableCpus(topology, policy), unit).filter(
    (cpus) => !cpus.some(({ id }) => held?.has(id)),
  );
  const level = spreadOver === 'core' || spreadOver === 'hwthread' ? 'host' : spreadOver;
  return objectsOf(free.flat(), level).map((object) => {
    // A share stays inside one socket, unless it is wider than any.
    const bySocket = objectsOf(object, 'socket').flatMap((socket) => runsOf(objectsOf(socket, unit), width));
    return bySocket.length > 0 ? bySocket : runsOf(objectsOf(object, unit), width);
  });
}

function runsOf(units: readonly Cpus[], width: number): Cpus[] {
  const length = Math.floor(units.length / width);
  return Array.from({ length }, (_, run) => units.slice(run * width, (run + 1) * width).flat());
}

function widen(share: Cpus, usable: Cpus, { bindTo, unit }: BindingPolicy): number[] {
  if (bindTo === 'hwthread') return idsOf(objectsOf(share, unit).flatMap((threads) => threads.slice(0, 1)));
  const keys = new Set(share.map((cpu) => keyOf(cpu, bindTo)));
  return idsOf(usable.filter((cpu) => keys.has(keyOf(cpu, bindTo))));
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
  // Where the system lists no caches, these are the usual layouts.
  if (level === 'l2cache') return cpu.l2cache ?? cpu.core;
  if (level === 'l3cache') return cpu.l3cache ?? cpu.socket;
  return level === 'hwthread' ? cpu.id : cpu[level];
}

function idsOf(cpus: Cpus): number[] {
  return [...new Set(cpus.map((cpu) => cpu.id))].sort((a, b) => a - b);
}

function tooFewUnits(
  topology: Topology,
  policy: BindingPolicy,
  count: number,
  held: ReadonlySet<number> | undefined,
): PlacementError {
  const { unit, width } = policy;
  const capacity = capacityOf(topology, policy, held);
  const units = countObjects({ cpus: usableCpus(topology, policy) }, unit);
  const beside = held?.size ? ' beside the earlier programs' : '';
  return new PlacementError(
    `${count} ranks of ${width} ${unit}${width > 1 ? 's' : ''} each do not fit: its ` +
      `${units} ${unit}s have room for ${capacity}${beside}. Run fewer ranks there` +
      (capacity > 0 ? `, or use --bind-to ${unit}:overload-allowed` : ', or lower PE'),
  );
}
