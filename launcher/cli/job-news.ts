import type { JobEvent } from '../../lib/jobs/events.ts';
import { counted, listed, numbered } from '../../lib/jobs/text.ts';
import { stateReportText } from './state-report-text.ts';

export type JobNewsEvent = Extract<JobEvent, { type: 'hang' | 'state-report' | 'regrow' | 'waiting' }>;

/** What `radixrun` and `radixctl attach` both say of a job that is in trouble or is getting over it. */
export function newsText(event: JobNewsEvent, noun: string): string {
  switch (event.type) {
    case 'hang':
      return `${numbered(noun, event.ranks)} ${event.ranks.length === 1 ? 'hangs' : 'hang'}: ${event.detail}`;
    case 'state-report':
      return stateReportText(event, noun);
    case 'regrow':
      return `stopping the job to grow it from ${event.from} to ${counted(event.size, noun)}, on ${listed(event.hosts, 'host')}`;
    case 'waiting':
      return event.message;
  }
}
