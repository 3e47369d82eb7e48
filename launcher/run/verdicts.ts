import { constants } from 'node:os';
import { type JobResult, STATUS } from '../../lib/jobs/events.ts';
import { systemCause } from '../errors.ts';

export type Verdict = Pick<JobResult, 'status' | 'outcome' | 'message'>;

/** The order of the exit status table: of two verdicts, the one whose outcome comes first stands. */
const PRECEDENCE: readonly Verdict['outcome'][] = [
  'not-started',
  'timed-out',
  'cancelled',
  'failed',
  'succeeded',
];

/** `result`, unless what the launcher saw for itself comes first. */
export function overruled(result: JobResult, verdict: Verdict | undefined): JobResult {
  if (!verdict) return result;
  // The job hears of every interruption as a cancellation, so only the launcher knows what that one was.
  const stands =
    result.outcome !== 'cancelled' &&
    PRECEDENCE.indexOf(result.outcome) <= PRECEDENCE.indexOf(verdict.outcome);
  return stands ? result : { ...result, ...verdict };
}

export function interruptedBy(signal: NodeJS.Signals): Verdict {
  const status = STATUS.signalBase + constants.signals[signal];
  return { status, outcome: 'cancelled', message: `the job was stopped by ${signal}` };
}

/** A reader that has seen enough, as `head` does, is no error. */
export function outputFailed(error: Error): Verdict {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'EPIPE' || code === 'ECONNRESET') return { ...interruptedBy('SIGPIPE'), message: '' };
  return {
    status: STATUS.lost,
    outcome: 'failed',
    message: `cannot write the output: ${systemCause(error)}`,
  };
}

export function notStarted(message: string): Verdict {
  return { status: STATUS.notStarted, outcome: 'not-started', message };
}

export function jobLost({ message }: Error): Verdict {
  return { status: STATUS.lost, outcome: 'failed', message: `the job was lost: ${message}` };
}

export const NOTHING_TO_DO: Verdict = { status: 0, outcome: 'succeeded', message: '' };

export const TIMED_OUT_IN_STARTUP: Verdict = {
  status: STATUS.timeout,
  outcome: 'timed-out',
  message: "the job's time limit ran out while its daemons were starting",
};

export const TIMED_OUT_IN_OUTPUT: Verdict = {
  ...TIMED_OUT_IN_STARTUP,
  message: "the job's time limit ran out while its output waited for a reader",
};
