import { isClean, type JobEvent } from '../../../lib/jobs/events.ts';
import type { Work } from '../../../lib/jobs/spec/spec.ts';
import type { LaunchOptions } from '../../options/launch-options.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import { Journal } from './journal.ts';
import { readTasks, type Task } from './list.ts';

/** The command that runs each line of a task list. */
export const TASK_SHELL = ['/bin/sh', '-c', '--'];

export function withTaskDefaults(options: LaunchOptions): LaunchOptions {
  if (options.tasks === undefined) return options;
  const { tag = 'rank', launchTimeoutMs = RECOVERY_LIMITS.taskLaunchMs } = options;
  return { ...options, tag, launchTimeoutMs, stdin: 'ignore' };
}

/** One run of a task list: the tasks that are left, and the journal that their ends go to. */
export class TaskRun {
  readonly total: number;
  /** The tasks that are not done yet, by line number. */
  readonly #left: Map<number, Task>;
  readonly #journal: Journal | undefined;

  private constructor(tasks: readonly Task[], journal: Journal | undefined) {
    this.total = tasks.length;
    this.#left = new Map(tasks.filter((task) => !journal?.isDone(task)).map((task) => [task.line, task]));
    this.#journal = journal;
  }

  static async open(list: string | readonly string[], journal: string | undefined): Promise<TaskRun> {
    const tasks = readTasks(list);
    return new TaskRun(tasks, journal === undefined ? undefined : await Journal.open(journal));
  }

  get left(): number {
    return this.#left.size;
  }

  work(): Work {
    const length = ([...this.#left.keys()].at(-1) ?? 0) + 1;
    return {
      kind: 'tasks',
      commands: Array.from({ length }, (_, line) => this.#left.get(line)?.command ?? null),
    };
  }

  /** Throws a LaunchError if the journal cannot be written. */
  ended({ rank, kind, status, host, attempt }: Extract<JobEvent, { type: 'rank-exit' }>): void {
    const task = this.#left.get(rank);
    if (task) this.#journal?.record({ ...task, done: isClean({ kind, status }), status, host, attempt });
  }

  async close(): Promise<void> {
    await this.#journal?.close();
  }
}
