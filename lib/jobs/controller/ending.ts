// Stopping a job, and its exit status.

import { assert } from '../../errors.ts';
import type { JobResult } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { commandOf, describeFailure } from '../text.ts';
import { changed, emit, type Step } from './effects.ts';
import { failedTasksOf } from './failed-tasks.ts';
import { traced } from './first-exceptions.ts';
import { isIdle, rankOf, unstarted } from './job.ts';
import { hasSuspects } from './roll-call.ts';
import type { ControllerState, EndedJob, Ending, Job } from './state.ts';

type Verdict = Pick<JobResult, 'status' | 'outcome' | 'message'>;

/** The order of the exit status table: the first reason that fits gives the status. */
const PRECEDENCE: readonly Ending['reason'][] = ['not-started', 'timed-out', 'cancelled', 'decided'];

const DECIDED: Ending = { reason: 'decided', status: 0, signal: 'SIGTERM' };

/** Stops all ranks. From here on none starts, and no exit counts as the cause of a failure. */
export function end(step: Step, ending: Ending = DECIDED): void {
  const { job } = step;
  const before = job.ending;
  const stands = before && PRECEDENCE.indexOf(before.reason) <= PRECEDENCE.indexOf(ending.reason);
  const signal = before && ending.signal !== 'SIGKILL' ? before.signal : ending.signal;
  job.ending = { ...(stands ? before : ending), signal };
  changed(step);
  if (before) return;
  job.queue = null;
  job.waiting = [];
  job.search = null;
  job.suspended = false;
  for (const rank of job.ranks) {
    // An exit 0 that only waits for its output to be taken is still good.
    const finishing = rank.fate === 'open' && rank.process === 'draining';
    if (rank.fate !== 'succeeded' && !finishing) rank.fate = 'over';
  }
}

export function dropWaiting(step: Step): void {
  const { job } = step;
  for (const rank of job.waiting.splice(0)) rankOf(job, rank).fate = 'over';
  job.search = null;
}

export function isSuccess({ spec, ranks, size, skipped, tally }: Job): boolean {
  const { success } = spec.policy;
  if (success === 'all') return tally.succeeded === size - skipped;
  return success === 'any' ? tally.succeeded > 0 : ranks[success]?.fate === 'succeeded';
}

/**
 * A daemon kills what it still runs of a job that has ended, so a SIGKILL need not wait for anyone. `mayHaveStrays`
 * says that attempts may still run on a lost host.
 */
export function finishIfOver(state: ControllerState, step: Step, mayHaveStrays: boolean): boolean {
  const { job } = step;
  const allStarted = job.ending !== null || (job.waiting.length === 0 && unstarted(job) === 0);
  const quiet = allStarted && !hasSuspects(job) && job.hosts.every(isIdle);
  if (!quiet && job.ending?.signal !== 'SIGKILL') return false;
  if (mayHaveStrays && waitsForStrays(job)) return false;
  finish(state, step, verdictOf(job));
  return true;
}

/**
 * Whoever gets the result may run the work again at once, so it waits until nothing of the job can be running. It
 * does not where the user has asked for a prompt end, or where every rank is known to have finished.
 */
function waitsForStrays({ ending, spec, size, skipped, tally }: Job): boolean {
  const isHurried = (ending !== null && ending.reason !== 'decided') || spec.policy.onFailure === 'abort';
  return !isHurried && tally.succeeded < size - skipped;
}

export function finish(state: ControllerState, step: Step, verdict: Verdict): void {
  const { job } = step;
  const result = resultOf(job, verdict);
  remember(state, job, result);
  job.over = true;
  emit(step, { type: 'job-end', ...result });
  changed(step);
}

/** A stream of short jobs must not push out the result of a detached one, which nobody has seen yet. */
function remember(state: ControllerState, { token, spec, client }: Job, result: JobResult): void {
  const detached = spec.sharing?.detached ?? false;
  const lastClient =
    client.state === 'attached' ? { daemon: client.daemon, incarnation: client.incarnation } : null;
  state.outcomes[result.outcome] = (state.outcomes[result.outcome] ?? 0) + 1;
  state.ended.push({ token, result, command: commandOf(spec), detached, client: lastClient });
  const isAlike = (ended: EndedJob): boolean => ended.detached === detached;
  const alike = state.ended.reduce((count, ended) => count + Number(isAlike(ended)), 0);
  if (alike > JOB_LIMITS.keptResults) state.ended.splice(state.ended.findIndex(isAlike), 1);
}

function resultOf(job: Job, verdict: Verdict): JobResult {
  const { tally } = job;
  const cause = verdict.outcome === 'succeeded' || job.breakdown ? null : tally.cause;
  return {
    job: job.id,
    ...verdict,
    cause: cause && traced(job, cause.failure),
    failures: tally.failures.map((failure) => traced(job, failure)),
    failureCount: tally.failureCount,
    // After a bug, the state of the job's tasks cannot be trusted.
    ...(job.breakdown ? {} : failedTasksOf(job)),
    size: job.size - job.skipped,
    succeeded: tally.succeeded,
    attempts: tally.attempts,
    restartsUsed: tally.restarts,
    retriesUsed: tally.retries,
    hostsLost: tally.hostsLost,
  };
}

function verdictOf(job: Job): Verdict {
  const { reason, status, message: given } = job.ending ?? DECIDED;
  if (given !== undefined && reason !== 'decided') return { status, outcome: reason, message: given };
  if (reason === 'timed-out') {
    const message = `the job ran past its time limit of ${job.spec.policy.timeoutMs / 1000} s`;
    return { status, outcome: reason, message };
  }
  if (reason === 'cancelled') {
    const message = job.client.state === 'away' ? 'the job lost its client' : 'the job was cancelled';
    return { status, outcome: reason, message };
  }
  if (reason === 'decided' && isSuccess(job)) return { status: 0, outcome: 'succeeded', message: '' };

  const { cause } = job.tally;
  assert(cause, 'a job that did not succeed has a cause');
  const what = describeFailure(cause.failure, job.spec.work.kind === 'tasks' ? 'task' : 'rank');
  return {
    status: cause.failure.exit.status,
    outcome: reason === 'not-started' ? reason : 'failed',
    message: cause.why === '' ? what : `${what}; ${cause.why}`,
  };
}
