import { messageOf } from '../../../lib/errors.ts';
import type { HostsWanted, LossCause } from '../../../lib/jobs/events.ts';
import type { JobHost } from '../../../lib/jobs/spec.ts';
import { counted } from '../../../lib/jobs/words.ts';
import type { Cluster } from '../../daemons/cluster.ts';
import type { Host } from '../../hosts/pool.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { Preference } from './preference.ts';
import { gatherReports } from './reports.ts';

export interface Search {
  readonly cluster: Cluster;
  readonly preference: Preference;
  readonly noun: 'rank' | 'task';
  listed(): readonly Host[];
  /** Asks a host that is up for its size. */
  measure(host: Host, daemon: number): Promise<JobHost>;
  offer(hosts: readonly JobHost[]): void;
  readonly warn: (message: string) => void;
}

interface Choice {
  readonly host: Host;
  /** It failed lately, so the search does not count on it. */
  readonly isLongShot: boolean;
  readonly sinceMs: number;
  /** Once its daemon is up. */
  ready?: JobHost;
}

/** Answers a job's requests for hosts. It picks some, starts their daemons, and offers those that come up. */
export class Replacements {
  readonly #search: Search;
  readonly #closing = new AbortController();
  /** When each host last failed. */
  readonly #bad = new Map<string, number>();
  /** Hosts that answer although their daemon is gone. They are tried first. */
  readonly #revivable = new Set<string>();
  readonly #chosen = new Map<string, Choice>();
  #wanted: HostsWanted | undefined;
  #timer: NodeJS.Timeout | undefined;
  #passes = Promise.resolve();

  constructor(search: Search) {
    this.#search = search;
  }

  failed(name: string, cause?: LossCause): void {
    this.#chosen.delete(name);
    this.#revivable.delete(name);
    this.#bad.delete(name);
    if (cause === 'gone') this.#revivable.add(name);
    else this.#bad.set(name, performance.now());
    // The job asks anew only when the number of slots changes.
    if (!cause || !this.#wanted) return;
    this.#wanted = { ...this.#wanted, used: this.#wanted.used.filter(({ host }) => host !== name) };
    this.#passSoon();
  }

  want(wanted: HostsWanted): void {
    this.#wanted = wanted.slots > 0 ? wanted : undefined;
    for (const [name, { ready }] of this.#chosen) if (ready) this.#chosen.delete(name);
    this.#passSoon();
  }

  close(): void {
    this.#wanted = undefined;
    this.#closing.abort();
    clearTimeout(this.#timer);
  }

  #passSoon(): void {
    this.#passes = this.#passes
      .then(() => this.#wanted && this.#pass(this.#wanted))
      .catch((error: unknown) => this.#search.warn(messageOf(error)))
      .then(() => {
        clearTimeout(this.#timer);
        if (this.#wanted) this.#timer = setTimeout(() => this.#passSoon(), RECOVERY_LIMITS.searchMs);
      });
  }

  async #pass(wanted: HostsWanted): Promise<void> {
    const { noun, warn } = this.#search;
    this.#offerReady(wanted);
    if (this.#lacking(wanted) <= 0) return;
    const hasRoom = (host: Host): boolean =>
      roomOn(host, wanted) > 0 && (noun === 'rank' || !isBusy(host, wanted));
    const unchosen = this.#search.listed().filter((host) => !this.#chosen.has(host.name) && hasRoom(host));
    const good = unchosen.filter(({ name }) => !this.#isBad(name));
    await this.#choose(good, wanted, false);
    // A task list goes on with the hosts that it has, and does not pester the dead.
    const isStuck = noun === 'rank' || wanted.used.length === 0;
    if (this.#wanted !== wanted || this.#lacking(wanted) <= 0 || !isStuck) return;
    warn(
      `no good host has room for ${counted(this.#lacking(wanted), noun)}; waiting for one (see --host-wait)`,
    );
    const bad = unchosen.filter(({ name }) => this.#isBad(name) && !this.#isJustLost(name));
    await this.#choose(bad, wanted, true);
  }

  async #choose(hosts: readonly Host[], wanted: HostsWanted, isLongShot: boolean): Promise<void> {
    const { cluster, preference } = this.#search;
    const revived = hosts.filter((host) => this.#revivable.has(host.name) && preference.allows(host));
    for (const host of revived) this.#start(host, isLongShot);
    if (this.#lacking(wanted) <= 0) return;
    const others = hosts.filter((host) => !revived.includes(host));
    const reports = preference.needsReports ? await gatherReports(cluster, others) : new Map();
    for (const host of await preference.order(others, reports, (other) => isBusy(other, wanted))) {
      if (this.#wanted !== wanted || this.#lacking(wanted) <= 0) return;
      if (isLongShot || !this.#isBad(host.name)) this.#start(host, isLongShot);
    }
  }

  #start(host: Host, isLongShot: boolean): void {
    const choice: Choice = { host, isLongShot, sinceMs: performance.now() };
    const { name } = host;
    if (this.#closing.signal.aborted) return;
    this.#chosen.set(name, choice);
    this.#revivable.delete(name);
    void this.#bringUp(choice.host).then((ready) => {
      if (this.#chosen.get(name) !== choice) return;
      if (ready) {
        choice.ready = ready;
        this.#search.preference.chosen(choice.host);
      } else this.failed(name);
      if (ready || !choice.isLongShot) this.#passSoon();
    });
  }

  async #bringUp(host: Host): Promise<JobHost | undefined> {
    const { cluster, warn } = this.#search;
    try {
      const start = await cluster.up([host], this.#closing.signal)[0];
      if (start?.state === 'up') return await this.#search.measure(host, start.daemon);
      if (start && start.kind !== 'cancelled') warn(start.message);
    } catch (error) {
      if (!this.#closing.signal.aborted) warn(messageOf(error));
    }
    return undefined;
  }

  #offerReady(wanted: HostsWanted): void {
    const offer: JobHost[] = [];
    let left = wanted.slots;
    for (const [name, { ready, isLongShot, sinceMs }] of this.#chosen) {
      if (!ready) continue;
      // A task list fills every slot that it is given, and must not run more at once than it began with.
      const slots = this.#search.noun === 'task' ? Math.min(ready.slots, left) : ready.slots;
      left -= slots;
      if (slots > 0) offer.push({ ...ready, slots });
      // The job has not taken it, so its daemon may be a preempted one that was still leaving.
      if (isLongShot && performance.now() - sinceMs > RECOVERY_LIMITS.slowStartMs) this.#chosen.delete(name);
    }
    if (offer.length > 0) this.#search.offer(offer);
  }

  /** The slots that are still missing if all that was chosen comes up. */
  #lacking(wanted: HostsWanted): number {
    const likely = [...this.#chosen.values()].filter(
      ({ ready, isLongShot, sinceMs }) =>
        ready ?? (!isLongShot && performance.now() - sinceMs < RECOVERY_LIMITS.slowStartMs),
    );
    return likely.reduce((left, { host, ready }) => left - roomOn(ready ?? host, wanted), wanted.slots);
  }

  #isBad(name: string): boolean {
    return performance.now() - (this.#bad.get(name) ?? -Infinity) < RECOVERY_LIMITS.badHostMs;
  }

  #isJustLost(name: string): boolean {
    return performance.now() - (this.#bad.get(name) ?? -Infinity) < RECOVERY_LIMITS.searchMs;
  }
}

function isBusy({ name }: Host, { used }: HostsWanted): boolean {
  return used.some(({ host, slots }) => host === name && slots > 0);
}

/** A host that has not told its size yet is hoped to have room for all. */
function roomOn(host: Pick<Host, 'name' | 'slots' | 'memoryBytes'>, wanted: HostsWanted): number {
  const used = wanted.used.find((use) => use.host === host.name);
  const slots = (host.slots ?? Infinity) - (used?.slots ?? 0);
  const bytes = (host.memoryBytes ?? Infinity) - (used?.memoryBytes ?? 0);
  return Math.max(
    0,
    Math.min(slots, wanted.slots, wanted.memoryBytes > 0 ? Math.floor(bytes / wanted.memoryBytes) : slots),
  );
}
