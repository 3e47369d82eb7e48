import { messageOf } from '../../../lib/errors.ts';
import type { HostsWanted, LossCause } from '../../../lib/jobs/events.ts';
import type { JobHost } from '../../../lib/jobs/spec/spec.ts';
import { counted } from '../../../lib/jobs/text.ts';
import type { Host } from '../../hosts/pool.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import { type HostFinder, type HostSearch, isBusy, searchMsFor } from './host-finder.ts';
import { gatherReports } from './reports.ts';

interface Choice {
  readonly host: Host;
  /** The host failed recently and is tried again for want of others, so the search does not count on its slots. */
  readonly isRetry: boolean;
  readonly sinceMs: number;
  /** Set once its daemon is up. */
  ready?: JobHost;
}

/** Finds hosts for a job with an overlay of its own. It picks some, starts their daemons, and offers those that come up. */
export class ReplacementFinder implements HostFinder {
  readonly #search: HostSearch;
  readonly #closing = new AbortController();
  /** When each host last failed. */
  readonly #failedAtMs = new Map<string, number>();
  /** Hosts that answer although their daemon is gone. They are tried first. */
  readonly #restartable = new Set<string>();
  readonly #chosen = new Map<string, Choice>();
  #wanted: HostsWanted | undefined;
  #timer: NodeJS.Timeout | undefined;
  #passes = Promise.resolve();

  constructor(search: HostSearch) {
    this.#search = search;
  }

  failed(name: string, cause?: LossCause): void {
    this.#chosen.delete(name);
    this.#restartable.delete(name);
    this.#failedAtMs.delete(name);
    if (cause === 'gone') this.#restartable.add(name);
    else this.#failedAtMs.set(name, performance.now());
    // The job repeats its request only when the number of slots changes, so the lost host is taken out of it here.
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
        if (this.#wanted) this.#timer = setTimeout(() => this.#passSoon(), searchMsFor(this.#wanted));
      });
  }

  async #pass(wanted: HostsWanted): Promise<void> {
    const { noun, warn } = this.#search;
    this.#offerReady(wanted);
    if (this.#lacking(wanted) <= 0) return;
    const hasRoom = (host: Host): boolean =>
      roomOn(host, wanted) > 0 && (noun === 'rank' || !isBusy(host, wanted));
    const unchosen = this.#search
      .listed(wanted)
      .filter((host) => !this.#chosen.has(host.name) && hasRoom(host));
    const good = unchosen.filter(({ name }) => !this.#isBad(name));
    await this.#choose(good, wanted, false);
    // A task list goes on with the hosts that it has, so it tries failed hosts again only when it has none left.
    const isStuck = noun === 'rank' || wanted.used.length === 0;
    if (this.#wanted !== wanted || this.#lacking(wanted) <= 0 || !isStuck) return;
    if (!wanted.regrows)
      warn(
        `no good host has room for ${counted(this.#lacking(wanted), noun)}; waiting for one (see --host-wait)`,
      );
    const bad = unchosen.filter(({ name }) => this.#isBad(name) && !this.#isJustLost(name));
    await this.#choose(bad, wanted, true);
  }

  async #choose(hosts: readonly Host[], wanted: HostsWanted, isRetry: boolean): Promise<void> {
    const { cluster, preference } = this.#search;
    const restarted = hosts.filter((host) => this.#restartable.has(host.name) && preference.allows(host));
    for (const host of restarted) this.#start(host, isRetry);
    if (this.#lacking(wanted) <= 0) return;
    const others = hosts.filter((host) => !restarted.includes(host));
    const reports = preference.needsReports ? await gatherReports(cluster, others) : new Map();
    for (const host of await preference.order(others, reports, (other) => isBusy(other, wanted))) {
      if (this.#wanted !== wanted || this.#lacking(wanted) <= 0) return;
      if (isRetry || !this.#isBad(host.name)) this.#start(host, isRetry);
    }
  }

  #start(host: Host, isRetry: boolean): void {
    const choice: Choice = { host, isRetry, sinceMs: performance.now() };
    const { name } = host;
    if (this.#closing.signal.aborted) return;
    this.#chosen.set(name, choice);
    this.#restartable.delete(name);
    void this.#bringUp(choice.host, isRetry).then((ready) => {
      if (this.#chosen.get(name) !== choice) return;
      if (ready) {
        choice.ready = ready;
        this.#search.preference.chosen(choice.host);
      } else this.failed(name);
      if (ready || !choice.isRetry) this.#passSoon();
    });
  }

  async #bringUp(host: Host, isRetry: boolean): Promise<JobHost | undefined> {
    const { cluster, warn } = this.#search;
    // TCP repeats a call ever more rarely, and would miss the host's return by up to a minute.
    const target = isRetry ? { ...host, connectTimeoutMs: RECOVERY_LIMITS.regrowConnectMs } : host;
    try {
      const start = await cluster.up([target], this.#closing.signal)[0];
      if (start?.state === 'up') return await this.#search.measure(host, start.daemon);
      // A job that could regrow may try a host that is down for days, and that is no news.
      const isNews = !isRetry || (this.#wanted !== undefined && !this.#wanted.regrows);
      if (start && start.kind !== 'cancelled' && isNews) warn(start.message);
    } catch (error) {
      if (!this.#closing.signal.aborted) warn(messageOf(error));
    }
    return undefined;
  }

  #offerReady(wanted: HostsWanted): void {
    const offer: JobHost[] = [];
    let left = wanted.slots;
    for (const [name, { ready, isRetry, sinceMs }] of this.#chosen) {
      if (!ready) continue;
      // A task list fills every slot that it is given, and must not run more at once than it began with.
      const slots = this.#search.noun === 'task' ? Math.min(ready.slots, left) : ready.slots;
      left -= slots;
      if (slots > 0) offer.push({ ...ready, slots });
      // The job has not taken this host, perhaps because its preempted daemon was still leaving. It may be chosen again.
      if (isRetry && performance.now() - sinceMs > RECOVERY_LIMITS.slowStartMs) this.#chosen.delete(name);
    }
    if (offer.length > 0) this.#search.offer(offer);
  }

  /** The slots that are still missing if all that was chosen comes up. */
  #lacking(wanted: HostsWanted): number {
    const likely = [...this.#chosen.values()].filter(
      ({ ready, isRetry, sinceMs }) =>
        ready ?? (!isRetry && performance.now() - sinceMs < RECOVERY_LIMITS.slowStartMs),
    );
    return likely.reduce((left, { host, ready }) => left - roomOn(ready ?? host, wanted), wanted.slots);
  }

  #isBad(name: string): boolean {
    return performance.now() - (this.#failedAtMs.get(name) ?? -Infinity) < RECOVERY_LIMITS.badHostMs;
  }

  #isJustLost(name: string): boolean {
    return performance.now() - (this.#failedAtMs.get(name) ?? -Infinity) < RECOVERY_LIMITS.searchMs;
  }
}

/** How many of the wanted slots a host has. One whose size is not known yet is assumed to have them all. */
function roomOn(host: Pick<Host, 'name' | 'slots' | 'memoryBytes'>, wanted: HostsWanted): number {
  const used = wanted.used.find((use) => use.host === host.name);
  const slots = (host.slots ?? Infinity) - (used?.slots ?? 0);
  const bytes = (host.memoryBytes ?? Infinity) - (used?.memoryBytes ?? 0);
  return Math.max(
    0,
    Math.min(slots, wanted.slots, wanted.memoryBytes > 0 ? Math.floor(bytes / wanted.memoryBytes) : slots),
  );
}
