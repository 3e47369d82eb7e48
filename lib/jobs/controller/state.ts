// The controller's state. It is a plain payload, so that a daemon that joins can be sent a copy. Its field
// names are therefore part of the wire format, and wire/snapshot.ts has its schema.

import type { DaemonId } from '../daemon-id.ts';
import type { AttemptId, Exit, Failure, JobResult, LossCause, ReportReason, WaitReason } from '../events.ts';
import type { RankGroup } from '../inspection/states.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';
import type { Dynamic } from './dynamic/state.ts';
import type { Endpoint, Enlistment } from './inputs.ts';

export interface ControllerState {
  nextJob: number;
  /** The jobs that have not ended, oldest first. `jobsOf` finds them without a walk through the queue. */
  jobs: Job[];
  ended: EndedJob[];
  /** How many jobs have ever ended in each way. */
  readonly outcomes: Partial<Record<JobResult['outcome'], number>>;
  /** A DVM's hosts, by daemon. An overlay that serves one launch has none. */
  pool: PoolHost[];
  /** The DVM is about to end, and takes no more jobs. */
  stopping: boolean;
  takeover: Takeover | null;
  strayHosts: StrayHost[];
}

/** The root has been replaced, and it is not known yet which daemons were lost with it. */
export interface Takeover {
  /** Of the view that has the new root. */
  readonly epoch: number;
  /** Every daemon that is left has applied an entry of the new root. */
  isFollowed: boolean;
  /** The daemons that have died during the takeover, until their `daemon-lost` is applied. */
  unreported: DaemonId[];
}

/** A host that was lost with a root, and may run attempts that the controller never heard of. */
export interface StrayHost {
  /** Null if it was not in the pool. */
  readonly name: string | null;
  /** The jobs below this number were known when its loss was. */
  readonly nextJob: number;
  /** When its ranks are surely dead. */
  readonly untilMs: number;
}

export interface PoolHost extends Enlistment, DaemonId {
  /** A host that is `draining` gets no more ranks, and is forgotten once its daemon has ended. */
  state: 'up' | 'draining' | 'down';
  /** Why it is down. */
  cause: LossCause | null;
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
  /** About the most that it takes up in a copy of this state. */
  readonly weightBytes: number;
  readonly submittedMs: number;
  client: Client;
  /**
   * Null once a DVM has given the job its slots, hosts and ranks. Before that, `new` until it first has to
   * wait.
   */
  queue: 'new' | 'waiting' | null;
  /** On a DVM, the hosts that its client offers in place of lost ones, best first. */
  choices: readonly string[];
  /** Only ever grows: a new daemon on an old machine is a new entry. */
  readonly hosts: Host[];
  size: number;
  /** The nulls in a task list, or the ranks of spawns that were withdrawn. Both count in `size`. */
  skipped: number;
  /** A task gets its entry when it is first handed out. */
  ranks: Rank[];
  /** The ranks whose fate is `waiting`. */
  waiting: number[];
  /** Waiting ranks start together, and not before this. Tasks have a time each. */
  notBeforeMs: number;
  /** Until then, attempts may still run on hosts that the job has lost. */
  straysUntilMs: number;
  /**
   * Ranks were lost and have not started again. Other ranks that fail meanwhile are not blamed, and other hosts
   * that are lost share the restart.
   */
  recovering: boolean;
  /** The number of the latest rendezvous. It rises each time that rank 0 is about to start. */
  round: number;
  /** Rank 0's host picks a port before each of its attempts. */
  rendezvous: Rendezvous;
  /**
   * Of rank 0's latest attempt. It is kept during the next rendezvous, since a host may start its ranks late.
   */
  endpoint: Endpoint | null;
  rollCall: RollCall | null;
  /** How many roll calls there have been, which gives each its id. */
  rollCalls: number;
  /** Set while the job lacks hosts. */
  search: Search | null;
  /** Under `regrow`, the ranks that shrinking has taken off the end of `ranks`, in order. */
  dropped: Rank[];
  /** Since when the hosts on offer have had room for some of them. */
  growableSinceMs: number | null;
  /** What a recovery has been waiting for. */
  delay: { readonly reason: WaitReason; readonly sinceMs: number; isTold: boolean } | null;
  /** Only a job with a hang timeout has one. */
  watch: HangWatch | null;
  inspection: Inspection | null;
  /** How many inspections there have been, which gives each its id. */
  inspections: number;
  /** Attempts that have passed their time limit, and are stopped once they have been inspected. */
  overruns: AttemptId[];
  suspended: boolean;
  /** Its client is gone for good or has stopped taking output, or a host cannot write it. It is being dropped, so no exit can be a success. */
  abandoned: boolean;
  ending: Ending | null;
  breakdown: Breakdown | null;
  /** It has its result, and is no longer among the controller's jobs. */
  over: boolean;
  /** When time alone can next change something. */
  wakeMs: number | null;
  readonly tally: Tally;
  dynamic?: Dynamic | undefined;
}

export type Client =
  /** `session` rises with each attachment. */
  | ({ readonly state: 'attached'; readonly session: number } & DaemonId)
  | { readonly state: 'away'; readonly session: number; readonly untilMs: number };

export interface Host extends JobHost, DaemonId {
  slots: number;
  slotCpus?: JobHost['slotCpus'];
  /** A host that is `leaving` was preempted, and its ranks are using their grace time. */
  state: 'up' | 'leaving' | 'down';
  /** The ranks whose process here is not `none`. */
  active: number[];
  /** Tasks that it was handed ahead, and starts by itself as its slots come free. */
  reserve: number[];
  /** When the latest roll call that it answered began, or -1. */
  aliveMs: number;
  /** The number of the job's restart that paid for its loss, or 0. */
  paidBy: number;
  /** When it was lost or preempted. */
  lostMs?: number | undefined;
}

export interface Rank {
  /** Where it runs, last ran or is to run. */
  host: number;
  readonly program: number;
  cpus: readonly number[];
  memoryBytes: number;
  /** The latest attempt to be started, or 0 before the first. */
  attempt: number;
  /** The latest attempt for which the client was sent `rank-start`. */
  announced: number;
  /** `draining`: it has exited, and the client does not have all its output yet. */
  process: 'none' | 'running' | 'draining';
  exit: Exit | null;
  /**
   * What the controller has decided about the rank. Its daemon stops its process unless this is `open`.
   * - `waiting`: it is to start, or to start again.
   * - `open`: it has been handed to its host, and its outcome is not known yet.
   * - `suspect`: it has failed, and a roll call is finding out whether a lost host caused that.
   * - `over`: it has not succeeded, and will not run again.
   */
  fate: 'waiting' | 'open' | 'suspect' | 'succeeded' | 'over';
  /** What a task has used of its own budgets, and when it may start again. Ranks share those of the job. */
  restarts: number;
  retries: number;
  notBeforeMs: number;
  /** A task's latest failure, and the host that it was on. */
  failed?: { readonly host: number; readonly exit: Exit } | undefined;
  /** The attempt that was last stopped for a hang or a time limit, and what its exit is to say. */
  condemned?: { readonly attempt: number; readonly exit: Exit } | undefined;
}

export type Rendezvous =
  | { readonly state: 'none' }
  /** The hosts in `awaiting` have yet to prepare for the round. The host `at` picks the endpoint. */
  | { readonly state: 'wanted'; readonly at: number; awaiting: number[]; endpoint: Endpoint | null }
  | { readonly state: 'used' };

/**
 * When a host dies, ranks elsewhere often crash first. So every host must answer before a rank is blamed. A call
 * without suspects comes before a restart.
 */
export interface RollCall {
  readonly id: number;
  readonly atMs: number;
  awaiting: number[];
  readonly suspects: Failure[];
}

export interface Search {
  /** What the client was last asked for. Below 1 if it is to be asked again. */
  slots: number;
  /** When the job stops waiting, once it cannot go on without more hosts. */
  untilMs: number | null;
  /** The hosts of the last offer, best first. A rank that is still stopping takes its pick later. */
  offered: number[];
  /** The names of offered hosts that the job's constraints rule out, so that the client looks further. */
  refused: string[];
  /** The job runs, and only looks for room for its `dropped` ranks. */
  regrows: boolean;
  /** The machines that it does not regrow onto for now, because it has lost them too often. */
  shunned: readonly string[];
}

/** What the hosts have said in one round of the watch for hangs: see hangs.ts. */
export interface HangWatch {
  readonly round: number;
  /** When it rises, all ranks get their whole time again. */
  readonly pardons: number;
  /** The job's count as the round began. */
  readonly hostsLost: number;
  /** The hosts that have yet to answer. Null in a round in which hosts speak only if they have cause. */
  awaiting: number[] | null;
  /** The hosts on which no rank has stirred for the hang timeout. */
  readonly quiet: number[];
  readonly overdue: AttemptId[];
  /** Some host has lately kept its ranks from getting on, and others may be waiting for those. */
  wasDisturbed: boolean;
}

export interface Inspection {
  readonly id: number;
  readonly reason: ReportReason;
  /** They are stopped when it is over. */
  readonly culprits: readonly AttemptId[];
  readonly detail: string;
  readonly untilMs: number;
  awaiting: number[];
  groups: readonly RankGroup[];
}

export interface Ending {
  /** `decided` leaves the status to the ranks' fates. */
  readonly reason: 'not-started' | 'timed-out' | 'cancelled' | 'decided';
  readonly status: number;
  readonly signal: string;
  /** Replaces the usual message for the reason. */
  readonly message?: string | undefined;
}

/** The job has met a bug in radixrun. */
export interface Breakdown {
  readonly bug: string;
  /** The hosts that have yet to say that they have killed its ranks. */
  awaiting: number[];
}

/** The counts and failures from which the job's result is made. */
export interface Tally {
  /** The first failure that was not made good, and why it was not. */
  cause: { readonly failure: Failure; readonly why: string } | null;
  /** The latest failure that a restart is to make good. */
  pending: Failure | null;
  readonly failures: Failure[];
  failureCount: number;
  /** The exception that was raised first in each attempt that the result may show. */
  firstExceptions: readonly { readonly attempt: number; readonly origin: NonNullable<Failure['origin']> }[];
  /** The entries in `Job.ranks`, without those for the nulls of a task list. */
  entered: number;
  succeeded: number;
  attempts: number;
  restarts: number;
  retries: number;
  hostsLost: number;
  preemptibleLost: number;
  /** The topics of the warnings that were given. */
  readonly warned: string[];
}

export function initialState(): ControllerState {
  return {
    nextJob: 1,
    jobs: [],
    ended: [],
    outcomes: {},
    pool: [],
    stopping: false,
    takeover: null,
    strayHosts: [],
  };
}
