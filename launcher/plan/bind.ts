// Gives each rank that has a host its CPUs there.
import { bindPrograms, cpusOfCores, type Topology } from '../../lib/jobs/placement/binding.ts';
import { PlacementError } from '../../lib/jobs/placement/placement.ts';
import type { Binding, Bindings } from '../../lib/jobs/spec/placement.ts';
import { LaunchError } from '../errors.ts';
import type { MappedRank } from '../run/events.ts';
import type { Mapping } from './mapping.ts';
import type { PlacementRequest } from './request.ts';

export function wantsBinding({ mapping, programs, rankfile }: PlacementRequest): boolean {
  const namesCores =
    mapping.bindingIs !== 'never' && rankfile?.some(({ cores }) => cores !== undefined) === true;
  return namesCores || programs.some((program) => program.mapping.binding !== undefined);
}

export function bindingsOf({ mapping, programs }: PlacementRequest): Bindings {
  const bindingIn = ({ binding, bindingIs }: Mapping): Binding => ({
    binding: binding ?? null,
    bindingIsOptional: bindingIs === 'optional',
  });
  const differs = programs.some((program) => program.mapping.binding !== mapping.binding);
  return {
    ...bindingIn(mapping),
    ...(differs && { programBindings: programs.map((each) => bindingIn(each.mapping)) }),
  };
}

/** `machines` must hold every host that has a rank. */
export function bindAll(
  request: PlacementRequest,
  ranks: readonly MappedRank[],
  machines: ReadonlyMap<string, Topology>,
): MappedRank[] {
  const bound = [...ranks];
  for (const [host, local] of groupByHost(ranks)) {
    const sets = explained(`cannot bind on ${host}: `, () =>
      bindHost(request, local, machines.get(host) as Topology),
    );
    for (const [index, rank] of local.entries()) {
      const cpus = sets[index];
      if (cpus?.length) bound[rank.rank] = { ...rank, cpus };
    }
  }
  return bound;
}

export function groupByHost(ranks: readonly MappedRank[]): Map<string, MappedRank[]> {
  const byHost = new Map<string, MappedRank[]>();
  for (const rank of ranks) (byHost.get(rank.host) ?? byHost.set(rank.host, []).get(rank.host))?.push(rank);
  return byHost;
}

function bindHost(
  request: PlacementRequest,
  ranks: readonly MappedRank[],
  machine: Topology,
): (number[] | undefined)[] {
  const { mapping, programs, rankfile } = request;
  if (machine.cpus.length === 0) {
    if (ranks.every(({ program }) => programs[program]?.mapping.bindingIs !== 'required')) return [];
    throw new PlacementError('its system does not list its CPUs; use --bind-to none');
  }
  const named = ranks.map(({ rank }) =>
    mapping.bindingIs === 'never' ? undefined : rankfile?.[rank]?.cores,
  );
  if (named.some((cores) => cores !== undefined))
    return named.map((cores) => cores && cpusOfCores(machine, cores));
  return bindPrograms(
    machine,
    bindingsOf(request),
    ranks.map(({ program }) => program),
  );
}

/** Turns a PlacementError into a LaunchError that begins with `prefix`. */
export function explained<T>(prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof PlacementError ? new LaunchError(prefix + error.message) : error;
  }
}
