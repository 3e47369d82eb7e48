import { usageOf } from '../../lib/jobs/controller/sharing/usage.ts';
import type { Job } from '../../lib/jobs/controller/state.ts';
import { commandOf } from '../../lib/jobs/words.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import type { DvmStatus, HostStatus, JobStatus, Roster, Vitals } from './protocol.ts';
import { type Site, stateOf } from './site.ts';

const SHOWN_ENDED_JOBS = 10;

export function rosterOf(site: Site): Roster {
  const { epoch, root, members, failed } = site.daemon.view;
  return {
    epoch,
    failed,
    members: [root, ...members.filter((daemon) => daemon !== root)].map((daemon) => ({
      daemon,
      address: site.daemon.peer(daemon)?.address ?? '',
    })),
    hosts: (site.jobs.state?.pool ?? []).map(({ cpus: _cpus, ...host }) => host),
  };
}

export function statusOf(site: Site, vitals: ReadonlyMap<number, Vitals>): DvmStatus {
  const { jobs, ended, outcomes, stopping } = stateOf(site);
  const { epoch, root } = site.daemon.view;
  const { radix, strategy } = controlOf(site.daemon).settings;
  return {
    epoch,
    root,
    radix,
    strategy: strategy.name,
    stopping,
    hosts: hostsOf(site, vitals),
    jobs: jobs.map((job) => jobStatusOf(job, site.jobs.timeMs)),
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
function hostsOf(site: Site, vitals: ReadonlyMap<number, Vitals>): HostStatus[] {
  const { pool, jobs } = stateOf(site);
  const { tree } = controlOf(site.daemon);
  const usage = usageOf(jobs);
  const enlisted = new Map(pool.map((host) => [host.daemon, host]));
  const daemons = [...new Set([...enlisted.keys(), ...site.daemon.view.members])].sort((a, b) => a - b);
  return daemons.map((daemon) => {
    const host = enlisted.get(daemon);
    const peer = site.daemon.peer(daemon);
    const answered = vitals.get(daemon) ?? null;
    const health = peer ? (answered ? (host?.state ?? 'up') : 'unresponsive') : 'down';
    return {
      daemon,
      host: host?.name ?? peer?.address ?? '',
      health,
      cause: host?.cause ?? null,
      parent: peer ? tree.parent(daemon) : null,
      address: peer?.address ?? null,
      pid: (peer && host?.pid) ?? null,
      slots: host?.slots ?? 0,
      usedSlots: usage.get(daemon)?.slots ?? 0,
      vitals: answered,
    };
  });
}

function jobStatusOf(job: Job, nowMs: number): JobStatus {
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
  };
}
