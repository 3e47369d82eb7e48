import type { JobResult } from './events.ts';

/** The result of a job that was never submitted. */
export function resultWithoutJob(verdict: Pick<JobResult, 'status' | 'outcome' | 'message'>): JobResult {
  return {
    job: 0,
    ...verdict,
    cause: null,
    failures: [],
    failureCount: 0,
    size: 0,
    succeeded: 0,
    attempts: 0,
    restartsUsed: 0,
    retriesUsed: 0,
    hostsLost: 0,
  };
}
