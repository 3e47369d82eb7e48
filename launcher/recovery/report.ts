import { counted, listed, numbered } from '../../lib/jobs/text.ts';
import type { RecoveryOptions } from '../options/launch-options.ts';
import type { LaunchEvent } from '../run/events.ts';
import { nounOf, policyOf } from './policy.ts';
import { summaryOf } from './summary.ts';

type ReportedEvent = Extract<LaunchEvent, { type: 'restart' | 'tasks' | 'job-end' }>;

/** What the command says of a job's recovery and its end. Empty if there is nothing to say. */
export function recoveryMessage(event: ReportedEvent, options: RecoveryOptions): string {
  const noun = nounOf(options);
  switch (event.type) {
    case 'tasks':
      if (event.total === 0) return 'warning: the task list has no commands';
      return event.done === 0
        ? ''
        : `${event.done} of ${counted(event.total, 'task')} were done in earlier runs`;
    case 'restart':
      return `starting attempt ${event.attempt} of ${numbered(noun, event.ranks)} on ${listed(event.hosts, 'host')}`;
    case 'job-end': {
      const table = summaryOf(event, policyOf(options), noun).trimEnd();
      // A job that ends without a message, as under `| head`, gets no table either.
      if (table === '' || (event.status !== 0 && event.message === '')) return event.message;
      return `${event.message || `the job succeeded after ${counted(event.failureCount, 'failure')}`}\n${table}`;
    }
  }
}
