// Gives free slots to running jobs that have lost some of theirs. They come before the queue.

import { isSameDaemon } from '../../daemon-id.ts';
import { changed, type Step, type Update, wantFiles } from '../effects.ts';
import { newHost, pending } from '../job.ts';
import { jobsOf } from '../job-index.ts';
import type { ControllerState, Job, PoolHost } from '../state.ts';
import { openHosts } from './pool.ts';
import { roomOn, usageOf } from './usage.ts';

interface Grant {
  readonly host: PoolHost;
  readonly slots: number;
}

export function supplyHosts(state: ControllerState, update: Update): void {
  for (const job of jobsOf(state).running) {
    if (!job.search || !job.spec.sharing) continue;
    update(job, (step) => {
      const grants = grantsFor(state, job);
      if (grants.length > 0) grant(step, grants);
    });
    // What the job could not use at once is free for others.
    if (job.search) job.search.offered = [];
  }
}

/** A task list that has started its last task keeps only the slots in use. For a retry it asks anew. */
export function returnIdleSlots(job: Job): void {
  const { sharing, work } = job.spec;
  if (!sharing || work.kind !== 'tasks' || (!job.ending && pending(job) > 0)) return;
  for (const host of job.hosts) host.slots = Math.min(host.slots, host.active.length + host.reserve.length);
}

function grantsFor(state: ControllerState, job: Job): Grant[] {
  const hosts = openHosts(state);
  const usage = usageOf(jobsOf(state).running);
  const memoryBytes = job.waiting.reduce(
    (most, rank) => Math.max(most, job.ranks[rank]?.memoryBytes ?? 0),
    job.spec.policy.memoryBytes,
  );
  let lacking = job.search?.slots ?? 0;
  return choicesOf(job, hosts).flatMap((name) => {
    const host = hosts.get(name);
    const slots = host ? Math.min(lacking, roomOn(host, usage, memoryBytes)) : 0;
    lacking -= slots;
    return host && slots > 0 ? [{ host, slots }] : [];
  });
}

/** A client says which hosts it prefers. A detached job has none to ask. */
function choicesOf(
  { spec: { sharing }, choices }: Job,
  hosts: ReadonlyMap<string, PoolHost>,
): readonly string[] {
  if (!sharing?.detached) return choices;
  return sharing.takesNewHosts ? [...new Set([...sharing.hosts, ...hosts.keys()])] : sharing.hosts;
}

function grant(step: Step, grants: readonly Grant[]): void {
  const { job } = step;
  const known = job.hosts.length;
  const offered = grants.map(({ host, slots }) => {
    const { name, daemon, incarnation, memoryBytes } = host;
    const index = job.hosts.findIndex((own) => isSameDaemon(own, host));
    const own = job.hosts[index];
    if (!own) return job.hosts.push(newHost({ name, daemon, incarnation, memoryBytes, slots })) - 1;
    const isHeld = (rank: Job['ranks'][number]): boolean =>
      rank.host === index && (rank.fate === 'open' || rank.fate === 'waiting');
    own.slots = slots + (job.spec.work.kind === 'tasks' ? own.slots : job.ranks.filter(isHeld).length);
    return index;
  });
  if (job.search) job.search.offered = offered;
  if (job.hosts.length > known) wantFiles(step);
  changed(step);
}
