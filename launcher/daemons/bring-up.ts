/** Brings up the hosts that a job needs, and places its ranks on them. */
import type { JobHost } from '../../lib/jobs/spec.ts';
import type { StartFailure } from '../agents/shared/types.ts';
import type { Cluster } from './cluster.ts';
import type { Emit, MappedRank } from '../run/events.ts';
import type { Host } from '../hosts/pool.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { bindAll, hostsToAsk, type Machine, placeRanks, slotsOf, wantsBinding } from '../plan/map.ts';
import { isPinned } from '../plan/mapping.ts';
import { hostsOf, type PlacementRequest } from '../plan/request.ts';
import { startError } from './start-error.ts';

export interface Started {
  /** What the ranks were placed by. */
  readonly request: PlacementRequest;
  readonly hosts: readonly JobHost[];
  readonly ranks: readonly MappedRank[];
}

export class BringUp {
  readonly #cluster: Cluster;
  readonly #emit: Emit;
  readonly #signal: AbortSignal;
  readonly #daemons = new Map<string, number>();
  readonly #machines = new Map<string, Machine>();
  readonly #failures = new Map<string, StartFailure>();
  /** Without the hosts that have failed. */
  #request: PlacementRequest;

  constructor(request: PlacementRequest, cluster: Cluster, emit: Emit, signal: AbortSignal) {
    this.#request = request;
    this.#cluster = cluster;
    this.#emit = emit;
    this.#signal = signal;
  }

  /** Only the hosts that get ranks are contacted, and `extra`. One out of reach is left out if others can stand in. */
  async run(extra: readonly Host[]): Promise<Started> {
    let failed: number;
    do {
      failed = this.#failures.size;
      await this.#bringUp([...this.#needed(), ...extra]);
    } while (this.#failures.size > failed || this.#needed().some(({ name }) => !this.#daemons.has(name)));
    for (const { message } of this.#failures.values()) {
      this.#emit({ type: 'warning', message: `${message}\nThe job starts without that host.` });
    }
    const request = this.#request;
    const ranks = placeRanks(request, this.#machines);
    const hosts = hostsOf(request).flatMap((host) => {
      const daemon = this.#daemons.get(host.name);
      const slots = slotsOf(host, request.mapping, this.#machines.get(host.name));
      const memoryBytes = host.memoryBytes ?? this.#machines.get(host.name)?.memoryBytes;
      return daemon === undefined
        ? []
        : [{ name: host.name, daemon, slots, memoryBytes, preemptible: host.preemptible }];
    });
    return { request, hosts, ranks: wantsBinding(request) ? bindAll(request, ranks, this.#machines) : ranks };
  }

  #needed(): Host[] {
    const unknown = hostsToAsk(this.#request).filter(({ name }) => !this.#machines.has(name));
    const names = new Set(unknown.map(({ name }) => name));
    try {
      for (const { host } of placeRanks(this.#request, this.#machines)) names.add(host);
    } catch (error) {
      // The hosts that are still unknown may have the room.
      if (unknown.length === 0) throw this.#failures.size > 0 ? this.#startError() : error;
    }
    return hostsOf(this.#request).filter(({ name }) => names.has(name));
  }

  async #bringUp(wanted: readonly Host[]): Promise<void> {
    const isNew = ({ name }: Host): boolean => !this.#daemons.has(name) && !this.#failures.has(name);
    const hosts = [...new Map(wanted.filter(isNew).map((host) => [host.name, host])).values()];
    const asked = new Set(hostsToAsk(this.#request).map(({ name }) => name));
    const binds = wantsBinding(this.#request);
    const hopeless = new AbortController();
    let giveUp: NodeJS.Timeout | undefined;
    const starts = this.#cluster.up(hosts, AbortSignal.any([this.#signal, hopeless.signal]));
    const settled = hosts.map(async (host, index) => {
      const start = await starts[index];
      if (start?.state === 'up') {
        this.#daemons.set(host.name, start.daemon);
        if (binds || host.slots === undefined || asked.has(host.name)) await this.#ask(host);
      } else if (start && start.kind !== 'cancelled' && !this.#canDoWithout(host, start)) {
        giveUp ??= setTimeout(() => hopeless.abort(), LAUNCHER_LIMITS.gatherFailuresMs);
      }
    });
    await Promise.all(settled).finally(() => clearTimeout(giveUp));
    this.#signal.throwIfAborted();
    if (giveUp) throw this.#startError();
    // A host can come within reach of the ranks after it is up, when one before it fails.
    const unasked = hostsToAsk(this.#request).filter(
      ({ name }) => this.#daemons.has(name) && !this.#machines.has(name),
    );
    await Promise.all(unasked.map((host) => this.#ask(host)));
  }

  async #ask(host: Host): Promise<void> {
    this.#machines.set(host.name, await this.#cluster.describe(host));
  }

  /** Takes a failed host out. Without it, the job must keep its size and put no more on a host than its slots. */
  #canDoWithout(host: Host, failure: StartFailure): boolean {
    this.#failures.set(host.name, failure);
    const { mapping, programs, pools } = this.#request;
    this.#request = {
      ...this.#request,
      mapping: { ...mapping, oversubscribe: false },
      pools: pools.map((pool) => ({ ...pool, hosts: pool.hosts.filter(({ name }) => name !== host.name) })),
    };
    if (failure.kind !== 'unreachable' && failure.kind !== 'timeout') return false;
    if (!this.#request.isElastic && programs.some(({ count }) => count === undefined)) return false;
    if (isPinned(mapping)) return false;
    try {
      return this.#needed().length > 0;
    } catch {
      return false;
    }
  }

  #startError(): Error {
    return startError([...this.#failures].map(([host, { message }]) => ({ host, message })));
  }
}
