import { waitForJob, withAnyJob } from '../any-job.ts';
import type { Command } from '../command.ts';
import { show } from '../dvm.ts';
import { endWith, jobOf } from '../jobs.ts';

export const WAIT: Command = {
  name: 'wait',
  operands: 'JOB',
  summary: 'Wait for a job, and exit with its status',
  details: 'The job may have ended already. The status is 125 if the DVM does not know it.',
  async run(invocation) {
    const job = jobOf(invocation);
    const result = await withAnyJob(invocation, job, {
      live: (dvm) => waitForJob(dvm, job),
      ended: (stored) => stored.result,
    });
    show(invocation, result, '');
    return endWith(invocation, result);
  },
};
