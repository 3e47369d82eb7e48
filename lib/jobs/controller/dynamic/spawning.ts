// A spawn from its request to its answer. The parent is told of a success only once all the new ranks have started. Until
// then a spawn that loses a rank is withdrawn as a whole: the parent gets an error, and the job goes on.

import { isSameDaemon } from '../../daemon-id.ts';
import { JOB_LIMITS } from '../../limits.ts';
import { MPI_LIMITS } from '../../mpi/limits.ts';
import { counted } from '../../text.ts';
import type { SpawnOrder } from '../../wire/dynamic.ts';
import { changed, emit, type Step, wantFiles, warnOnce } from '../effects.ts';
import type { ResolvedHost } from '../inputs.ts';
import { newHost, newRank, rankOf } from '../job.ts';
import { hasSuspects } from '../roll-call.ts';
import { beginAttempt } from '../start.ts';
import type { ControllerState, Host, Job, Rank } from '../state.ts';
import { describeLack, type Plan, planSpawn } from './room.ts';
import type { Dynamic } from './state.ts';
import { answer, launchedSize, type Span, spanOf, spawnOf, worldOf } from './worlds.ts';

type Request = Pick<Dynamic['waiting'][number], 'parent' | 'id' | 'order'>;

/** Places the spawns that wait, in order, and answers those that have started. */
export function serveSpawns(state: ControllerState, step: Step, dynamic: Dynamic): void {
  const { job, nowMs } = step;
  let wanted: Dynamic['wanted'] = null;
  for (let request = dynamic.waiting[0]; request && !job.suspended; request = dynamic.waiting[0]) {
    const { process, fate } = rankOf(job, request.parent);
    const excess = excessOf(job, dynamic, request.order);
    if (process === 'running' && fate === 'open') {
      const plan: Plan = excess ? { type: 'never' } : planSpawn(state, job, request.order);
      if (plan.type === 'ready') place(step, dynamic, request, plan.hosts);
      else {
        // Hosts that watch for hangs must know why the parent is silent.
        if (request.untilMs === null) changed(step);
        request.untilMs ??= nowMs + waitMsFor(job, plan);
        if (plan.type !== 'never' && nowMs < request.untilMs) {
          if (plan.type === 'hosts') wanted = { slots: plan.slots, hosts: plan.hosts };
          break;
        }
        if (plan.type === 'hosts' && !dynamic.hasWaitedInVain) {
          dynamic.hasWaitedInVain = true;
          continue;
        }
        refuse(step, request, excess ?? describeLack(state, job, request.order));
      }
    }
    dynamic.waiting.shift();
  }
  askForHosts(step, dynamic, wanted);
  dynamic.starting = dynamic.starting.filter(({ spawn, parent, id }) => {
    const span = spanOf(job, spawn) as Span;
    if (ranksIn(job, span).some(({ announced, attempt }) => announced < attempt)) return true;
    answer(step, parent, id, { type: 'spawned', world: worldOf(job, span.first), size: span.size });
    return false;
  });
}

function sizeOf({ programs }: SpawnOrder): number {
  return programs.reduce((sum, { count }) => sum + count, 0);
}

function ranksIn(job: Job, { first, size }: Span): Rank[] {
  return job.ranks.slice(first, first + size);
}

function excessOf(job: Job, { spawns }: Dynamic, order: SpawnOrder): string | undefined {
  const size = sizeOf(order);
  if (size === 0) return 'it asks for no rank';
  if (job.size + size > JOB_LIMITS.maxRanks) return `a job may have at most ${JOB_LIMITS.maxRanks} ranks`;
  return spawns.length < MPI_LIMITS.maxSpawns
    ? undefined
    : `a job may spawn at most ${MPI_LIMITS.maxSpawns} times`;
}

function waitMsFor({ spec }: Job, { type }: Plan): number {
  return type === 'hosts' ? spec.policy.hostWaitMs : MPI_LIMITS.slotWaitMs;
}

function place(step: Step, dynamic: Dynamic, { parent, id, order }: Request, hosts: readonly Host[]): void {
  const { job } = step;
  const { program, attempt } = rankOf(job, parent);
  const counts = order.programs.map(({ count }) => count);
  const spawn = dynamic.spawns.push({ first: job.size, size: hosts.length, counts, withdrawn: false });
  dynamic.starting.push({ parent, id, order, spawn });
  const known = job.hosts.length;
  for (const host of hosts) {
    if (!job.hosts.includes(host)) job.hosts.push(host);
    // They belong to their parent's attempt.
    const rank = { ...newRank(job, job.hosts.indexOf(host), program, []), attempt: attempt - 1 };
    beginAttempt(job, job.ranks.push({ ...rank, fate: 'open' }) - 1);
  }
  job.size += hosts.length;
  job.tally.entered += hosts.length;
  if (job.hosts.length > known) wantFiles(step);
  changed(step);
}

/** MPI's error says only that the spawn failed, so the user is told why. */
function refuse(step: Step, { parent, id, order }: Request, why: string): void {
  const message = `rank ${parent} could not spawn ${counted(sizeOf(order), 'rank')}: ${why}`;
  if (step.job.tally.warned.length < JOB_LIMITS.listedFailures) warnOnce(step, `spawn: ${why}`, message);
  answer(step, parent, id, { type: 'refused' });
}

function askForHosts(step: Step, dynamic: Dynamic, wanted: Dynamic['wanted']): void {
  if (JSON.stringify(wanted) === JSON.stringify(dynamic.wanted)) return;
  dynamic.wanted = wanted;
  const { spec, hosts } = step.job;
  const { slots = 0, hosts: useful = [] } = wanted ?? {};
  const names = new Set([...(spec.universe?.hosts ?? []), ...hosts].map(({ name }) => name));
  for (const name of useful) names.delete(name);
  emit(step, {
    type: 'hosts-wanted',
    slots,
    memoryBytes: spec.policy.memoryBytes,
    used: [],
    refused: [...names],
  });
}

export function acceptHostsForSpawns(step: Step, offer: readonly ResolvedHost[]): void {
  const { job } = step;
  const added = offer.filter((offered) => !job.hosts.some((host) => isSameDaemon(host, offered)));
  if (added.length === 0 || job.ending) return;
  job.hosts.push(...added.map(newHost));
  wantFiles(step);
  changed(step);
}

/** These ranks did not start, or were lost. Call it before they are counted as failed. */
export function withdrawSpawnsOf(step: Step, ranks: readonly number[], why: string): void {
  const { job } = step;
  const { dynamic } = job;
  if (!dynamic || job.ending) return;
  const hit = new Set(ranks.map((rank) => spawnOf(job, rank)));
  for (const request of dynamic.starting.filter(({ spawn }) => hit.has(spawn))) {
    const spawn = dynamic.spawns[request.spawn - 1] as Dynamic['spawns'][number];
    spawn.withdrawn = true;
    callOff(job, spawn);
    job.skipped += spawn.size;
    job.tally.entered -= spawn.size;
    refuse(step, request, why);
    changed(step);
  }
  dynamic.starting = dynamic.starting.filter(({ spawn }) => !hit.has(spawn));
}

function callOff(job: Job, span: Span): void {
  for (const rank of ranksIn(job, span)) {
    if (rank.fate === 'succeeded') job.tally.succeeded--;
    rank.fate = 'over';
  }
}

/**
 * The next attempt begins with the launched ranks alone, and with no names. Returns false while spawned ranks of the
 * last one are still stopping, when nothing may be placed or started.
 */
export function clearForRestart(step: Step): boolean {
  const { job } = step;
  const { dynamic } = job;
  if (!dynamic || job.waiting.length === 0) return true;
  const first = launchedSize(job);
  const spawned = { first, size: job.size - first };
  callOff(job, spawned);
  Object.assign(dynamic, { waiting: [], starting: [], names: [] });
  askForHosts(step, dynamic, null);
  if (hasSuspects(job) || ranksIn(job, spawned).some(({ process }) => process !== 'none')) return false;
  job.ranks.length = job.size = job.tally.entered = first;
  job.skipped = 0;
  delete job.dynamic;
  // The exits of this very step can no longer be traced to their worlds.
  step.effects.push({ type: 'news', job, news: { type: 'ranks-gone', job: job.id } });
  changed(step);
  return true;
}
