// A job that has shrunk goes on asking for hosts, and starts again at a larger size when it has found some.

import { formatDuration } from '../../duration.ts';
import { JOB_LIMITS } from '../limits.ts';
import { changed, emit, type Step, wantFiles, warnOnce } from './effects.ts';
import { hostAt, hostOf, rankOf } from './job.ts';
import { requeue } from './recovery.ts';
import { askForHosts, refuse } from './search.ts';
import { type Offer, Seating } from './seating.ts';
import { offersFor } from './sharing/supply.ts';
import type { ControllerState, Job } from './state.ts';

const NO_USE = { slots: 0, memoryBytes: 0 };

/** Returns when time alone could change the outcome, or Infinity. */
export function seekRegrowth(state: ControllerState, step: Step): number {
  const { job, nowMs } = step;
  // Once a rank has exited the job is failing or finishing, and either way is not to be stopped for this.
  // One that spawns has taken its size into its own hands.
  const spawns = job.dynamic !== undefined && job.dynamic.spawns.length + job.dynamic.waiting.length > 0;
  const isSteady =
    !spawns &&
    !job.inspection &&
    job.ranks.every((rank) => rank.fate === 'open' && rank.process === 'running');
  if (!isSteady || job.suspended) {
    job.growableSinceMs = null;
    if (job.search?.regrows) askForHosts(step, NO_USE, () => NO_USE);
    return Infinity;
  }
  const whole = { ...job, size: job.size + job.dropped.length, ranks: [...job.ranks, ...job.dropped] };
  const seating = new Seating(whole, job.size);
  const memoryBytes = job.dropped.reduce((most, rank) => Math.max(most, rank.memoryBytes), 0);
  const ranks = seating.unplaced;
  const shunned = shunnedMachines(job, nowMs);
  for (const [name, untilMs] of shunned) {
    const time = formatDuration(Math.ceil((untilMs - nowMs) / 1000) * 1000);
    const message = `${name} keeps failing, so the job does not regrow onto it for ${time}`;
    warnOnce(step, `shunned ${name} ${untilMs}`, message);
  }
  const need = { slots: ranks.length, memoryBytes, ranks, regrows: true, refused: [...shunned.keys()] };
  const held = new Map(job.hosts.map((host) => [host, { ...seating.useOf(host) }]));
  const offers = offersTo(state, job, seating).filter(({ host }) => !shunned.has(host.name));
  seating.moveTo(offers.map((offer) => ({ ...offer, homeSlots: offer.slots })));
  if (job.search && !job.spec.sharing && seating.unplaced.length === ranks.length)
    for (const { host } of offers) if (seating.refuses(host)) refuse(job.search, host);
  const size = seating.shrink();
  job.growableSinceMs = size > job.size ? (job.growableSinceMs ?? nowMs) : null;
  // Hosts often come back together, and each should not cost a start of its own.
  const dueMs = size === whole.size ? nowMs : (job.growableSinceMs ?? Infinity) + JOB_LIMITS.regrowGatherMs;
  if (nowMs < dueMs) {
    askForHosts(step, need, (host) => held.get(host) ?? NO_USE);
    return Math.min(dueMs, ...shunned.values());
  }
  grow(step, seating, size);
  return Infinity;
}

/** Ranks that could not read their input again would fail, so a job that is getting on is better left small. */
export function forgoRegrowth(step: Step): void {
  const { job } = step;
  if (job.dropped.length === 0) return;
  job.dropped = [];
  job.growableSinceMs = null;
  if (job.search?.regrows) askForHosts(step, NO_USE, () => NO_USE);
  warnOnce(step, 'input-spent', 'the job will not regrow: it has had more input than can be read again');
  changed(step);
}

function offersTo(state: ControllerState, job: Job, seating: Seating): Omit<Offer, 'homeSlots'>[] {
  if (job.spec.sharing) return offersFor(state, job, (host) => seating.useOf(host).slots);
  return (job.search?.offered ?? [])
    .map((index) => hostAt(job, index))
    .map((host) => ({ host, slots: host.slots }));
}

/**
 * By name, until when. A machine that the job has lost once is used as soon as it is back. After each further loss it
 * waits longer.
 */
function shunnedMachines({ hosts }: Job, nowMs: number): Map<string, number> {
  const { firstRegrowBackoffMs, maxRegrowBackoffMs, lossMemoryMs } = JOB_LIMITS;
  const losses = new Map<string, number>();
  const shunned = new Map<string, number>();
  for (const { name, lostMs = -Infinity } of hosts) {
    if (lostMs < nowMs - lossMemoryMs) continue;
    const earlier = losses.get(name) ?? 0;
    losses.set(name, earlier + 1);
    const untilMs = lostMs + Math.min(firstRegrowBackoffMs * 2 ** (earlier - 1), maxRegrowBackoffMs);
    if (earlier > 0 && untilMs > nowMs) shunned.set(name, untilMs);
  }
  return shunned;
}

/** It is no failure, so it draws on no budget and waits out no back-off. */
function grow(step: Step, seating: Seating, size: number): void {
  const { job } = step;
  const { size: from, hosts } = job;
  const known = hosts.length;
  seating.commit();
  // The ranks of one start share an attempt's number.
  const { attempt } = rankOf(job, 0);
  for (const rank of job.dropped.splice(0, size - from))
    job.waiting.push(job.ranks.push({ ...rank, attempt }) - 1);
  job.size = job.tally.entered = size;
  job.growableSinceMs = null;
  const names = job.waiting.map((rank) => hostOf(job, rank).name);
  emit(step, { type: 'regrow', from, size, hosts: [...new Set(names)] });
  requeue(step, job.ranks.keys());
  askForHosts(step, NO_USE, () => NO_USE);
  if (hosts.length > known) wantFiles(step);
}
