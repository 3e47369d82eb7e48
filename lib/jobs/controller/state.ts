// The controller's state is a plain payload, so that a newcomer can be given a copy.

import { assert } from '../../errors.ts';
import type { DaemonId } from '../daemon-id.ts';
import type { Exit, Failure, JobResult } from '../events.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';
import type { PoolHost } from './sharing/pool.ts';

export interface ControllerState {
  nextJob: number;
  /** The jobs that have not ended, oldest first. */
  jobs: Job[];
  ended: EndedJob[];
  /** How many jobs have ever ended in each way. */
  readonly outcomes: Partial<Record<JobResult['outcome'], number>>;
  /** A DVM's hosts, by daemon. An overlay that serves one launch has none. */
  pool: PoolHost[];
  /** The DVM is about to end, and takes no more jobs. */
  stopping: boolean;
}

export interface EndedJob {
  readonly token: string;
  readonly result: JobResult;
  readonly command: string;
  readonly detached: boolean;
  /** The daemon that last took its output. */
  readonly client: DaemonId | null;
}

export interface Job {
  readonly id: number;
  /** The client's own random name for the job. */
  readonly token: string;
  readonly spec: JobSpec;
  readonly submittedMs: number;
  client: Client;
  /** Until it has its slots on a DVM, and with them its hosts and ranks. It is `new` until it first has to wait. */
  queue: 'new' | 'waiting' | null;
  /** On a DVM, the hosts that its client would have it go on with, best first. */
  choices: readonly string[];
  /** Only ever grows: a new daemon on an old machine is a new entry. */
  readonly hosts: Host[];
  size: number;
  /** The nulls in a task list, which count in `size`. */
  readonly skipped: number;
  /** A task gets its entry when it is first handed out. */
  ranks: Rank[];
  /** The ranks whose fate is `waiting`. */
  waiting: number[];
  /** Waiting ranks start together, and not before this. Tasks have a time each. */
  notBeforeMs: number;
  /** Ranks were lost and have not started again, so that others may be failing for want of them. */
  recovering: boolean;
  /** Rises each time that rank 0 is about to start. */
  round: number;
  /** Rank 0's host picks a port before each of its attempts. */
  rendezvous: Rendezvous;
  /** That of rank 0's latest attempt. A host may start its ranks late, when the next is being picked already. */
  endpoint: Endpoint | null;
  rollCall: RollCall | null;
  rollCalls: number;
  search: Search | null;
  suspended: boolean;
  ending: Ending | null;
  /** It has its result, and is no longer among the controller's jobs. */
  over: boolean;
  /** When time alone can next change something. */
  wakeMs: number | null;
  readonly tally: Tally;
}

export type Client =
  /** `session` rises with each attachment. */
  | ({ readonly state: 'attached'; readonly session: number } & DaemonId)
  | { readonly state: 'away'; readonly session: number; readonly untilMs: number };

export interface Host extends JobHost, DaemonId {
  slots: number;
  /** A host that is `leaving` was preempted, and its ranks are using their grace time. */
  state: 'up' | 'leaving' | 'down';
  /** The ranks whose process here is not `none`. */
  active: number[];
  /** Tasks that it was handed ahead, and starts by itself as its slots come free. */
  reserve: number[];
}

export interface Rank {
  /** Where it runs, last ran or is to run. */
  host: number;
  readonly program: number;
  cpus: readonly number[];
  memoryBytes: number;
  /** The latest to be started; 0 before the first. */
  attempt: number;
  /** The latest whose start was told. */
  announced: number;
  /** `draining`: it has exited, and the client does not have all its output yet. */
  process: 'none' | 'running' | 'draining';
  exit: Exit | null;
  /**
   * A running process is left alone only while the fate is `open`; otherwise its daemon stops it.
   * A `suspect` has failed, and a roll call is finding out whose fault that was.
   */
  fate: 'waiting' | 'open' | 'suspect' | 'succeeded' | 'over';
  /** A task's own budgets and time. */
  restarts: number;
  retries: number;
  notBeforeMs: number;
}

export type Rendezvous =
  | { readonly state: 'none' }
  /** The hosts in `awaiting` have yet to prepare for the round. The host `at` picks the endpoint. */
  | { readonly state: 'wanted'; readonly at: number; awaiting: number[]; endpoint: Endpoint | null }
  | { readonly state: 'used' };

/** Where rank 0 may listen for the others. */
export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

/** When a host dies, ranks elsewhere often crash first. So every host must answer before one is blamed. */
export interface RollCall {
  readonly id: number;
  awaiting: number[];
  readonly suspects: Failure[];
}

export interface Search {
  /** What the client was last asked for. */
  slots: number;
  /** When the job stops waiting, once it cannot go on without more hosts. */
  untilMs: number | null;
  /** The hosts of the last offer, best first. A rank that is still stopping takes its pick later. */
  offered: number[];
}

export interface Ending {
  /** `decided` leaves the status to the ranks' fates. */
  readonly reason: 'not-started' | 'timed-out' | 'cancelled' | 'decided';
  readonly status: number;
  readonly signal: string;
  /** In place of the usual words for the reason. */
  readonly message?: string | undefined;
}

export interface Tally {
  /** The first failure that was not made good, and why it was not. */
  cause: { readonly failure: Failure; readonly why: string } | null;
  /** The latest failure that a restart is to make good. */
  pending: Failure | null;
  readonly failures: Failure[];
  failureCount: number;
  /** Ranks that have an entry, less those passed over. */
  entered: number;
  succeeded: number;
  attempts: number;
  restarts: number;
  retries: number;
  hostsLost: number;
  preemptibleLost: number;
  readonly warned: string[];
}

export function initialState(): ControllerState {
  return { nextJob: 1, jobs: [], ended: [], outcomes: {}, pool: [], stopping: false };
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

/** Ranks may start there. */
export function takesWork({ spec, tally }: Job, host: Host): boolean {
  const isShunned = host.preemptible && tally.preemptibleLost >= (spec.policy.preemptibleTries ?? Infinity);
  return host.state === 'up' && !isShunned;
}

/** Tasks that have never been handed out. */
export function unstarted(job: Job): number {
  return job.size - job.skipped - job.tally.entered;
}

/** Ranks or tasks that have yet to start, as far as the controller knows. */
export function pending(job: Job): number {
  return job.hosts.reduce((sum, { reserve }) => sum + reserve.length, job.waiting.length + unstarted(job));
}

export function newHost(host: JobHost & DaemonId): Host {
  return { ...host, state: 'up', active: [], reserve: [] };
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

export type { DaemonId as Life } from '../daemon-id.ts'; // MOVED
