import { quote } from '../../../daemon/cli/kinds.ts';
import { didYouMean } from '../../../daemon/cli/nearest.ts';
import type { HostReport } from '../../../lib/jobs/host-report.ts';
import { LaunchError } from '../../errors.ts';
import type { Host } from '../../hosts/pool.ts';
import type { RecoveryOptions } from '../../options/launch-options.ts';
import {
  type HostCandidate,
  type HostSelector,
  ranked,
  type SelectionMethod,
  select,
  shuffled,
} from './selector.ts';

export type Reports = ReadonlyMap<string, HostReport>;

const GROUP_METHODS = ['ordered', 'random', 'cycle'];

/** Puts hosts in order: preemptible ones first, then by group, and then by the job's method. */
export class HostPreference {
  readonly #options: RecoveryOptions;
  readonly #method: SelectionMethod | HostSelector;
  /** The groups in order, starting with the one in use. Hosts without a group form the group `undefined`. */
  #groups: (string | undefined)[];
  /** When each host was last chosen, counted in choices. */
  readonly #turns = new Map<string, number>();
  #choices = 0;
  #preemptibleLosses = 0;

  constructor(options: RecoveryOptions, method: SelectionMethod | HostSelector, hosts: readonly Host[]) {
    this.#options = options;
    this.#method = method;
    this.#groups = groupsInOrder(options.groupSelect ?? 'ordered', hosts);
  }

  get needsReports(): boolean {
    const { maxLoad, minFreeMemoryBytes } = this.#options;
    const hasCutOffs = maxLoad !== undefined || minFreeMemoryBytes !== undefined;
    return hasCutOffs || this.#method === 'ranked' || typeof this.#method === 'function';
  }

  /** Leaves out hosts that are not allowed. Unless a user's selector decides, busy hosts come after idle ones. */
  async order(
    hosts: readonly Host[],
    reports: Reports,
    isBusy: (host: Host) => boolean = () => false,
  ): Promise<Host[]> {
    const allowed = hosts.filter((host) => this.allows(host) && this.#isFit(reports.get(host.name)));
    const byName = new Map(allowed.map((host) => [host.name, host]));
    const names = await this.#byMethod(allowed.map((host) => candidateOf(host, reports.get(host.name))));
    const ordered = names.flatMap((name) => byName.get(name) ?? []);
    if (typeof this.#method !== 'function') ordered.sort((a, b) => Number(isBusy(a)) - Number(isBusy(b)));
    return this.byTier(ordered);
  }

  /** Sorts preemptible hosts first, and then by group. The order within each of those tiers is kept. */
  byTier(hosts: readonly Host[]): Host[] {
    this.#groups = [...new Set([...this.#groups, ...hosts.map(({ group }) => group)])];
    const place = new Map(this.#groups.map((group, index) => [group, index]));
    const tier = (host: Host): number => (host.preemptible ? 0 : place.size) + (place.get(host.group) ?? 0);
    return hosts.toSorted((a, b) => tier(a) - tier(b));
  }

  allows({ preemptible }: Host): boolean {
    return !preemptible || this.#preemptibleLosses < (this.#options.preemptibleTries ?? Infinity);
  }

  chosen({ name, group }: Host): void {
    this.#turns.set(name, ++this.#choices);
    const others = this.#groups.filter((other) => other !== group);
    this.#groups = this.#options.groupSelect === 'cycle' ? [...others, group] : [group, ...others];
  }

  lost({ preemptible }: Host): void {
    if (preemptible) this.#preemptibleLosses++;
  }

  #isFit(report: HostReport | undefined): boolean {
    const { maxLoad = Infinity, minFreeMemoryBytes = 0 } = this.#options;
    return !report || (report.load / report.cores <= maxLoad && report.freeMemoryBytes >= minFreeMemoryBytes);
  }

  async #byMethod(hosts: readonly HostCandidate[]): Promise<string[]> {
    const method = this.#method;
    if (typeof method === 'function') return hosts.length === 0 ? [] : select(method, hosts);
    const turn = ({ name }: HostCandidate): number => this.#turns.get(name) ?? 0;
    const sort = {
      ordered: () => hosts,
      random: () => shuffled(hosts),
      cycle: () => hosts.toSorted((a, b) => turn(a) - turn(b)),
      ranked: () => ranked(hosts),
    }[method];
    return sort().map(({ name }) => name);
  }
}

function candidateOf({ name, slots, group, preemptible = false }: Host, report?: HostReport): HostCandidate {
  return { name, slots, group, preemptible, report };
}

function groupsInOrder(method: string, hosts: readonly Host[]): (string | undefined)[] {
  const groups = [...new Set(hosts.map(({ group }) => group))];
  if (GROUP_METHODS.includes(method)) return method === 'random' ? shuffled(groups) : groups;
  const first = method.split(',');
  const unknown = first.find((name) => !groups.includes(name));
  if (unknown === undefined) return [...new Set([...first, ...groups])];
  const known = [...GROUP_METHODS, ...groups.filter((group) => group !== undefined)];
  throw new LaunchError(
    `--group-select: no host has the group ${quote(unknown)}${didYouMean(unknown, known)}`,
  );
}
