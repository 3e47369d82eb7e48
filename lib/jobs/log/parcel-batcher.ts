import type { Timer } from '../../runtime.ts';
import { jobsOf } from '../controller/job-index.ts';
import type { ControllerState } from '../controller/state.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Overlay } from '../overlay.ts';
import type { Parcel } from '../wire/entries.ts';
import { appendEntry } from './append.ts';

interface JobLog {
  readonly state: ControllerState;
  timeMs(): number;
}

/**
 * On the root, puts the parcels of many hosts into one entry. A job's ranks tend to start and end together,
 * and if each host sent its own entry to each daemon, the cost would be the square of their number.
 */
export class ParcelBatcher {
  readonly #overlay: Overlay;
  readonly #log: JobLog;
  #parcels: Parcel[] = [];
  #inputs = 0;
  /** By job, the busy daemons that have sent nothing yet. */
  readonly #awaited = new Map<number, Set<number>>();
  #timer: Timer | undefined;

  constructor(overlay: Overlay, log: JobLog) {
    this.#overlay = overlay;
    this.#log = log;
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
    const hosts = jobsOf(this.#log.state).withId(id)?.hosts ?? [];
    return new Set(hosts.filter(({ active }) => active.length > 0).map(({ daemon }) => daemon));
  }

  #flush(): void {
    appendEntry(this.#overlay, { type: 'parcels', timeMs: this.#log.timeMs(), parcels: this.#parcels });
    this.close();
    this.#parcels = [];
    this.#inputs = 0;
    this.#awaited.clear();
  }
}
