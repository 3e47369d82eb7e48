// Gives free slots to running jobs that have lost some of theirs. They come before the queue.

import { isSameDaemon } from '../../daemon-id.ts';
import { changed, type Step, type Update, wantFiles } from '../effects.ts';
import { isIdle, pending, takesWork } from '../job.ts';
import { jobsOf } from '../job-index.ts';
import { type Offer, Seating, setTaskSlots } from '../seating.ts';
import type { ControllerState, Host, Job, PoolHost } from '../state.ts';
import { asHostOf, openHosts } from './pool.ts';
import { roomOn, usageOf } from './usage.ts';

/** A job may seek to regrow for days, so it looks again only with `hasNewRoom`: a host has joined, or a job has ended. */
export function supplyHosts(state: ControllerState, update: Update, hasNewRoom: boolean): void {
  for (const job of jobsOf(state).running) {
    if (!job.search || !job.spec.sharing) continue;
    if (!job.search.regrows) update(job, (step) => supply(state, step));
    else if (hasNewRoom) update(job, () => {});
  }
}

/** A task list that has started its last task keeps only the slots in use. For a retry it asks anew. */
export function returnIdleSlots(job: Job): void {
  const { sharing, work } = job.spec;
  if (!sharing || work.kind !== 'tasks' || (!job.ending && pending(job) > 0)) return;
  for (const host of job.hosts) {
    host.slots = Math.min(host.slots, host.active.length + host.reserve.length);
    if (host.slotCpus && isIdle(host)) host.slotCpus = [];
  }
}

function supply(state: ControllerState, step: Step): void {
  const { job } = step;
  const known = job.hosts.length;
  const hasGained = job.spec.work.kind === 'tasks' ? supplyTasks(state, job) : supplyRanks(state, job);
  if (job.hosts.length > known) wantFiles(step);
  if (hasGained) changed(step);
}

function supplyRanks(state: ControllerState, job: Job): boolean {
  const seating = new Seating(job);
  seating.moveTo(offersFor(state, job, (host) => seating.useOf(host).slots));
  return seating.commit();
}

function supplyTasks(state: ControllerState, job: Job): boolean {
  const wanted = job.search?.slots ?? 0;
  let lacking = wanted;
  for (const { host, slots, avoided } of offersFor(state, job, (own) => own.slots)) {
    const before = host.slots;
    if (lacking === 0 || slots <= before || !takesWork(job, host)) continue;
    setTaskSlots(job, host, Math.min(slots, before + lacking), avoided);
    lacking -= host.slots - before;
    if (host.slots > 0 && !job.hosts.includes(host)) job.hosts.push(host);
  }
  return lacking < wanted;
}

/** `heldOn` gives the number of slots that the job has on a host already. */
export function offersFor(state: ControllerState, job: Job, heldOn: (host: Host) => number): Offer[] {
  const hosts = openHosts(state);
  const usage = usageOf(jobsOf(state).running);
  const memoryBytes = job.waiting.reduce(
    (most, rank) => Math.max(most, job.ranks[rank]?.memoryBytes ?? 0),
    job.spec.policy.memoryBytes,
  );
  return [...new Set(choicesOf(job, hosts))].flatMap((name) => {
    const pooled = hosts.get(name);
    const room = pooled ? roomOn(pooled, usage, { ...job.spec.policy, memoryBytes }) : 0;
    if (!pooled || room === 0) return [];
    const host = job.hosts.find((own) => isSameDaemon(own, pooled)) ?? asHostOf(job, pooled, 0);
    const asked = job.spec.sharing?.limits?.find((limit) => limit.name === name)?.slots ?? Infinity;
    const slots = Math.min(heldOn(host) + room, asked);
    return { host, slots, homeSlots: slots, avoided: usage.get(pooled.daemon)?.cpus };
  });
}

/** A client says which hosts it prefers. A detached job has none to ask. */
function choicesOf(
  { spec: { sharing }, choices }: Job,
  hosts: ReadonlyMap<string, PoolHost>,
): readonly string[] {
  if (!sharing?.detached) return choices;
  return sharing.takesNewHosts ? [...sharing.hosts, ...hosts.keys()] : sharing.hosts;
}
