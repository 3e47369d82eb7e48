// Places a job on what other jobs have left of the pool.

import { JOB_LIMITS } from '../../limits.ts';
import { bindPrograms } from '../../placement/binding.ts';
import { PlacementError, place } from '../../placement/placement.ts';
import type { Layout, ProgramRequest } from '../../spec/placement.ts';
import type { JobSpec, Sharing } from '../../spec/spec.ts';
import type { PoolHost } from '../state.ts';
import { gpuRoomOn, roomOn, type Usage } from './usage.ts';

export interface Place {
  readonly host: PoolHost;
  readonly program: number;
  cpus: readonly number[];
}

type Hosts = ReadonlyMap<string, PoolHost>;
type Flexible = NonNullable<Sharing['placement']>;

/** A place for each rank, or for each task that runs at once. Undefined if the job does not fit now. */
export function fit(spec: JobSpec, sharing: Sharing, hosts: Hosts, usage: Usage): Place[] | undefined {
  const { placement, oversubscribe } = sharing;
  const room = (host: PoolHost): number => roomOn(host, usage, spec.policy);
  const most = (host: PoolHost): number => gpuRoomOn(host, usage, spec.policy);
  try {
    const places = placement
      ? placeAnew(placement, sharing, hosts, { room, most })
      : placeAsGiven(spec, hosts);
    for (const [host, local] of byHost(places)) {
      // A rankfile or a second host list may put more ranks on a host than it has slots. They get it alone.
      if (local.length > room(host) && usage.has(host.daemon) && !oversubscribe) return undefined;
      if (local.length > most(host)) return undefined;
      if (placement) bind(local, host, placement, usage.get(host.daemon)?.cpus);
    }
    return places;
  } catch (error) {
    if (error instanceof PlacementError) return undefined;
    throw error;
  }
}

export function byHost(places: readonly Place[]): Map<PoolHost, Place[]> {
  const groups = new Map<PoolHost, Place[]>();
  for (const each of places) (groups.get(each.host) ?? groups.set(each.host, []).get(each.host))?.push(each);
  return groups;
}

function placeAsGiven(spec: JobSpec, hosts: Hosts): Place[] {
  const given =
    spec.work.kind === 'ranks'
      ? spec.work.ranks
      : spec.hosts.flatMap(({ slots, slotCpus }, host) =>
          Array.from({ length: slots }, (_, slot) => ({ host, program: 0, cpus: slotCpus?.[slot] ?? [] })),
        );
  return given.map((rank) => ({ cpus: [], ...rank, host: hostNamed(hosts, spec.hosts[rank.host]?.name) }));
}

function placeAnew(
  { programs, rankBy }: Flexible,
  sharing: Sharing,
  hosts: Hosts,
  { room, most }: Record<'room' | 'most', (host: PoolHost) => number>,
): Place[] {
  const { oversubscribe } = sharing;
  const listed = new Set(sharing.hosts);
  const joinedSince = sharing.takesNewHosts
    ? [...hosts.values()].filter(({ name }) => !listed.has(name))
    : [];
  const narrow = <T extends { name: string; slots: number; maxSlots: number }>(given: readonly T[]): T[] => {
    const added = joinedSince.map(({ name, slots, maxSlots = Infinity }) => ({
      ...(given[0] as T),
      name,
      slots,
      maxSlots,
    }));
    return [...given, ...added].flatMap((entry) => {
      const host = hosts.get(entry.name);
      if (!host) return [];
      return {
        ...entry,
        slots: Math.min(entry.slots, room(host)),
        maxSlots: Math.min(entry.maxSlots, most(host)),
      };
    });
  };
  const narrowed = (layout: Layout): Layout => {
    if (layout.kind === 'seq') return layout;
    if (layout.kind !== 'ppr') return { ...layout, hosts: narrow(layout.hosts) };
    return {
      ...layout,
      hosts: narrow(layout.hosts).filter((host) => oversubscribe || host.slots >= host.ranks),
    };
  };
  const requests = programs.map(
    (program): ProgramRequest => ({ ...program, layout: narrowed(program.layout) }),
  );
  return place(requests, { rankBy, oversubscribe, maxRanks: JOB_LIMITS.maxRanks }).map(
    ({ host, program }) => ({
      host: hostNamed(hosts, host),
      program,
      cpus: [],
    }),
  );
}

/** Takes CPUs that no other job is bound to, if there are enough. */
function bind(
  local: Place[],
  host: PoolHost,
  placement: Flexible,
  taken: ReadonlySet<number> | undefined,
): void {
  const policies = placement.programBindings ?? [placement];
  if (policies.every(({ binding }) => binding === null)) return;
  const programs = local.map(({ program }) => program);
  const assign = (sets: readonly number[][]): void =>
    local.forEach((each, index) => (each.cpus = sets[index] ?? []));
  try {
    // Here a rank that cannot be bound is a reason to try all CPUs, and not to leave it unbound.
    const required = policies.map(({ binding }) => ({ binding, bindingIsOptional: false }));
    const strictly = { binding: placement.binding, bindingIsOptional: false, programBindings: required };
    assign(bindPrograms(host, strictly, programs, taken));
  } catch (error) {
    if (!(error instanceof PlacementError)) throw error;
    assign(bindPrograms(host, placement, programs));
  }
}

function hostNamed(hosts: Hosts, name = ''): PoolHost {
  const host = hosts.get(name);
  if (!host) throw new PlacementError(`${name} is not up`);
  return host;
}
