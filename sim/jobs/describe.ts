import { compact } from '../trace/compact.ts';
import type { JobObservation } from './observation.ts';

/** One line about an observation of a job, without its time. */
export function describeJobObservation(seen: JobObservation): string {
  switch (seen.what) {
    case 'submitted':
      return `job ${nameOfJob(seen.job)} is submitted: ${compact(seen.sketch)}`;
    case 'client':
      return `client ${seen.client} ${seen.role === 'owner' ? 'owns' : `runs ${seen.role} on`} job ${nameOfJob(seen.job)}`;
    case 'did':
      return `${seen.action} for job ${nameOfJob(seen.job)}`;
    case 'compared':
      return `the daemons' copies of the controller ${seen.copiesAgree ? 'agree' : 'differ'}`;
    case 'left-over':
      return seen.pids.length === 0 ? 'no rank is left' : `the processes ${seen.pids.join(', ')} are left`;
    case 'started':
      return `process ${seen.pid} starts on ${seen.host} as attempt ${seen.attempt} of rank ${seen.rank} of job ${nameOfJob(seen.job)}`;
    case 'executes':
      return `process ${seen.pid} executes`;
    case 'stuck':
      return `process ${seen.pid} is stuck`;
    case 'gone':
      return `process ${seen.pid} is gone`;
    case 'entered':
      return `process ${seen.pid} enters fence ${seen.round}`;
    case 'passed':
      return `process ${seen.pid} passes fence ${seen.round} with [${seen.met.join()}]`;
    case 'spawned':
      return `process ${seen.pid} ${seen.children.length > 0 ? `has spawned the ranks ${seen.children.join(', ')}` : 'is refused its spawn'}`;
    case 'finished':
      return `process ${seen.pid} has done its work`;
    case 'event': {
      const { type, ...fields } = seen.event;
      return `client ${seen.client} hears ${type} ${compact(fields)}`;
    }
    case 'output':
      return `client ${seen.client} gets ${JSON.stringify(seen.text)}`;
    case 'written':
      return `a file gets ${JSON.stringify(seen.text)}`;
    case 'stored':
      return `the result is stored, with status ${seen.result.status}`;
    case 'ranks':
      return `client ${seen.client} sees the processes [${seen.states.map(({ pid }) => pid ?? '-').join()}]`;
    case 'suspended':
      return `client ${seen.client} stops itself`;
    case 'result': {
      const { job, outcome, status, message } = seen.result;
      return `client ${seen.client} is told that job ${job} has ${outcome}, status ${status}${message && `: ${message}`}`;
    }
    case 'error':
      return `client ${seen.client} fails: ${seen.message}`;
  }
}

/** Whether the short form of a history shows it. */
export function isJobMilestone(seen: JobObservation): boolean {
  if (seen.what === 'event')
    return ['job-queued', 'job-start', 'host-lost', 'restart', 'hang', 'regrow'].includes(seen.event.type);
  return !['compared', 'executes', 'gone', 'entered', 'passed', 'output', 'written'].includes(seen.what);
}

/** Letters, so that a reader does not take the name for the job's number. */
export function nameOfJob(job: number): string {
  return (job < 26 ? '' : nameOfJob(Math.floor(job / 26) - 1)) + String.fromCharCode(65 + (job % 26));
}
