import { type Exit, isClean, type JobEvent, STATUS } from '../../../lib/jobs/events.ts';
import { RECOVERY_LIMITS } from '../limits.ts';

/** A task that failed, and has not succeeded since. */
export interface FailedTask {
  /** Its line's number. */
  readonly task: number;
  /** That line. In a sweep it holds the values. */
  readonly text: string;
  readonly host: string;
  readonly exit: Exit;
}

export interface TaskFailures {
  /** In a task list, the first failed tasks by their lines. */
  readonly failedTasks?: readonly FailedTask[];
  /** How many there are in all. */
  readonly failedTaskCount?: number;
}

/** A job's result has only its first failures, and retries may have made those good. This follows every task. */
export class FailedTasks {
  readonly #failed = new Map<number, Pick<FailedTask, 'host' | 'exit'>>();

  event(event: JobEvent): void {
    if (event.type === 'host-lost') {
      // The tasks of a preempted host count as lost, although their exits say that they were stopped.
      for (const task of event.ranks)
        this.#failed.set(task, { host: event.host, exit: { kind: 'lost', status: STATUS.lost } });
    } else if (event.type === 'rank-exit' && event.kind !== 'stopped') {
      // A million tasks may fail, so their standard error is not kept.
      const { rank, host, kind, status, signal, detail } = event;
      const exit = { kind, status, ...(signal && { signal }), ...(detail && { detail }) };
      if (isClean(exit)) this.#failed.delete(rank);
      else this.#failed.set(rank, { host, exit });
    }
  }

  summary(lines: readonly (string | null)[]): TaskFailures {
    const first = Uint32Array.from(this.#failed.keys()).sort().subarray(0, RECOVERY_LIMITS.listedTasks);
    return {
      failedTasks: Array.from(first, (task) => ({
        task,
        text: lines[task] ?? '',
        ...this.#failed.get(task)!,
      })),
      failedTaskCount: this.#failed.size,
    };
  }
}
