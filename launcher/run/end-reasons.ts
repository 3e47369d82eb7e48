// The reasons for which the launcher itself ends a job, and how they combine with the job's own result.
import { constants } from 'node:os';
import { type JobResult, STATUS } from '../../lib/jobs/events.ts';
import { systemCause } from '../errors.ts';

export type EndReason = Pick<JobResult, 'status' | 'outcome' | 'message'>;

/** If the job and the launcher give different outcomes, the one that comes first here is reported. */
const PRECEDENCE: readonly EndReason['outcome'][] = [
  'not-started',
  'timed-out',
  'cancelled',
  'failed',
  'succeeded',
];

/** The job's result, with the launcher's reason in place of the job's own if that takes precedence. */
export function withEndReason(result: JobResult, endReason: EndReason | undefined): JobResult {
  if (!endReason) return result;
  // Every interruption reaches the job as a cancellation, so only the launcher knows its real cause.
  const keepsResult =
    result.outcome !== 'cancelled' &&
    PRECEDENCE.indexOf(result.outcome) <= PRECEDENCE.indexOf(endReason.outcome);
  return keepsResult ? result : { ...result, ...endReason };
}

export function interruptedBy(signal: NodeJS.Signals): EndReason {
  const status = STATUS.signalBase + constants.signals[signal];
  return { status, outcome: 'cancelled', message: `the job was stopped by ${signal}` };
}

/** A reader that closes its end, as `head` does, ends the job as SIGPIPE would, without a message. */
export function outputFailed(error: Error): EndReason {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'EPIPE' || code === 'ECONNRESET') return { ...interruptedBy('SIGPIPE'), message: '' };
  return launcherFailed(`cannot write the output: ${systemCause(error)}`);
}

/** The launcher could not do its part for a job that has started. */
export function launcherFailed(message: string): EndReason {
  return { status: STATUS.lost, outcome: 'failed', message };
}

export function notStarted(message: string): EndReason {
  return { status: STATUS.notStarted, outcome: 'not-started', message };
}

export function jobLost({ message }: Error): EndReason {
  return { status: STATUS.lost, outcome: 'failed', message: `the job was lost: ${message}` };
}

export const NOTHING_TO_DO: EndReason = { status: 0, outcome: 'succeeded', message: '' };

export const TIMED_OUT_IN_STARTUP: EndReason = {
  status: STATUS.timeout,
  outcome: 'timed-out',
  message: "the job's time limit ran out while its daemons were starting",
};

export const TIMED_OUT_IN_OUTPUT: EndReason = {
  ...TIMED_OUT_IN_STARTUP,
  message: "the job's time limit ran out while its output waited for a reader",
};
