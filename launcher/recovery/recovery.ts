import type { JobHandle } from '../../lib/jobs/client.ts';
import type { HostsWanted } from '../../lib/jobs/events.ts';
import type { Cluster } from '../daemons/cluster.ts';
import { takesAnyHost } from '../dvm-client/sharing.ts';
import { LaunchError } from '../errors.ts';
import type { Emit, LaunchEvent } from '../run/events.ts';
import type { Host } from '../hosts/pool.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import { hostsOf, type PlacementRequest } from '../plan/request.ts';
import type { Started } from '../daemons/bring-up.ts';
import { Chaos, type ChaosPlan, parseChaos } from './chaos.ts';
import { pickHosts, sparesOf, withHosts } from './hosts/first-choice.ts';
import { Listing } from './hosts/listing.ts';
import { Offers } from './hosts/offers.ts';
import { Preference } from './hosts/preference.ts';
import { Replacements, type Search } from './hosts/replacements.ts';
import { loadSelector } from './hosts/selector.ts';
import { Sizing } from './hosts/sizing.ts';
import { nounOf } from './policy.ts';

/** The launcher's part in a job's recovery. The controller decides what starts again, and this finds it hosts. */
export class Recovery {
  /** What the job starts on: no spares, and the hosts that it prefers first. */
  readonly request: PlacementRequest;
  readonly #options: LaunchOptions;
  readonly #emit: Emit;
  readonly #hosts: readonly Host[];
  readonly #spares: readonly Host[];
  readonly #preference: Preference;
  readonly #plan: ChaosPlan;
  readonly #closing = new AbortController();
  readonly #warned = new Set<string>();
  /** By name: the daemons that have come up, and the hosts that failed before the job began. */
  readonly #daemons = new Map<string, number>();
  readonly #failedEarly = new Set<string>();
  #failedDaemons: readonly number[] = [];
  #listing: Listing | undefined;
  #replacements: Pick<Replacements, 'failed' | 'want' | 'close'> | undefined;
  #chaos: Chaos | undefined;

  private constructor(options: LaunchOptions, request: PlacementRequest, preference: Preference, emit: Emit) {
    this.#options = options;
    this.#emit = emit;
    this.#hosts = hostsOf(request);
    this.#spares = sparesOf(request, options.spares ?? 0);
    this.#preference = preference;
    this.#plan = parseChaos(options.chaos ?? []);
    const starters = this.#hosts.slice(0, this.#hosts.length - this.#spares.length);
    const allowed = starters.filter((host) => preference.allows(host));
    if (allowed.length === 0) throw new LaunchError('--preemptible-tries 0 leaves no host to start on');
    this.request = withHosts(request, preference.byTier(allowed));
    for (const { kind, target } of this.#plan.strikes) {
      if (kind === 'rank' || target === undefined || this.#hosts.some(({ name }) => name === target))
        continue;
      throw new LaunchError(`--chaos names ${target}, which is not among the job's hosts`);
    }
  }

  /** Refuses what is wrong with the options, before any host is contacted. */
  static async plan(options: LaunchOptions, request: PlacementRequest, emit: Emit): Promise<Recovery> {
    const method = await loadSelector(options.hostSelect ?? 'ordered');
    return new Recovery(options, request, new Preference(options, method, hostsOf(request)), emit);
  }

  /** Gives the request to start with. */
  async choose(cluster: Cluster, signal: AbortSignal): Promise<PlacementRequest> {
    const isListOrder =
      (this.#options.hostSelect ?? 'ordered') === 'ordered' && !this.#preference.needsReports;
    return isListOrder ? this.request : pickHosts(this.request, this.#preference, cluster, signal);
  }

  /** Call it as the job is submitted. The spares' daemons start now, and the job does not wait for them. */
  follow(job: JobHandle, cluster: Cluster, started: Started): void {
    const warn = (message: string): void => this.#warn(message);
    const listing = new Listing(this.#options, this.#hosts, warn);
    const sizing = new Sizing(this.request, started);
    this.#listing = listing;
    const search: Search = {
      cluster,
      warn,
      preference: this.#preference,
      noun: nounOf(this.#options),
      listed: () => listing.read().map((host) => sizing.resize(host)),
      measure: (host, daemon) => sizing.measure(cluster, host, daemon),
      offer: (hosts) => job.offerHosts(hosts),
    };
    this.#replacements = cluster.sharedHosts
      ? new Offers({ ...search, listed: () => this.#sharedHosts(cluster) })
      : new Replacements(search);
    for (const name of this.#failedEarly) this.#replacements.failed(name);
    const used = new Set(started.ranks.map(({ host }) => host));
    for (const host of hostsOf(this.request).toReversed())
      if (used.has(host.name)) this.#preference.chosen(host);
    this.#chaos = new Chaos(
      this.#plan,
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
        // A spare is no host of the job, so only a view tells of its death.
        for (const [name, daemon] of this.#daemons) {
          if (event.failed.includes(daemon) && !this.#failedDaemons.includes(daemon)) this.#failed(name);
        }
        this.#failedDaemons = event.failed;
        return;
      case 'host-lost': {
        const host = (this.#listing?.last ?? []).find(({ name }) => name === event.host);
        if (host) this.#preference.lost(host);
        return this.#replacements?.failed(event.host, event.cause);
      }
      case 'restart':
        return this.#warned.clear();
      default:
    }
  }

  want(wanted: HostsWanted): void {
    this.#replacements?.want(wanted);
  }

  close(): void {
    this.#closing.abort();
    this.#replacements?.close();
    this.#chaos?.close();
  }

  #sharedHosts(cluster: Cluster): Host[] {
    const names = new Set(this.#hosts.map(({ name }) => name));
    const takesAny = takesAnyHost(this.#options, this.request);
    return (cluster.sharedHosts?.() ?? []).filter(({ name }) => takesAny || names.has(name));
  }

  #failed(name: string): void {
    if (this.#replacements) this.#replacements.failed(name);
    else this.#failedEarly.add(name);
  }

  /** A search repeats itself each second, and its warnings need not. */
  #warn(message: string): void {
    if (this.#warned.has(message) || this.#closing.signal.aborted) return;
    this.#warned.add(message);
    this.#emit({ type: 'warning', message });
  }
}
