// Jobs get their slots in the order in which they came. None passes one that waits, so none waits for ever.

import { assert } from '../../../errors.ts';
import { STATUS } from '../../events.ts';
import { JOB_LIMITS } from '../../limits.ts';
import type { Sharing } from '../../spec/spec.ts';
import { counted } from '../../text.ts';
import { changed, emit, type Step, type Update, wantFiles } from '../effects.ts';
import { end } from '../ending.ts';
import { newHost, newRank } from '../job.ts';
import type { ControllerState, Job, PoolHost } from '../state.ts';
import { byHost, fit, type Place } from './fit.ts';
import { openHosts } from './pool.ts';
import { addUsage, usageOf } from './usage.ts';

/** With `poolShrank`, the jobs that wait are looked at again for any that can now never start. */
export function serveQueue(state: ControllerState, update: Update, poolShrank: boolean): void {
  const queue = state.jobs.filter((job) => job.queue !== null);
  if (queue.length === 0) return;
  const hosts = openHosts(state);
  const usage = usageOf(state.jobs);
  let ahead = 0;
  for (const job of queue) {
    const { sharing } = job.spec;
    assert(sharing, 'only a job that shares a DVM is queued');
    const hasTurn = ahead === 0 || (sharing.oversubscribe && job.queue === 'new');
    const places = hasTurn && !state.stopping ? fit(job.spec, sharing, hosts, usage) : undefined;
    if (places) {
      update(job, (step) => admit(step, places));
      addUsage(usage, job);
      continue;
    }
    const message =
      job.queue === 'new' || poolShrank ? refusalOf(state, job, sharing, hosts, ahead) : undefined;
    if (message !== undefined) {
      update(job, (step) =>
        end(step, { reason: 'not-started', status: STATUS.notStarted, signal: 'SIGTERM', message }),
      );
      continue;
    }
    if (job.queue === 'new') update(job, (step) => emit(step, { type: 'job-queued', job: job.id, ahead }));
    if (!job.over) job.queue = 'waiting';
    ahead++;
  }
}

function refusalOf(
  state: ControllerState,
  { spec, queue }: Job,
  sharing: Sharing,
  hosts: ReadonlyMap<string, PoolHost>,
  ahead: number,
): string | undefined {
  if (state.stopping) return 'the DVM is stopping';
  if (!fit(spec, sharing, hosts, new Map())) {
    const slots = [...hosts.values()].reduce((sum, host) => sum + host.slots, 0);
    const verdict = queue === 'new' ? 'can never fit on' : 'no longer fits on';
    return `the job ${verdict} the DVM, which has ${counted(slots, 'slot')} on ${counted(hosts.size, 'host')}`;
  }
  if (queue !== 'new') return undefined;
  if (ahead >= JOB_LIMITS.maxQueuedJobs) return `the DVM's queue is full, with ${ahead} jobs`;
  if (sharing.waits) return undefined;
  const why =
    ahead > 0 ? `the queue holds ${counted(ahead, 'job')}` : 'other jobs hold the slots that it needs';
  return `the job cannot start now: ${why}`;
}

function admit(step: Step, places: readonly Place[]): void {
  const { job } = step;
  assert(job.hosts.length === 0 && !job.ending, 'a job leaves the queue once, and not after it began to end');
  const isTaskList = job.spec.work.kind === 'tasks';
  const indexOf = new Map<PoolHost, number>();
  for (const [host, local] of byHost(places)) {
    const { name, daemon, incarnation, memoryBytes } = host;
    indexOf.set(host, job.hosts.length);
    job.hosts.push(newHost({ name, daemon, incarnation, memoryBytes, slots: local.length }));
  }
  if (!isTaskList) {
    job.ranks = places.map(({ host, program, cpus }) => newRank(job, indexOf.get(host) ?? 0, program, cpus));
    job.waiting = [...job.ranks.keys()];
  }
  job.queue = null;
  const ranks = places.map(({ host, program, cpus }, rank) => ({
    rank,
    host: host.name,
    program,
    ...(cpus.length > 0 && { cpus }),
  }));
  emit(step, { type: 'map', ranks });
  emit(step, { type: 'job-start', job: job.id, size: job.size - job.skipped });
  wantFiles(step);
  changed(step);
}
