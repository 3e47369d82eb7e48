// Decides which host runs each rank, by prterun's rules.

import type { HostSlots, Layout, ProgramRequest, RankBy } from '../spec/placement.ts';
import { counted } from '../text.ts';

export class PlacementError extends Error {
  override readonly name = 'PlacementError';
}

export interface PlacementPolicy {
  readonly rankBy: RankBy;
  readonly oversubscribe: boolean;
  readonly maxRanks: number;
}

export interface Placement {
  readonly host: string;
  /** The index of the program that the rank runs. */
  readonly program: number;
}

/** Ranks by host name. */
type Load = Map<string, number>;

/** Programs are placed in turn, and continue each other's rank numbers. */
export function place(programs: readonly ProgramRequest[], policy: PlacementPolicy): Placement[] {
  const ranks: Placement[] = [];
  const loads = new Map<number, Load>();
  for (const [program, request] of programs.entries()) {
    const load: Load = loads.get(request.pool) ?? new Map();
    loads.set(request.pool, load);
    const layout = unusedOf(request.layout, load);
    const { rankBy = policy.rankBy } = request;
    const count = request.count ?? offerOf(layout, load);
    if (count === 0) throw new PlacementError(`no slot is left for program ${program + 1}`);
    if (ranks.length + count > policy.maxRanks) {
      throw new PlacementError(`a job has at most ${policy.maxRanks} ranks, not ${ranks.length + count}`);
    }
    for (const host of hostsOfRanks(layout, count, load, { ...policy, rankBy })) {
      ranks.push({ host, program });
      load.set(host, (load.get(host) ?? 0) + 1);
    }
  }
  return ranks;
}

/** A sequence goes on where the last program of its pool left off. */
function unusedOf(layout: Layout, load: Load): Layout {
  if (layout.kind !== 'seq') return layout;
  return { kind: 'seq', sequence: layout.sequence.slice(sum([...load.values()])) };
}

function offerOf(layout: Layout, load: Load): number {
  if (layout.kind === 'seq') return layout.sequence.length;
  if (layout.kind === 'ppr') return sum(layout.hosts.map((host) => host.ranks));
  return sum(roomBelow('slots', layout.hosts, load));
}

function hostsOfRanks(layout: Layout, count: number, load: Load, policy: PlacementPolicy): string[] {
  if (layout.kind === 'seq') {
    if (count <= layout.sequence.length) return layout.sequence.slice(0, count);
    throw new PlacementError(
      `the job asks for ${counted(count, 'rank')}, but the list of hosts has entries for only ${layout.sequence.length}`,
    );
  }
  if (layout.kind === 'cycle' && policy.oversubscribe) return cycle(layout.hosts, count, load);
  const counts =
    layout.kind === 'ppr'
      ? countsPerPattern(layout.hosts, count, load, policy)
      : countsBySlots(layout.kind, layout.hosts, count, load, policy);
  const order = policy.rankBy === 'slot' ? fill(counts, count) : deal(counts, count);
  return order.map((index) => (layout.hosts[index] as HostSlots).name);
}

/** The ranks that earlier programs have on the hosts took the first turns. */
function cycle(hosts: readonly HostSlots[], count: number, load: Load): string[] {
  const names: string[] = [];
  let open = hosts.filter(({ slots }) => slots > 0);
  for (let round = 0; names.length < count && open.length > 0; round++) {
    for (const { name, slots, maxSlots } of open) {
      const end = Math.min((round + 1) * slots, maxSlots);
      const first = Math.max(round * slots, load.get(name) ?? 0);
      for (let seat = first; seat < end && names.length < count; seat++) names.push(name);
    }
    open = open.filter(({ slots, maxSlots }) => (round + 1) * slots < maxSlots);
  }
  if (names.length === count) return names;
  throw new PlacementError(
    `the job asks for ${counted(count, 'rank')}, but the hosts' max_slots allow only ${names.length}`,
  );
}

function countsBySlots(
  kind: 'slot' | 'node' | 'cycle',
  hosts: readonly HostSlots[],
  count: number,
  load: Load,
  policy: PlacementPolicy,
): number[] {
  const free = roomBelow('slots', hosts, load);
  const excess = count - sum(free);
  if (excess <= 0) return tally(kind === 'node' ? deal(free, count) : fill(free, count), hosts.length);
  if (!policy.oversubscribe) {
    throw new PlacementError(
      `not enough slots: the job asks for ${counted(count, 'rank')}, and the hosts have ${sum(free)} free. ` +
        'Give more slots (host:N, or slots=N in a hostfile), or add --oversubscribe',
    );
  }
  const spare = roomBelow('maxSlots', hosts, load).map((room, index) => room - (free[index] as number));
  if (excess > sum(spare)) {
    throw new PlacementError(
      `the job asks for ${counted(count, 'rank')}, but the hosts' max_slots allow only ${sum(free) + sum(spare)}`,
    );
  }
  return tally(deal(spare, excess), hosts.length).map((extra, index) => extra + (free[index] as number));
}

function countsPerPattern(
  hosts: readonly (HostSlots & { readonly ranks: number })[],
  count: number,
  load: Load,
  policy: PlacementPolicy,
): number[] {
  const pattern = hosts.map((host) => host.ranks);
  if (count > sum(pattern)) {
    throw new PlacementError(
      `the job asks for ${counted(count, 'rank')}, but the count per host gives only ${sum(pattern)}`,
    );
  }
  const counts = tally(fill(pattern, count), hosts.length);
  const room = roomBelow(policy.oversubscribe ? 'maxSlots' : 'slots', hosts, load);
  const full = counts.findIndex((ranks, index) => ranks > (room[index] as number));
  if (full < 0) return counts;
  throw new PlacementError(
    `not enough slots: ${hosts[full]?.name} is to run ${counted(counts[full] as number, 'rank')} and has room for ${room[full]}. ` +
      (policy.oversubscribe ? 'Raise its max_slots' : 'Give it more slots, or add --oversubscribe'),
  );
}

function roomBelow(limit: 'slots' | 'maxSlots', hosts: readonly HostSlots[], load: Load): number[] {
  return hosts.map((host) => Math.max(0, host[limit] - (load.get(host.name) ?? 0)));
}

/** The first `count` picks of an index, using up each index's room before the next. */
export function fill(room: readonly number[], count: number): number[] {
  const picks: number[] = [];
  for (const [index, size] of room.entries()) {
    for (let taken = 0; taken < size && picks.length < count; taken++) picks.push(index);
  }
  return picks;
}

/** The first `count` picks of an index, one from each that still has room, round after round. */
export function deal(room: readonly number[], count: number): number[] {
  const picks: number[] = [];
  let open = [...room.keys()];
  for (let round = 0; picks.length < count; round++) {
    open = open.filter((index) => (room[index] as number) > round);
    for (const index of open.slice(0, count - picks.length)) picks.push(index);
  }
  return picks;
}

function tally(picks: readonly number[], length: number): number[] {
  const counts = Array.from({ length }, () => 0);
  for (const index of picks) (counts[index] as number)++;
  return counts;
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
