// What the user asked of the placement, in the form in which the controller holds every later attempt to it.

import type { HostsWanted, MappedRank } from '../../../lib/jobs/events.ts';
import { type Constraints, needsCpus, type Pin } from '../../../lib/jobs/spec/placement.ts';
import type { JobHost, JobSpec, Sharing } from '../../../lib/jobs/spec/spec.ts';
import type { Started } from '../../daemons/bring-up.ts';
import type { Host } from '../../hosts/pool.ts';
import { bindingsOf } from '../../plan/bind.ts';
import { countByHost, type Machine } from '../../plan/map.ts';
import { isPinned } from '../../plan/mapping.ts';
import { hostsOf, type PlacementRequest, type ProgramPlacement } from '../../plan/request.ts';

export class PlacementConstraints {
  readonly needsCpus: boolean;
  readonly #constraints: Constraints;
  readonly #started: Started;
  /** All of the job's hosts as they are listed at present, spares included. */
  readonly #request: () => PlacementRequest;

  constructor(started: Started, spares: readonly Host[], request: () => PlacementRequest) {
    const { mapping, programs, rankfile } = started.request;
    const binds = mapping.bindingIs !== 'never';
    const pinOf = ({ rank, host }: MappedRank): Pin => ({
      host,
      cores: binds ? rankfile?.[rank]?.cores : undefined,
    });
    this.#started = started;
    this.#request = request;
    this.#constraints = {
      perHost: programs.map((program, index) =>
        perHostOf(
          program,
          started.ranks.filter((rank) => rank.program === index),
        ),
      ),
      ...bindingsOf(started.request),
      pins: isPinned(mapping) ? started.ranks.map(pinOf) : null,
      spares: spares.map(({ name }) => name),
    };
    this.needsCpus = needsCpus(this.#constraints);
  }

  addTo(spec: JobSpec): JobSpec {
    const { sharing } = spec;
    const constraints = this.#constraints;
    // A DVM knows its own machines.
    if (sharing) return { ...spec, constraints, sharing: { ...sharing, limits: this.#limits() } };
    const programSlots = this.#programSlots();
    const hosts = spec.hosts.map((host) =>
      this.complete(host, this.#started.machines.get(host.name), programSlots),
    );
    return { ...spec, constraints, hosts };
  }

  /** Adds what the controller must know of a host in order to judge it. */
  complete(host: JobHost, machine: Machine | undefined, programSlots = this.#programSlots()): JobHost {
    const cpus = this.needsCpus ? machine?.cpus : undefined;
    return { ...host, cpus, programSlots: programSlots.get(host.name) };
  }

  /** Leaves out the hosts that are not worth a daemon, since no rank that needs room may run there. */
  narrow(hosts: readonly Host[], { ranks, refused = [] }: HostsWanted): Host[] {
    const { pins, spares } = this.#constraints;
    const needy = ranks?.flatMap((rank) => this.#started.ranks[rank] ?? []) ?? this.#started.ranks;
    const pinnedTo = pins && new Set([...needy.map(({ host }) => host), ...spares]);
    const programs = [...new Set(needy.map(({ program }) => program))];
    const programSlots = this.#programSlots();
    return hosts.filter(
      ({ name }) =>
        !refused.includes(name) &&
        pinnedTo?.has(name) !== false &&
        programs.some((program) => programSlots.get(name)?.[program] !== 0),
    );
  }

  /** By host. It is empty if all programs have the same list of hosts. */
  #programSlots(): Map<string, number[]> {
    const request = this.#request();
    if (request.pools.length === 1) return new Map();
    const byHost = new Map(hostsOf(request).map(({ name }) => [name, request.programs.map(() => 0)]));
    for (const [program, { pool }] of request.programs.entries()) {
      for (const host of request.pools[pool]?.hosts ?? [])
        byHost.get(host.name)?.splice(program, 1, this.#mostOn(host));
    }
    return byHost;
  }

  #limits(): NonNullable<Sharing['limits']> {
    const slots = new Map<string, number>();
    for (const host of this.#request().pools.flatMap((pool) => pool.hosts))
      slots.set(host.name, (slots.get(host.name) ?? 0) + this.#mostOn(host));
    const programSlots = this.#programSlots();
    return Array.from(slots, ([name, most]) => ({ name, slots: most, programSlots: programSlots.get(name) }));
  }

  /** A list that names each rank's host takes no notice of slots. */
  #mostOn({ name, slots = Infinity, maxSlots = Infinity }: Host): number {
    const { pins, spares } = this.#constraints;
    if (pins && !spares.includes(name)) return Infinity;
    return this.#started.request.mapping.oversubscribe ? maxSlots : slots;
  }
}

/** `ranks` are the program's at the start. A cycle that went round more than once has put more on a host than `-N`. */
function perHostOf(
  { mapping, ranksPerHost }: ProgramPlacement,
  ranks: readonly MappedRank[],
): Constraints['perHost'][number] {
  if (ranksPerHost === undefined) return mapping.pattern ?? null;
  return { ranks: Math.max(ranksPerHost, ...countByHost(ranks).values()), per: 'host' };
}
