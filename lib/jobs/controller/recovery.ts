// What a failure leads to: whose fault it was, which budget pays for it, and who starts again.

import { type Failure, STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { launchedSize } from './dynamic/worlds.ts';
import { changed, type Step } from './effects.ts';
import { end, isSuccess } from './ending.ts';
import { noteFailedTasks } from './failed-tasks.ts';
import { rankOf } from './job.ts';
import type { Host, Job } from './state.ts';

/**
 * Ranks were lost, which counts against `maxRestarts`. `host` is the one that went with them, if any. Ranks that an
 * open roll call suspects probably failed because of this loss, so they are excused and share the restart.
 */
export function ranksLost(step: Step, failure: Failure, host: Host | null): void {
  const { job } = step;
  const excused = job.rollCall?.suspects.flatMap(({ ranks }) => ranks) ?? [];
  job.rollCall = null;
  record(job, failure);
  if (job.spec.work.kind === 'tasks') {
    for (const task of failure.ranks) {
      const ofTask = { ...failure, ranks: [task] };
      restartOrGiveUp(step, ofTask, [], mayRestart(job) && useRestart(job, rankOf(job, task)));
    }
    return;
  }
  const isPaid = mayRestart(job) && (sharesRestart(job, host) || useRestart(job, job.tally));
  if (isPaid && host) host.paidBy = job.tally.restarts;
  restartOrGiveUp(step, failure, excused, isPaid);
}

/**
 * All that is lost before the ranks start again belongs to one event. But no event takes a machine twice, so a new
 * daemon that dies where the last one did costs a restart of its own. Otherwise that could go on for ever.
 */
function sharesRestart({ recovering, hosts, tally }: Job, host: Host | null): boolean {
  // A host that was preempted is lost in two steps: the notice, and the end of its daemon.
  if (host && host.paidBy > 0) return true;
  return recovering && !hosts.some(({ name, paidBy }) => name === host?.name && paidBy === tally.restarts);
}

/** Returns false if the budget has none left. */
function useRestart(job: Job, budget: { restarts: number }): boolean {
  if (budget.restarts >= job.spec.policy.maxRestarts) return false;
  budget.restarts++;
  if (budget !== job.tally) job.tally.restarts++;
  return true;
}

function restartOrGiveUp(step: Step, failure: Failure, excused: readonly number[], isPaid: boolean): void {
  const { job } = step;
  if (isPaid) {
    job.recovering = true;
    job.tally.pending = failure;
    startAgain(step, [...failure.ranks, ...excused]);
    return;
  }
  for (const rank of excused) rankOf(job, rank).fate = 'over';
  giveUp(step, failure, mayRestart(job) ? `no restarts are left of ${job.spec.policy.maxRestarts}` : '');
}

/**
 * A rank failed on a host that is up. Before the program is blamed, a roll call looks for a host that has
 * died.
 */
export function programFailed(step: Step, failure: Failure): void {
  const { job } = step;
  const { kind } = failure.exit;
  const mayBeSideEffect = job.spec.work.kind === 'ranks' && (kind === 'exited' || kind === 'aborted');
  if (!mayBeSideEffect) return blame(step, failure);
  if (job.recovering) return startAgain(step, failure.ranks);

  for (const rank of failure.ranks) rankOf(job, rank).fate = 'suspect';
  // A host that answered an earlier call may have died since, so all are asked again.
  const reporter = rankOf(job, failure.ranks[0] ?? 0).host;
  const awaiting = [...job.hosts.entries()]
    .filter(([index, host]) => index !== reporter && host.state === 'up' && host.active.length > 0)
    .map(([index]) => index);
  const suspects = job.rollCall?.suspects ?? [];
  suspects.push(failure);
  job.rollCall = { id: ++job.rollCalls, atMs: step.nowMs, awaiting, suspects };

  // Where the others must stop whoever is to blame, they stop now.
  const { onFailure } = job.spec.policy;
  if (onFailure === 'restart-all' && mayRestart(job)) requeue(step, job.ranks.keys());
  else if (onFailure === 'abort' || kind === 'aborted') end(step);
  answerRollCall(step, reporter);
}

export function answerRollCall(step: Step, host: number): void {
  const { rollCall } = step.job;
  if (!rollCall) return;
  rollCall.awaiting = rollCall.awaiting.filter((index) => index !== host);
  if (rollCall.awaiting.length > 0) return;
  step.job.rollCall = null;
  for (const failure of rollCall.suspects) blame(step, failure);
}

/** The program itself failed, which counts against `retries`. */
function blame(step: Step, failure: Failure): void {
  const { job } = step;
  const { policy, work } = job.spec;
  const { kind, status } = failure.exit;
  const rank = rankOf(job, failure.ranks[0] ?? 0);
  record(job, failure);
  if (kind === 'unstartable' && status === STATUS.notStarted) {
    job.tally.cause = { failure, why: '' };
    return end(step, { reason: 'not-started', status, signal: 'SIGTERM' });
  }
  const missing = status === STATUS.notFound || status === STATUS.notExecutable;
  const listed = policy.retryOn.length > 0 ? policy.retryOn.includes(status) : !missing;
  const grows = kind === 'memory-limit' && policy.memoryFactor > 1;
  if (!mayRestart(job) || kind === 'unstartable' || !(listed || grows)) return giveUp(step, failure, '');

  const budget = work.kind === 'tasks' ? rank : job.tally;
  if (budget.retries >= policy.retries) {
    return giveUp(step, failure, policy.retries > 0 ? `no retries are left of ${policy.retries}` : '');
  }
  budget.retries++;
  if (budget !== job.tally) job.tally.retries++;
  if (grows) rank.memoryBytes = Math.ceil(rank.memoryBytes * policy.memoryFactor);
  job.tally.pending = failure;
  startAgain(step, failure.ranks);
}

/** These ranks will not run again. The job stops too, unless its policy lets the others go on. */
export function giveUp(step: Step, failure: Failure, why: string): void {
  const { job } = step;
  const { onFailure, success } = job.spec.policy;
  if (!job.tally.cause || failure.atMs < job.tally.cause.failure.atMs) job.tally.cause = { failure, why };
  // The failure may be of an earlier attempt, which had more ranks.
  for (const rank of failure.ranks) if (rank < job.size) rankOf(job, rank).fate = 'over';
  job.waiting = job.waiting.filter((rank) => rankOf(job, rank).fate === 'waiting');
  changed(step);

  const hopeless = success === 'all' || (success !== 'any' && failure.ranks.includes(success));
  const stops =
    onFailure === 'abort' ||
    failure.exit.kind === 'aborted' ||
    (onFailure === 'restart-all' && !isSuccess(job)) ||
    (onFailure === 'restart' && job.spec.work.kind === 'ranks' && hopeless);
  if (stops) end(step);
}

function mayRestart(job: Job): boolean {
  const { onFailure } = job.spec.policy;
  return (onFailure === 'restart' || onFailure === 'restart-all') && !job.ending && !isSuccess(job);
}

function startAgain(step: Step, ranks: readonly number[]): void {
  const { job, nowMs } = step;
  const { policy, work } = job.spec;
  requeue(step, policy.onFailure === 'restart-all' ? job.ranks.keys() : ranks);
  const backOff = (delayed: { notBeforeMs: number }, used: { restarts: number; retries: number }): void => {
    const doublings = Math.min(Math.max(0, used.restarts + used.retries - 1), 30);
    const delayMs = Math.min(policy.backoffMs * 2 ** doublings, JOB_LIMITS.maxBackoffMs);
    delayed.notBeforeMs = Math.max(delayed.notBeforeMs, nowMs + delayMs);
  };
  if (work.kind === 'ranks') backOff(job, job.tally);
  else for (const task of ranks) backOff(rankOf(job, task), rankOf(job, task));
}

export function requeue(step: Step, ranks: Iterable<number>): void {
  const { job } = step;
  // A host that suited none of the ranks that waited before may suit these.
  if (job.search) job.search.refused = [];
  for (const number of ranks) {
    // It is for the next attempt to spawn its own.
    if (number >= launchedSize(job)) continue;
    const rank = rankOf(job, number);
    // The port was picked for a placement that may now change.
    if (number === 0) job.rendezvous = { state: 'none' };
    if (rank.fate === 'waiting') continue;
    if (rank.fate === 'succeeded') job.tally.succeeded--;
    rank.fate = 'waiting';
    job.waiting.push(number);
  }
  changed(step);
}

function record(job: Job, failure: Failure): void {
  const { spec, tally } = job;
  if (spec.work.kind === 'tasks') noteFailedTasks(job, failure);
  if (tally.failureCount++ < JOB_LIMITS.listedFailures) tally.failures.push(failure);
}
