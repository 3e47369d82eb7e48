import { messageOf } from '../../../lib/errors.ts';
import type { HostsWanted } from '../../../lib/jobs/events.ts';
import { counted } from '../../../lib/jobs/words.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { Search } from './replacements.ts';
import { gatherReports } from './reports.ts';

/** Answers a job's requests for hosts on a DVM. It only ranks them: the DVM knows which have slots free. */
export class Offers {
  readonly #search: Omit<Search, 'measure'>;
  #wanted: HostsWanted | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(search: Omit<Search, 'measure'>) {
    this.#search = search;
  }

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
      const listed = this.#search.listed();
      const reports = preference.needsReports ? await gatherReports(cluster, listed) : new Map();
      const hosts = await preference.order(listed, reports);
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
      if (noun === 'rank' || wanted.used.length === 0) {
        warn(
          `the DVM has no free slot for ${counted(wanted.slots, noun)}; waiting for one (see --host-wait and radixctl grow)`,
        );
      }
      void this.#offer(wanted);
    }, RECOVERY_LIMITS.searchMs);
  }
}
