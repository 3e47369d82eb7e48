// Starting the ranks and tasks that wait.

import { assert } from '../../errors.ts';
import { sharesFreshDirectory } from '../spec/policy.ts';
import { changed, emit, type Step } from './effects.ts';
import { hostAt, hostOf, newRank, rankOf, takesWork, unstarted } from './job.ts';
import { confirmAlive, hasSuspects } from './roll-call.ts';
import type { Host, Job, Rank } from './state.ts';

export function startWaiting(step: Step): void {
  if (step.job.suspended) return;
  if (step.job.spec.work.kind === 'tasks') startTasks(step);
  else startRanks(step);
}

/** Ranks work together, so those that wait start all at once or not at all. */
function startRanks(step: Step): void {
  const { job, nowMs } = step;
  if (job.waiting.length === 0 || hasSuspects(job) || job.search || nowMs < job.notBeforeMs) return;
  const stopping = (host: Host): boolean => host.active.some((rank) => rankOf(job, rank).fate === 'waiting');
  if (job.hosts.some(stopping)) return;

  if (job.recovering && !confirmAlive(step, hostsInUse(job), job.notBeforeMs)) return;
  if (!agreeOnEndpoint(step)) return;
  job.recovering = false;
  job.rollCall = null;
  start(
    step,
    job.waiting.splice(0).sort((a, b) => a - b),
  );
}

/** The hosts that are up, and have a rank that runs or is about to. */
function hostsInUse(job: Job): number[] {
  const live = job.ranks.filter(({ fate }) => fate === 'open' || fate === 'waiting');
  return [...new Set(live.map(({ host }) => host))].filter((index) => hostAt(job, index).state === 'up');
}

/** Moves the rendezvous on, and returns true once the waiting ranks know where rank 0 listens. */
function agreeOnEndpoint(step: Step): boolean {
  const { job } = step;
  const hasRankZero = rankOf(job, 0).fate === 'waiting';
  // If rank 0 is lost before anything has started, the others still need an endpoint.
  if (!hasRankZero && job.endpoint) return true;
  if (job.rendezvous.state === 'none') {
    job.round++;
    const everywhere = sharesFreshDirectory(job.spec.policy) && job.tally.attempts > 0;
    const { host: at } = rankOf(job, hasRankZero ? 0 : (job.waiting[0] as number));
    const hosts = everywhere ? job.waiting.map((rank) => rankOf(job, rank).host) : [at];
    job.rendezvous = { state: 'wanted', at, awaiting: [...new Set(hosts)], endpoint: null };
    changed(step);
  }
  const { rendezvous } = job;
  if (rendezvous.state !== 'wanted' || rendezvous.awaiting.length > 0 || !rendezvous.endpoint) return false;
  job.rendezvous = { state: 'used' };
  job.endpoint = rendezvous.endpoint;
  return true;
}

/** Tasks that have run before go first. Slots are filled one per host in turn, to spread a short list. */
function startTasks(step: Step): void {
  const { job } = step;
  const hasRoom = (host: Host): boolean =>
    host.reserve.length === 0 && host.active.length < host.slots && takesWork(job, host);
  if (!job.hosts.some(hasRoom)) return;
  const due = dueTasks(step);
  let open = [...job.hosts.entries()];
  // A task that was lost goes only to a host that has outlived the loss. Until a host has shown that, it is given no
  // other task either, or the lost one would miss its turn.
  const lost = due.map((task) => rankOf(job, task)).filter(({ restarts }) => restarts > 0);
  if (lost.length > 0) {
    const sinceMs = lost.reduce((latest, { notBeforeMs }) => Math.max(latest, notBeforeMs), 0);
    const working = open.flatMap(([index, host]) => (takesWork(job, host) ? [index] : []));
    confirmAlive(step, working, sinceMs);
    open = open.filter(([, host]) => host.aliveMs >= sinceMs);
  }
  while (open.length > 0) {
    open = open.filter(([index, host]) => {
      const task = hasRoom(host) ? takeTask(job, due, host) : undefined;
      if (task === undefined) return false;
      rankOf(job, task).host = index;
      start(step, [task]);
      return true;
    });
  }
}

/** The waiting tasks whose last attempt has ended and whose back-off is over. */
export function dueTasks({ job, nowMs }: Step): number[] {
  return job.waiting.filter((task) => {
    const { process, notBeforeMs } = rankOf(job, task);
    return process === 'none' && notBeforeMs <= nowMs;
  });
}

function takeTask(job: Job, due: number[], host: Host): number | undefined {
  const usedBytes = host.active.reduce((sum, task) => sum + rankOf(job, task).memoryBytes, 0);
  const freeBytes = (host.memoryBytes ?? Infinity) - usedBytes;
  const again = due.find((task) => rankOf(job, task).memoryBytes <= freeBytes);
  if (again !== undefined) {
    due.splice(due.indexOf(again), 1);
    job.waiting.splice(job.waiting.indexOf(again), 1);
    return again;
  }
  return unstarted(job) > 0 && job.spec.policy.memoryBytes <= freeBytes ? enterTask(job) : undefined;
}

/** Adds the next task of the list to the job's ranks, and returns its number. */
export function enterTask(job: Job): number {
  const { work } = job.spec;
  // A skipped task never changes, so a run of them shares one entry. A resumed list may begin with a million.
  let skipped: Rank | undefined;
  while (work.kind === 'tasks' && work.commands[job.ranks.length] === null)
    job.ranks.push((skipped ??= { ...newRank(job, 0, 0, []), fate: 'over' }));
  assert(job.ranks.length < job.size, 'no task is handed out beyond the end of the list');
  job.tally.entered++;
  return job.ranks.push(newRank(job, 0, 0, [])) - 1;
}

function start(step: Step, ranks: readonly number[]): void {
  const { job } = step;
  assert(!job.ending && !job.suspended && !job.queue, 'a job starts ranks only while it runs');
  let attempt = 0;
  for (const number of ranks) {
    const rank = rankOf(job, number);
    assert(rank.fate === 'waiting', 'only a rank that waits is started');
    rank.fate = 'open';
    attempt = Math.max(attempt, beginAttempt(job, number));
  }
  changed(step);
  if (attempt === 1) return;
  const hosts = [...new Set(ranks.map((rank) => hostOf(job, rank).name))];
  emit(step, { type: 'restart', ranks, attempt, size: job.size, hosts });
}

/** Records that a rank's next attempt runs on its host, and returns that attempt's number. */
export function beginAttempt(job: Job, number: number): number {
  const rank = rankOf(job, number);
  const host = hostOf(job, number);
  assert(rank.process === 'none', 'an attempt begins only after the one before it has ended');
  assert(host.state !== 'down', 'no attempt begins on a host that is down');
  rank.process = 'running';
  host.active.push(number);
  job.tally.attempts = Math.max(job.tally.attempts, ++rank.attempt);
  return rank.attempt;
}
