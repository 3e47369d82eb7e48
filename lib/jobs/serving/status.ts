// What clients are shown of the DVM: its roster, and the answer to `status`.

import { usageOf } from '../controller/sharing/usage.ts';
import type { Job } from '../controller/state.ts';
import type { RankState } from '../inspection/states.ts';
import { commandOf } from '../text.ts';
import { type ServingContext, stateOf } from './context.ts';
import type { DvmStatus, HostStatus, JobStatus, Roster, Vitals } from './protocol.ts';

type StatusContext = Pick<ServingContext, 'overlay' | 'jobs'>;

const SHOWN_ENDED_JOBS = 10;

export function rosterOf({ overlay, jobs }: StatusContext): Roster {
  const { epoch, root, members, failed } = overlay.view;
  return {
    isolated: overlay.isIsolated(),
    stopping: jobs.state?.stopping ?? false,
    epoch,
    failed,
    members: [root, ...members.filter((daemon) => daemon !== root)].map((daemon) => ({
      daemon,
      address: overlay.addressOf(daemon) ?? '',
    })),
    hosts: (jobs.state?.pool ?? []).map(({ cpus: _cpus, ...host }) => host),
  };
}

/** `ranks` is by job, if the client has asked for them. */
export function statusOf(
  context: StatusContext,
  vitals: ReadonlyMap<number, Vitals>,
  ranks?: ReadonlyMap<number, readonly RankState[]>,
): DvmStatus {
  const { jobs, ended, outcomes, stopping } = stateOf(context);
  const { view, radix, strategyName } = context.overlay;
  return {
    epoch: view.epoch,
    root: view.root,
    radix,
    strategy: strategyName,
    stopping,
    isolated: context.overlay.isIsolated(),
    hosts: hostsOf(context, vitals),
    jobs: jobs.map((job) => jobStatusOf(job, context.jobs.timeMs, ranks && (ranks.get(job.id) ?? []))),
    ended: ended.slice(-SHOWN_ENDED_JOBS).map(({ command, result: { job, status, outcome, message } }) => ({
      job,
      status,
      outcome,
      message,
      command,
    })),
    outcomes,
  };
}

/** A member that has not enlisted, as one that is just starting, is shown under its address. */
function hostsOf(context: StatusContext, vitals: ReadonlyMap<number, Vitals>): HostStatus[] {
  const { pool, jobs } = stateOf(context);
  const { overlay } = context;
  const usage = usageOf(jobs);
  const enlisted = new Map(pool.map((host) => [host.daemon, host]));
  const daemons = [...new Set([...enlisted.keys(), ...overlay.view.members])].sort((a, b) => a - b);
  return daemons.map((daemon) => {
    const host = enlisted.get(daemon);
    const address = overlay.addressOf(daemon);
    const isMember = address !== null;
    const answered = vitals.get(daemon) ?? null;
    const health = isMember ? (answered ? (host?.state ?? 'up') : 'unresponsive') : 'down';
    return {
      daemon,
      host: host?.name ?? address ?? '',
      health,
      cause: host?.cause ?? null,
      parent: isMember ? overlay.parentOf(daemon) : null,
      address,
      pid: isMember ? (host?.pid ?? null) : null,
      slots: host?.slots ?? 0,
      usedSlots: usage.get(daemon)?.slots ?? 0,
      gpus: host?.gpus ?? 0,
      usedGpus: usage.get(daemon)?.gpus ?? 0,
      vitals: answered,
    };
  });
}

export function jobStatusOf(job: Job, nowMs: number, rankStates?: readonly RankState[]): JobStatus {
  const busy = job.hosts.filter(({ active }) => active.length > 0);
  return {
    job: job.id,
    state: job.queue ? 'queued' : job.ending ? 'ending' : job.suspended ? 'suspended' : 'running',
    command: commandOf(job.spec),
    size: job.size - job.skipped,
    runningRanks: busy.reduce((sum, { active }) => sum + active.length, 0),
    hosts: busy.map(({ name }) => name),
    detached: job.spec.sharing?.detached ?? false,
    ageMs: nowMs - job.submittedMs,
    lacksHosts: job.search !== null,
    ...(rankStates && { rankStates }),
  };
}
