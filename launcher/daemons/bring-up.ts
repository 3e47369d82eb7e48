import type { JobHost } from '../../lib/jobs/spec/spec.ts';
import type { StartFailure } from '../agents/shared/types.ts';
import type { Host } from '../hosts/pool.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { bindAll, wantsBinding } from '../plan/bind.ts';
import { gpusOf, hostsToAsk, type Machine, type Machines, placeRanks, slotsOf } from '../plan/map.ts';
import { isPinned } from '../plan/mapping.ts';
import { hostsOf, type PlacementRequest } from '../plan/request.ts';
import type { Emit, MappedRank } from '../run/events.ts';
import type { Cluster } from './cluster.ts';
import { startError } from './start-error.ts';

export interface Started {
  /** The request by which the ranks were placed. It lacks the hosts that failed to start. */
  readonly request: PlacementRequest;
  readonly hosts: readonly JobHost[];
  readonly ranks: readonly MappedRank[];
  /** Of the hosts that were asked. */
  readonly machines: Machines;
}

/** Starts daemons on the hosts that a job needs, and places its ranks on them. */
export class BringUp {
  readonly #cluster: Cluster;
  readonly #emit: Emit;
  readonly #signal: AbortSignal;
  readonly #daemons = new Map<string, number>();
  readonly #machines = new Map<string, Machine>();
  readonly #failures = new Map<string, StartFailure>();
  /** The request, without the hosts that have failed so far. */
  #request: PlacementRequest;

  constructor(request: PlacementRequest, cluster: Cluster, emit: Emit, signal: AbortSignal) {
    this.#request = request;
    this.#cluster = cluster;
    this.#emit = emit;
    this.#signal = signal;
  }

  /** Contacts only `extra` and the hosts that get ranks. An unreachable host is left out if others have room. */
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
      const gpus = gpusOf(host, this.#machines);
      return daemon === undefined
        ? []
        : [{ name: host.name, daemon, slots, memoryBytes, gpus, preemptible: host.preemptible }];
    });
    const machines = this.#machines;
    return {
      request,
      hosts,
      ranks: wantsBinding(request) ? bindAll(request, ranks, machines) : ranks,
      machines,
    };
  }

  #needed(): Host[] {
    const unknown = hostsToAsk(this.#request).filter(({ name }) => !this.#machines.has(name));
    const names = new Set(unknown.map(({ name }) => name));
    try {
      for (const { host } of placeRanks(this.#request, this.#machines)) names.add(host);
    } catch (error) {
      // The hosts whose size is still unknown may have room for the ranks.
      if (unknown.length === 0) throw this.#failures.size > 0 ? this.#startError() : error;
    }
    return hostsOf(this.#request).filter(({ name }) => names.has(name));
  }

  async #bringUp(wanted: readonly Host[]): Promise<void> {
    const isNew = ({ name }: Host): boolean => !this.#daemons.has(name) && !this.#failures.has(name);
    const hosts = [...new Map(wanted.filter(isNew).map((host) => [host.name, host])).values()];
    const asked = new Set(hostsToAsk(this.#request).map(({ name }) => name));
    const binds = wantsBinding(this.#request);
    const cannotStart = new AbortController();
    let giveUp: NodeJS.Timeout | undefined;
    const starts = this.#cluster.up(hosts, AbortSignal.any([this.#signal, cannotStart.signal]));
    const settled = hosts.map(async (host, index) => {
      const start = await starts[index];
      if (start?.state === 'up') {
        this.#daemons.set(host.name, start.daemon);
        if (binds || host.slots === undefined || asked.has(host.name)) await this.#ask(host);
      } else if (start && start.kind !== 'cancelled' && !this.#canDoWithout(host, start)) {
        giveUp ??= setTimeout(() => cannotStart.abort(), LAUNCHER_LIMITS.gatherFailuresMs);
      }
    });
    await Promise.all(settled).finally(() => clearTimeout(giveUp));
    this.#signal.throwIfAborted();
    if (giveUp) throw this.#startError();
    // When a host fails, its ranks move to later hosts, whose size may not have been asked for yet.
    const unasked = hostsToAsk(this.#request).filter(
      ({ name }) => this.#daemons.has(name) && !this.#machines.has(name),
    );
    await Promise.all(unasked.map((host) => this.#ask(host)));
  }

  async #ask(host: Host): Promise<void> {
    const withGpus = this.#request.gpusPerRank > 0 && host.gpus === undefined;
    this.#machines.set(host.name, await this.#cluster.describe(host, withGpus));
  }

  /** Removes a failed host. Returns whether the job still fits at its full size, without oversubscribing. */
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
