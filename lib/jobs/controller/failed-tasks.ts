// The tasks that a result lists as failed. A job's tally has only its first failures, and retries may have made those
// good, so each task keeps its own latest.

import type { FailedTask, Failure, JobResult } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { TaskCommand } from '../spec/spec.ts';
import { shortened } from '../text.ts';
import { hostAt, rankOf } from './job.ts';
import type { Job } from './state.ts';

export function noteFailedTasks(job: Job, failure: Failure): void {
  // A million tasks may fail, so their standard error is not kept.
  const { kind, status, signal, detail } = failure.exit;
  const exit = { kind, status, ...(signal && { signal }), ...(detail && { detail }) };
  for (const number of failure.ranks) {
    const task = rankOf(job, number);
    task.failed = { host: task.host, exit };
  }
}

export function failedTasksOf(job: Job): Pick<JobResult, 'failedTasks' | 'failedTaskCount'> {
  const { work } = job.spec;
  if (work.kind !== 'tasks') return {};
  const failedTasks: FailedTask[] = [];
  let failedTaskCount = 0;
  for (const [task, { failed, fate }] of job.ranks.entries()) {
    if (!failed || fate === 'succeeded' || ++failedTaskCount > JOB_LIMITS.listedTasks) continue;
    const text = textOf(work.commands[task]);
    failedTasks.push({ task, text, host: hostAt(job, failed.host).name, exit: failed.exit });
  }
  return { failedTasks, failedTaskCount };
}

/** A command that names its own shell ends in its line. Those of a long list are packed, and have no text here. */
function textOf(command: TaskCommand | true | null | undefined): string {
  if (!command || command === true) return '';
  return shortened(typeof command === 'string' ? command : (command.at(-1) ?? ''));
}
