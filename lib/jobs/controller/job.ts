// Making a job's state, and the questions that several parts ask of it.

import { assert } from '../../errors.ts';
import type { AttemptId } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { sizeOf } from '../spec/spec.ts';
import type { InputOf, ResolvedHost } from './inputs.ts';
import type { Host, Job, Rank } from './state.ts';

export function newJob(
  id: number,
  token: string,
  submit: NonNullable<InputOf<'attach'>['submit']>,
  nowMs: number,
): Job {
  const { work, sharing } = submit.spec;
  const job: Job = {
    id,
    token,
    spec: submit.spec,
    weightBytes: submit.specBytes + sizeOf(work) * JOB_LIMITS.rankBytes,
    submittedMs: nowMs,
    client: { state: 'away', session: 0, untilMs: nowMs },
    queue: sharing ? 'new' : null,
    choices: [],
    hosts: sharing ? [] : submit.hosts.map(newHost),
    size: sizeOf(work),
    skipped: work.kind === 'ranks' ? 0 : work.commands.filter((command) => command === null).length,
    ranks: [],
    waiting: [],
    notBeforeMs: 0,
    straysUntilMs: 0,
    recovering: false,
    round: 0,
    rendezvous: { state: 'none' },
    endpoint: null,
    rollCall: null,
    rollCalls: 0,
    search: null,
    dropped: [],
    growableSinceMs: null,
    delay: null,
    watch:
      submit.spec.policy.hangTimeoutMs > 0
        ? { round: 0, pardons: 0, hostsLost: 0, awaiting: null, quiet: [], overdue: [], wasDisturbed: false }
        : null,
    inspection: null,
    inspections: 0,
    overruns: [],
    suspended: false,
    abandoned: false,
    ending: null,
    breakdown: null,
    over: false,
    wakeMs: null,
    tally: {
      cause: null,
      pending: null,
      failures: [],
      failureCount: 0,
      firstExceptions: [],
      entered: work.kind === 'ranks' ? work.ranks.length : 0,
      succeeded: 0,
      attempts: 0,
      restarts: 0,
      retries: 0,
      hostsLost: 0,
      preemptibleLost: 0,
      warned: [],
    },
  };
  if (work.kind === 'ranks' && !sharing) {
    job.ranks = work.ranks.map(({ host, program, cpus }) => newRank(job, host, program, cpus ?? []));
    job.waiting = [...job.ranks.keys()];
  }
  return job;
}

export function rankOf(job: Job, rank: number): Rank {
  const found = job.ranks[rank];
  assert(found, 'a job knows each rank that it has placed');
  return found;
}

export function hostAt(job: Job, index: number): Host {
  const found = job.hosts[index];
  assert(found, 'a rank is placed on a host of its job');
  return found;
}

export function hostOf(job: Job, rank: number): Host {
  return hostAt(job, rankOf(job, rank).host);
}

export function isIdle({ active, reserve }: Host): boolean {
  return active.length === 0 && reserve.length === 0;
}

/** Whether the attempt runs, and is not being stopped. */
export function isAtWork({ ranks }: Job, id: AttemptId): boolean {
  const rank = ranks[id.rank];
  return rank?.attempt === id.attempt && rank.process === 'running' && rank.fate === 'open';
}

export function ranksAtWork(job: Job): AttemptId[] {
  return job.hosts
    .flatMap(({ active }) => active.map((rank) => ({ rank, attempt: rankOf(job, rank).attempt })))
    .filter((id) => isAtWork(job, id));
}

/** Whether ranks may start on the host. */
export function takesWork({ spec, tally }: Job, host: Host): boolean {
  const isAvoided = host.preemptible && tally.preemptibleLost >= (spec.policy.preemptibleTries ?? Infinity);
  return host.state === 'up' && !isAvoided;
}

/** Tasks that have never been handed out. */
export function unstarted(job: Job): number {
  return job.size - job.skipped - job.tally.entered;
}

/** Ranks or tasks that have yet to start, as far as the controller knows. */
export function pending(job: Job): number {
  return job.hosts.reduce((sum, { reserve }) => sum + reserve.length, job.waiting.length + unstarted(job));
}

export function newHost(host: ResolvedHost): Host {
  return { ...host, state: 'up', active: [], reserve: [], aliveMs: -1, paidBy: 0 };
}

export function newRank(job: Job, host: number, program: number, cpus: readonly number[]): Rank {
  return {
    host,
    program,
    cpus,
    memoryBytes: job.spec.policy.memoryBytes,
    attempt: 0,
    announced: 0,
    process: 'none',
    exit: null,
    fate: 'waiting',
    restarts: 0,
    retries: 0,
    notBeforeMs: 0,
  };
}
