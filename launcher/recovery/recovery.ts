import type { JobHandle } from '../../lib/jobs/client/handle.ts';
import type { HostsWanted } from '../../lib/jobs/events.ts';
import type { JobSpec } from '../../lib/jobs/spec/spec.ts';
import type { Started } from '../daemons/bring-up.ts';
import type { Cluster } from '../daemons/cluster.ts';
import { takesAnyHost } from '../dvm-client/sharing.ts';
import { LaunchError } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import { hostsOf, type PlacementRequest } from '../plan/request.ts';
import { universeOf } from '../plan/universe.ts';
import type { Emit, LaunchEvent } from '../run/events.ts';
import { Chaos, type ChaosPlan, parseChaos } from './chaos.ts';
import { HostCapacity } from './hosts/capacity.ts';
import { PlacementConstraints } from './hosts/constraints.ts';
import { DvmHostFinder } from './hosts/dvm-host-finder.ts';
import type { HostFinder, HostSearch } from './hosts/host-finder.ts';
import { pickHosts, sparesOf, withHosts } from './hosts/initial-hosts.ts';
import { LiveHostList } from './hosts/live-host-list.ts';
import { HostPreference } from './hosts/preference.ts';
import { ReplacementFinder } from './hosts/replacement-finder.ts';
import { loadSelector } from './hosts/selector.ts';
import { nounOf } from './policy.ts';

/** The launcher's part in a job's recovery. The controller decides what starts again, and this finds it hosts. */
export class Recovery {
  /** What the job starts on: no spares, and the hosts that it prefers first. */
  readonly request: PlacementRequest;
  readonly #options: LaunchOptions;
  readonly #emit: Emit;
  readonly #hosts: readonly Host[];
  readonly #hostList: LiveHostList;
  readonly #spares: readonly Host[];
  readonly #preference: HostPreference;
  readonly #chaosPlan: ChaosPlan;
  readonly #closing = new AbortController();
  readonly #warned = new Set<string>();
  /** The daemons that have come up, by the name of their host. */
  readonly #daemons = new Map<string, number>();
  /** The hosts that failed before the job was submitted. */
  readonly #failedEarly = new Set<string>();
  #failedDaemons: readonly number[] = [];
  #finder: HostFinder | undefined;
  #chaos: Chaos | undefined;

  private constructor(
    options: LaunchOptions,
    request: PlacementRequest,
    preference: HostPreference,
    emit: Emit,
  ) {
    this.#options = options;
    this.#emit = emit;
    this.#hosts = hostsOf(request);
    this.#hostList = new LiveHostList(options, request, (message) => this.#warn(message));
    this.#spares = sparesOf(request, options.spares ?? 0);
    this.#preference = preference;
    this.#chaosPlan = parseChaos(options.chaos ?? []);
    const withoutSpares = this.#hosts.slice(0, this.#hosts.length - this.#spares.length);
    const allowed = withoutSpares.filter((host) => preference.allows(host));
    if (allowed.length === 0) throw new LaunchError('--preemptible-tries 0 leaves no host to start on');
    this.request = withHosts(request, preference.byTier(allowed));
    for (const { kind, target } of this.#chaosPlan.faults) {
      if (kind === 'rank' || target === undefined || this.#hosts.some(({ name }) => name === target))
        continue;
      throw new LaunchError(`--chaos names ${target}, which is not among the job's hosts`);
    }
  }

  /** Refuses what is wrong with the options, before any host is contacted. */
  static async plan(options: LaunchOptions, request: PlacementRequest, emit: Emit): Promise<Recovery> {
    const method = await loadSelector(options.hostSelect ?? 'ordered');
    return new Recovery(options, request, new HostPreference(options, method, hostsOf(request)), emit);
  }

  /** Returns the request to start with, its hosts in order of preference. */
  async choose(cluster: Cluster, signal: AbortSignal): Promise<PlacementRequest> {
    const isListOrder =
      (this.#options.hostSelect ?? 'ordered') === 'ordered' && !this.#preference.needsReports;
    return isListOrder ? this.request : pickHosts(this.request, this.#preference, cluster, signal);
  }

  /** Says where later ranks may go: those that MPI spawns, and those of later attempts if the job can have any. */
  constrain(given: JobSpec, started: Started): JobSpec {
    const spec = { ...given, universe: universeOf(started, this.#spares) };
    const { onFailure } = spec.policy;
    return onFailure === 'restart' || onFailure === 'restart-all'
      ? this.#constraintsOf(started).addTo(spec)
      : spec;
  }

  /** Call it as the job is submitted. The spares' daemons start now, and the job does not wait for them. */
  follow(job: JobHandle, cluster: Cluster, started: Started): void {
    const warn = (message: string): void => this.#warn(message);
    const constraints = this.#constraintsOf(started);
    const capacity = new HostCapacity(this.request, started, constraints);
    const search: HostSearch = {
      cluster,
      warn,
      preference: this.#preference,
      noun: nounOf(this.#options),
      listed: (wanted) =>
        constraints.narrow(this.#hostList.read(), wanted).map((host) => capacity.resize(host)),
      measure: (host, daemon) => capacity.measure(cluster, host, daemon),
      offer: (hosts) => job.offerHosts(hosts),
    };
    this.#finder = cluster.sharedHosts
      ? new DvmHostFinder({ ...search, listed: () => this.#sharedHosts(cluster) })
      : new ReplacementFinder(search);
    for (const name of this.#failedEarly) this.#finder.failed(name);
    const used = new Set(started.ranks.map(({ host }) => host));
    for (const host of hostsOf(this.request).toReversed())
      if (used.has(host.name)) this.#preference.chosen(host);
    this.#chaos = new Chaos(
      this.#chaosPlan,
      job,
      (host) => this.#daemons.get(host),
      (message) => this.#emit({ type: 'warning', message }),
    );
    for (const start of cluster.up(this.#spares, this.#closing.signal)) {
      void start.then((end) => end.state === 'failed' && end.kind !== 'cancelled' && warn(end.message));
    }
  }

  event(event: LaunchEvent): void {
    this.#chaos?.event(event);
    switch (event.type) {
      case 'daemon-up':
        if (event.daemon > 0) this.#daemons.set(event.host, event.daemon);
        return;
      case 'host-failed':
        return this.#failed(event.host);
      case 'view':
        // The job does not know its spares, so only a view reports the death of one.
        for (const [name, daemon] of this.#daemons) {
          if (event.failed.includes(daemon) && !this.#failedDaemons.includes(daemon)) this.#failed(name);
        }
        this.#failedDaemons = event.failed;
        return;
      case 'host-lost': {
        const host = hostsOf(this.#hostList.last).find(({ name }) => name === event.host);
        if (host) this.#preference.lost(host);
        return this.#finder?.failed(event.host, event.cause);
      }
      case 'restart':
        return this.#warned.clear();
      default:
    }
  }

  want(wanted: HostsWanted): void {
    this.#finder?.want(wanted);
  }

  close(): void {
    this.#closing.abort();
    this.#finder?.close();
    this.#chaos?.close();
  }

  #constraintsOf(started: Started): PlacementConstraints {
    return new PlacementConstraints(started, this.#spares, () => this.#hostList.last);
  }

  #sharedHosts(cluster: Cluster): Host[] {
    const names = new Set(this.#hosts.map(({ name }) => name));
    const takesAny = takesAnyHost(this.#options, this.request);
    return (cluster.sharedHosts?.() ?? []).filter(({ name }) => takesAny || names.has(name));
  }

  #failed(name: string): void {
    if (this.#finder) this.#finder.failed(name);
    else this.#failedEarly.add(name);
  }

  /** Gives each warning once between restarts, because the search for hosts repeats every second. */
  #warn(message: string): void {
    if (this.#warned.has(message) || this.#closing.signal.aborted) return;
    this.#warned.add(message);
    this.#emit({ type: 'warning', message });
  }
}
