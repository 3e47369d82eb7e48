import { isClean, type JobEvent, type JobResult, type OutputChunk } from '../../../lib/jobs/events.ts';
import type { Work } from '../../../lib/jobs/spec/spec.ts';
import type { LaunchOptions } from '../../options/launch-options.ts';
import type { JobOutput } from '../../output/job-output.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import { TaskIndex } from './identity.ts';
import { Journal, type JournalListener } from './journal.ts';
import { invisibleIn, readTasks, type TaskList } from './list.ts';
import { type ShellChoice, workOf } from './shell.ts';
import type { Sweep } from './sweep.ts';
import { templateWordsOf } from './template.ts';

export function withTaskDefaults(options: LaunchOptions): LaunchOptions {
  if (options.tasks === undefined) return options;
  const { tag = 'rank', launchTimeoutMs = RECOVERY_LIMITS.taskLaunchMs } = options;
  return { ...options, tag, launchTimeoutMs, stdin: 'ignore' };
}

/** One run of a task list: the tasks that are left, and the journal that their ends go to. */
export class TaskRun {
  readonly total: number;
  /** The list, without the tasks that earlier runs have done. */
  readonly #tasks: TaskList;
  readonly #sweep: Sweep | undefined;
  #left: number;
  #journaled: { readonly journal: Journal; readonly index: TaskIndex } | undefined;
  /** The running tasks that have written any output. */
  readonly #writers = new Set<number>();

  private constructor(tasks: TaskList, sweep?: Sweep) {
    this.#tasks = tasks;
    this.#sweep = sweep;
    this.total = this.#left = tasks.reduce((count, command) => count + Number(command !== null), 0);
  }

  static async open(
    list: string | readonly string[],
    options: LaunchOptions,
    listener: Omit<JournalListener, 'done'>,
  ): Promise<TaskRun> {
    const words = templateWordsOf(options);
    const sweep =
      words && (await (await import('./sweep.ts')).readSweep(list, words, options, listener.signal));
    const run = new TaskRun(sweep?.tasks ?? (await readTasks(list, listener.signal)), sweep);
    if (options.journal !== undefined) await run.#resume(options.journal, listener);
    return run;
  }

  get left(): number {
    return this.#left;
  }

  /** The result, in which each failed task has the line as the user wrote it. The job knows only its command. */
  withLines(result: JobResult): JobResult {
    const lines = this.#sweep?.lines ?? this.#tasks;
    const { failedTasks = [], failedTaskCount = 0 } = result;
    return {
      ...result,
      failedTasks: failedTasks.map((each) => ({ ...each, text: lines[each.task] ?? each.text })),
      failedTaskCount,
    };
  }

  work(choice: ShellChoice): Promise<Work> {
    const warning = this.#sweep?.warning ?? invisibleIn(this.#tasks);
    if (warning) choice.warn(warning);
    const length = this.#tasks.findLastIndex((command) => command !== null) + 1;
    return workOf(this.#tasks.slice(0, length), choice);
  }

  wrote(chunks: readonly OutputChunk[]): void {
    if (this.#journaled) for (const { rank } of chunks) this.#writers.add(rank);
  }

  /**
   * A job counts output as delivered once the launcher has it. A later run never repeats a task that is recorded
   * as done, so that record waits until the output has left the launcher too.
   */
  ended(exit: Extract<JobEvent, { type: 'rank-exit' }>, output: Pick<JobOutput, 'afterWritten'>): void {
    const { rank: line, status, host, attempt, startTime, durationMs = null } = exit;
    const command = this.#tasks[line];
    if (!this.#journaled || !command) return;
    const { journal, index } = this.#journaled;
    const done = isClean(exit);
    const start = startTime === undefined ? null : new Date(startTime).toJSON();
    const [copy, values] = [index.copyOn(line), this.#sweep?.lines[line] ?? undefined];
    const record = (): void =>
      journal.record({ line, values, command, copy, done, status, host, attempt, start, durationMs });
    if (this.#writers.delete(line) && done) output.afterWritten(record);
    else record();
  }

  async close(): Promise<void> {
    await this.#journaled?.journal.close();
  }

  async #resume(path: string, listener: Omit<JournalListener, 'done'>): Promise<void> {
    const index = new TaskIndex(this.#tasks);
    const journal = await Journal.open(path, {
      ...listener,
      done: (task) => {
        const line = index.lineOf(task);
        if (line === undefined || this.#tasks[line] === null) return;
        this.#tasks[line] = null;
        this.#left--;
      },
    });
    this.#journaled = { journal, index };
  }
}
