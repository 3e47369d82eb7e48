// Jobs get their slots in the order in which they came. None passes one that waits, so none waits for ever.

import { assert } from '../../../errors.ts';
import { STATUS } from '../../events.ts';
import { JOB_LIMITS } from '../../limits.ts';
import type { Sharing } from '../../spec/spec.ts';
import { counted } from '../../text.ts';
import { changed, emit, type Step, type Update, wantFiles } from '../effects.ts';
import { end } from '../ending.ts';
import { newRank } from '../job.ts';
import { jobsOf } from '../job-index.ts';
import type { ControllerState, Job, PoolHost } from '../state.ts';
import { byHost, fit, type Place } from './fit.ts';
import { asHostOf, openHosts } from './pool.ts';
import { usageOf } from './usage.ts';

/** With `poolShrank`, all jobs that wait are looked at again for any that can now never start. */
export function serveQueue(state: ControllerState, update: Update, poolShrank: boolean): void {
  const jobs = jobsOf(state);
  if (jobs.queueLength === 0) return;
  const hosts = openHosts(state);
  const serve = (job: Job, ahead: number): boolean => {
    update(job, (step) => serveJob(state, step, { hosts, ahead, poolShrank }));
    return job.queue === null;
  };
  if (poolShrank) {
    let ahead = 0;
    for (const job of state.jobs.filter(({ queue }) => queue !== null)) if (!serve(job, ahead)) ahead++;
    return;
  }
  let first = jobs.firstQueued;
  while (first && serve(first, 0)) first = jobs.firstQueued;
  // A job is new only during the input that submits it.
  const last = state.jobs.at(-1);
  if (last?.queue === 'new') serve(last, jobs.queueLength - 1);
}

interface Turn {
  readonly hosts: ReadonlyMap<string, PoolHost>;
  /** The jobs that wait in front of this one. */
  readonly ahead: number;
  readonly poolShrank: boolean;
}

function serveJob(state: ControllerState, step: Step, { hosts, ahead, poolShrank }: Turn): void {
  const { job } = step;
  const { sharing } = job.spec;
  assert(sharing, 'only a job that shares a DVM is queued');
  const { running } = jobsOf(state);
  const hasTurn = ahead === 0 || (sharing.oversubscribe && job.queue === 'new');
  if (hasTurn && !state.stopping && mayFit(sharing, hosts, running)) {
    const places = fit(job.spec, sharing, hosts, usageOf(running));
    if (places) return admit(step, places);
  }
  const message =
    job.queue === 'new' || poolShrank ? refusalOf(state, job, sharing, hosts, ahead) : undefined;
  if (message !== undefined)
    return end(step, { reason: 'not-started', status: STATUS.notStarted, signal: 'SIGTERM', message });
  if (job.queue === 'new') emit(step, { type: 'job-queued', job: job.id, ahead });
  job.queue = 'waiting';
}

/** Rules out, by a count of the busy slots, most of the tries that would have to look at every running rank. */
function mayFit(sharing: Sharing, hosts: Turn['hosts'], running: readonly Job[]): boolean {
  if (sharing.oversubscribe || !sharing.placement) return true;
  const free = new Map(Array.from(hosts.values(), ({ daemon, slots }) => [daemon, slots]));
  for (const { daemon, active } of running.flatMap((job) => (job.breakdown ? [] : job.hosts)))
    free.set(daemon, (free.get(daemon) ?? 0) - active.length);
  const room = [...free.values()].reduce((sum, slots) => sum + Math.max(0, slots), 0);
  // Programs with host lists of their own may each fill the same host.
  return sharing.placement.programs.every(({ count = 1 }) => count <= room);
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
    const own = asHostOf(job, host, local.length);
    if (isTaskList) own.slotCpus = local.map(({ cpus }) => cpus);
    indexOf.set(host, job.hosts.push(own) - 1);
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
