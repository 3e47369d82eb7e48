import type { Report } from '../controller/inputs.ts';
import type { Job } from '../controller/state.ts';
import { isClean } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Batching, LogWriter } from '../log/writer.ts';

/** `delivered` is called once all living daemons have the report. It is not called for a routine one. */
export type SendReport = (report: Report, delivered?: () => void) => void;

/** Puts one host's reports about one job into the log, and decides which of them may wait for others. */
export class HostReporter {
  readonly #writer: Pick<LogWriter, 'put' | 'report'>;
  readonly #job: Job;
  readonly #hasReserve: () => boolean;
  #closed = false;

  constructor(writer: Pick<LogWriter, 'put' | 'report'>, job: Job, hasReserve: () => boolean) {
    this.#writer = writer;
    this.#job = job;
    this.#hasReserve = hasReserve;
  }

  readonly send: SendReport = (report, delivered) => {
    if (this.#closed) return;
    const input = { job: this.#job.id, ...report };
    if (isRoutine(report)) this.#writer.report(input, this.#batchingOf(report));
    else this.#writer.put(input, delivered);
  };

  close(): void {
    this.#closed = true;
  }

  #batchingOf({ type }: Report): Batching {
    if (this.#hasReserve()) return { lazyMs: JOB_LIMITS.reserveLazyMs };
    const { spec, hosts } = this.#job;
    // Tasks do not end together, and a slot stays empty until the end of its task is in the log.
    const inParcel = spec.work.kind === 'ranks' && hosts.length >= JOB_LIMITS.parcelHosts;
    return type === 'started' ? { inParcel, lazyMs: JOB_LIMITS.lazyMs } : { inParcel };
  }
}

/** Whether it is among what a host reports while all goes well. */
function isRoutine(report: Report): boolean {
  if (report.type === 'exited') return isClean(report.exit);
  return report.type === 'taken-up' || report.type === 'started' || report.type === 'drained';
}
