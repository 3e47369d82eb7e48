// Which of a job's ranks form which world.

import type { Answer, Peer, WorldId } from '../../wire/dynamic.ts';
import type { Step } from '../effects.ts';
import type { Job } from '../state.ts';
import type { Dynamic } from './state.ts';

/** A run of a job's ranks. */
export interface Span {
  readonly first: number;
  readonly size: number;
}

export function dynamicOf(job: Job): Dynamic {
  job.dynamic ??= { waiting: [], starting: [], spawns: [], wanted: null, hasWaitedInVain: false, names: [] };
  return job.dynamic;
}

/** The number of ranks that were not spawned. */
export function launchedSize(job: Job): number {
  return job.dynamic?.spawns[0]?.first ?? job.size;
}

/** 0 for a rank that was not spawned. */
export function spawnOf(job: Job, rank: number): number {
  if (rank < launchedSize(job)) return 0;
  return (job.dynamic?.spawns.findLastIndex(({ first }) => first <= rank) ?? -1) + 1;
}

export function spanOf(job: Job, spawn: number): Span | undefined {
  return spawn === 0 ? { first: 0, size: launchedSize(job) } : job.dynamic?.spawns[spawn - 1];
}

/** Such a rank is stopped, and counts neither as a success nor as a failure. */
export function isWithdrawn(job: Job, rank: number): boolean {
  return job.dynamic?.spawns[spawnOf(job, rank) - 1]?.withdrawn === true;
}

export function worldOf(job: Job, rank: number): WorldId {
  return { job: job.id, attempt: job.ranks[rank]?.attempt ?? 0, spawn: spawnOf(job, rank) };
}

export function peerOf(job: Job, rank: number): Peer {
  const world = worldOf(job, rank);
  return { world, rank: rank - (spanOf(job, world.spawn)?.first ?? 0) };
}

export function answer({ job, effects }: Step, rank: number, id: number, given: Answer): void {
  effects.push({ type: 'news', job, news: { type: 'answer', to: peerOf(job, rank), id, answer: given } });
}
