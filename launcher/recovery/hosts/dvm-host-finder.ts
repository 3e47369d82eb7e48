import { messageOf } from '../../../lib/errors.ts';
import type { HostsWanted } from '../../../lib/jobs/events.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { type HostFinder, type HostSearch, isBusy, searchMsFor } from './host-finder.ts';
import { gatherReports } from './reports.ts';

/** Finds hosts for a job on a DVM. It offers all of them in order of preference, and the DVM picks free slots. */
export class DvmHostFinder implements HostFinder {
  readonly #search: Omit<HostSearch, 'measure'>;
  #wanted: HostsWanted | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(search: Omit<HostSearch, 'measure'>) {
    this.#search = search;
  }

  /** The DVM keeps track of which hosts are down. */
  failed(): void {}

  want(wanted: HostsWanted): void {
    this.close();
    if (wanted.slots === 0) return;
    this.#wanted = wanted;
    void this.#offer(wanted);
  }

  close(): void {
    this.#wanted = undefined;
    clearTimeout(this.#timer);
  }

  async #offer(wanted: HostsWanted): Promise<void> {
    const { cluster, preference, noun, warn } = this.#search;
    try {
      const listed = this.#search.listed(wanted);
      const reports = preference.needsReports ? await gatherReports(cluster, listed) : new Map();
      const hosts = await preference.order(listed, reports, (host) => isBusy(host, wanted));
      const starts = await Promise.all(cluster.up(hosts));
      if (this.#wanted !== wanted) return;
      this.#search.offer(
        hosts.flatMap(({ name, slots = 0 }, index) => {
          const start = starts[index];
          return start?.state === 'up' ? [{ name, daemon: start.daemon, slots }] : [];
        }),
      );
    } catch (error) {
      warn(messageOf(error));
    }
    if (this.#wanted !== wanted) return;
    this.#timer = setTimeout(() => {
      if (!wanted.regrows && (noun === 'rank' || wanted.used.length === 0)) {
        warn(
          `the DVM has no free slot for ${counted(wanted.slots, noun)}; waiting for one (see --host-wait and radixctl grow)`,
        );
      }
      void this.#offer(wanted);
    }, searchMsFor(wanted));
  }
}
