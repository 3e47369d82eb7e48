import { ranksForGpus } from '../../../lib/jobs/spec/policy.ts';
import type { JobHost } from '../../../lib/jobs/spec/spec.ts';
import type { Started } from '../../daemons/bring-up.ts';
import type { Cluster } from '../../daemons/cluster.ts';
import type { Host } from '../../hosts/pool.ts';
import { countByHost, slotsOf } from '../../plan/map.ts';
import type { PlacementRequest } from '../../plan/request.ts';
import type { PlacementConstraints } from './constraints.ts';

/** How many ranks a host takes in a recovery: as many as the job's first placement would have given it. */
export class HostCapacity {
  readonly #request: PlacementRequest;
  readonly #constraints: PlacementConstraints;
  /** More than 1 if the job is oversubscribed. */
  readonly #ranksPerSlot: number;
  /** Infinity unless the user has set a number of ranks for each host. */
  readonly #maxRanksPerHost: number;

  constructor(request: PlacementRequest, { hosts, ranks }: Started, constraints: PlacementConstraints) {
    const counts = countByHost(ranks);
    const highest = (numbers: number[]): number => numbers.reduce((a, b) => Math.max(a, b), 1);
    const isPerHost = request.programs.every(({ mapping, ranksPerHost }) => mapping.pattern ?? ranksPerHost);
    this.#request = request;
    this.#constraints = constraints;
    this.#ranksPerSlot = highest(
      hosts.map(({ name, slots }) => Math.ceil((counts.get(name) ?? 0) / (slots || 1))),
    );
    this.#maxRanksPerHost = isPerHost ? highest([...counts.values()]) : Infinity;
  }

  /** Sets a host's slots to the number of ranks that it takes, if that is known without asking the host. */
  resize(host: Host): Host {
    return host.slots === undefined ? host : { ...host, slots: this.#count(host, host.slots) };
  }

  /** Completes a host from `resize` once its daemon is up, by asking it for what is not known. */
  async measure(cluster: Cluster, host: Host, daemon: number): Promise<JobHost> {
    const { mapping, memoryBytes, gpusPerRank } = this.#request;
    const isKnown = host.slots !== undefined && (memoryBytes === 0 || host.memoryBytes !== undefined);
    const withGpus = gpusPerRank > 0 && host.gpus === undefined;
    const needsReport = !isKnown || withGpus || this.#constraints.needsCpus;
    const report = needsReport ? await cluster.describe(host, withGpus) : undefined;
    const measured = {
      name: host.name,
      daemon,
      slots: host.slots ?? this.#count(host, slotsOf(host, mapping, report)),
      memoryBytes: host.memoryBytes ?? report?.memoryBytes,
      gpus: host.gpus ?? report?.gpus,
      preemptible: host.preemptible,
    };
    const slots = Math.min(measured.slots, ranksForGpus(this.#request, measured.gpus));
    return this.#constraints.complete({ ...measured, slots }, report);
  }

  #count({ maxSlots = Infinity, gpus = Infinity }: Host, slots: number): number {
    return Math.min(
      slots * this.#ranksPerSlot,
      maxSlots,
      this.#maxRanksPerHost,
      ranksForGpus(this.#request, gpus),
    );
  }
}
