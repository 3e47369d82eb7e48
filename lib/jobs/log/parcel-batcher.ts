import type { Timer } from '../../runtime.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Overlay } from '../overlay.ts';
import { logEntry, type Parcel } from '../wire/entries.ts';
import type { Replica } from './replica.ts';

/**
 * Puts the parcels of many hosts into one entry. A job's ranks tend to start and end together, and an entry from
 * each host to each daemon would cost the square of their number.
 */
export class ParcelBatcher {
  readonly #overlay: Overlay;
  readonly #replica: Replica;
  #parcels: Parcel[] = [];
  #inputs = 0;
  /** By job, the busy daemons that have sent nothing yet. */
  readonly #awaited = new Map<number, Set<number>>();
  #timer: Timer | undefined;

  constructor(overlay: Overlay, replica: Replica) {
    this.#overlay = overlay;
    this.#replica = replica;
  }

  add(parcel: Parcel): void {
    this.#parcels.push(parcel);
    this.#inputs += parcel.inputs.length;
    let isComplete = false;
    for (const { job } of parcel.inputs) {
      const awaited = this.#awaited.get(job) ?? this.#busyDaemons(job);
      this.#awaited.set(job, awaited);
      awaited.delete(parcel.from.daemon);
      isComplete ||= awaited.size === 0;
    }
    if (isComplete || this.#inputs >= JOB_LIMITS.batchInputs) this.#flush();
    else this.#timer ??= this.#overlay.clock.after(JOB_LIMITS.parcelBatchMs, () => this.#flush());
  }

  close(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  #busyDaemons(id: number): Set<number> {
    const hosts = this.#replica.state.jobs.find((job) => job.id === id)?.hosts ?? [];
    return new Set(hosts.filter(({ active }) => active.length > 0).map(({ daemon }) => daemon));
  }

  #flush(): void {
    logEntry(this.#overlay, { type: 'parcels', timeMs: this.#replica.timeMs(), parcels: this.#parcels });
    this.close();
    this.#parcels = [];
    this.#inputs = 0;
    this.#awaited.clear();
  }
}
