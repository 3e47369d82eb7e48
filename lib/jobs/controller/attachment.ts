// A job and its client: the job is submitted, a client attaches to it, and that client's daemon may die.

import { type DaemonId, isSameDaemon } from '../daemon-id.ts';
import { STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { changed, emit, type Step, wantFiles } from './effects.ts';
import { end } from './ending.ts';
import type { InputOf } from './inputs.ts';
import { newJob } from './job.ts';
import { jobsOf } from './job-index.ts';
import type { ControllerState, Job } from './state.ts';

/** Null if the job has ended, or if its token is unknown and the input has no spec. */
export function findOrCreateJob(
  state: ControllerState,
  { token, submit }: InputOf<'attach'>,
  nowMs: number,
): Job | null {
  const known = jobsOf(state).withToken(token);
  if (known) return known;
  if (!submit || state.ended.some((job) => job.token === token)) return null;
  const job = newJob(state.nextJob++, token, submit, nowMs);
  jobsOf(state).add(job);
  return job;
}

/** A daemon that joins could not be sent a state that is any larger. */
export function refuseIfTooMuch(state: ControllerState, step: Step): void {
  if (step.job.queue !== 'new' || jobsOf(state).weightBytes <= JOB_LIMITS.maxJobsBytes) return;
  const message = `the DVM's jobs would take more than ${JOB_LIMITS.maxJobsBytes / 2 ** 20} MiB of commands, environment and placement: submit it when others have ended`;
  end(step, { reason: 'not-started', status: STATUS.notStarted, signal: 'SIGTERM', message });
}

export function attachClient(step: Step, { daemon, incarnation }: DaemonId): void {
  const { job } = step;
  if (job.client.session === 0 && !job.queue && !job.breakdown)
    emit(step, { type: 'job-start', job: job.id, size: job.size - job.skipped });
  job.client = { state: 'attached', session: job.client.session + 1, daemon, incarnation };
  // The new client has not heard that hosts are wanted. Forgetting the request makes the search repeat it.
  if (job.search) job.search.slots = 0;
  job.suspended = false;
  if (!job.queue && !job.breakdown) wantFiles(step);
  changed(step);
}

/** If the dead daemon was the job's client, the job waits for a while for another to attach. */
export function detachIfClient(step: Step, dead: DaemonId): void {
  const { job, nowMs } = step;
  if (job.client.state !== 'attached' || !isSameDaemon(job.client, dead)) return;
  // A client that has suspended its job is stopped itself, and cannot move to another daemon until it goes on.
  const waitMs = job.suspended ? JOB_LIMITS.suspendedClientWaitMs : JOB_LIMITS.clientWaitMs;
  job.client = { state: 'away', session: job.client.session, untilMs: nowMs + waitMs };
  changed(step);
}

/** The daemon that says so may have been slow, and the client may have moved to another meanwhile. */
export function clientAbandoned(step: Step, session: number): void {
  if (step.job.client.session === session) outputLost(step, 'the job lost its client');
}

/** From here on output goes nowhere, so no exit is a success. */
export function outputLost(step: Step, message: string): void {
  step.job.abandoned = true;
  end(step, {
    reason: 'cancelled',
    status: STATUS.lost,
    signal: 'SIGTERM',
    message,
  });
}
