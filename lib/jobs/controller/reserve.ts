// Short tasks are handed out ahead, so that a slot need not wait for the log between two of them. The tasks
// that a host holds in this way are its reserve.
//
// A reserved task is its host's alone, until the host says that it has taken it up or gives it back.
// Meanwhile the controller starts nothing there, because the host fills its own slots.

import { assert } from '../../errors.ts';
import { changed, type Step } from './effects.ts';
import { hostAt, rankOf, takesWork, unstarted } from './job.ts';
import { beginAttempt, dueTasks, enterTask } from './start.ts';
import type { Host, Job } from './state.ts';

/**
 * The most that a host may hold: half of its share of what is left, so that reserves run out with the list.
 */
export function reservable(job: Job, host: Host): number {
  const { onFailure, maxRestarts, memoryBytes, gpusPerRank } = job.spec.policy;
  // A reserve that is lost with its host must be free to run again, and memory and GPUs are placed task by task.
  const allowed = onFailure === 'restart' && maxRestarts > 0 && memoryBytes === 0 && gpusPerRank === 0;
  if (!allowed || !fillsSlots(job, host)) return 0;
  const slots = job.hosts.reduce((sum, each) => sum + (takesWork(job, each) ? each.slots : 0), 0);
  return Math.floor(((unstarted(job) + job.waiting.length) * host.slots) / (2 * slots));
}

/** Whether the host may start tasks of its reserve. */
export function fillsSlots(job: Job, host: Host): boolean {
  return !job.ending && !job.suspended && host.slots > 0 && takesWork(job, host);
}

export function topUpReserve(step: Step, index: number, upTo: number): void {
  const { job } = step;
  const host = hostAt(job, index);
  const due = dueTasks(step);
  // A task that has run before needs a free slot, which only a host without a reserve has.
  if (due.some((task) => rankOf(job, task).attempt > 0)) return;
  const count = Math.max(0, Math.min(upTo, reservable(job, host)) - host.reserve.length);
  const tasks = due.slice(0, count);
  job.waiting = job.waiting.filter((task) => !tasks.includes(task));
  while (tasks.length < count && unstarted(job) > 0) tasks.push(enterTask(job));
  for (const task of tasks) Object.assign(rankOf(job, task), { host: index, fate: 'open' });
  host.reserve.push(...tasks);
  changed(step);
}

/** The host has started the task already. If the job has begun to end since, the host is stopping it. */
export function taskTakenUp({ job }: Step, task: number): void {
  if (!release(job, task)) return;
  const attempt = beginAttempt(job, task);
  assert(attempt === 1, 'a host takes up only tasks that have never run');
}

export function tasksGivenBack(step: Step, tasks: readonly number[]): void {
  for (const task of tasks) if (release(step.job, task)) waitAgain(step.job, task);
  changed(step);
}

/**
 * A lost host may have started any task of its reserve without the report arriving, so the next attempt of
 * each is its second. That does not count against its restarts.
 */
export function reserveLost({ job }: Step, host: Host, deadByMs: number): void {
  for (const task of host.reserve.splice(0)) {
    Object.assign(rankOf(job, task), { attempt: 1, notBeforeMs: deadByMs });
    waitAgain(job, task);
  }
}

/** Takes a task out of its host's reserve. Returns false for a late report from a host that was given up. */
function release(job: Job, task: number): boolean {
  const { reserve } = hostAt(job, rankOf(job, task).host);
  const at = reserve.indexOf(task);
  if (at >= 0) reserve.splice(at, 1);
  return at >= 0;
}

function waitAgain(job: Job, task: number): void {
  if (job.ending) return;
  rankOf(job, task).fate = 'waiting';
  job.waiting.push(task);
}
