// The protocol between a DVM's daemons and its clients, and the types of what the daemons say. to-dvm.ts has what
// the clients say. Each batch is one payload. A client can talk to any daemon, and can ask everything again
// of another.

import type { Stats } from '../../overlay/types.ts';
import type { PoolHost } from '../controller/state.ts';
import type { JobEvent, JobResult, LossCause, OutputChunk } from '../events.ts';
import type { HostReport } from '../host-report.ts';
import type { RankState } from '../inspection/states.ts';

export const DVM_PATH = '/dvm';

/**
 * Rises with any change to these messages or to `JobSpec`. The `version` of `welcome`, and the call `stop`,
 * never change, so that any client can end any DVM.
 */
export const DVM_PROTOCOL_VERSION = 2;

/** The `value` of an `answer`, by the type of its call. */
export interface Answers {
  status: DvmStatus;
  logs: { readonly daemon: number; readonly lines: readonly string[] | null }[];
  describe: HostReport;
  find: { readonly token: string; readonly size: number };
  wait: JobResult;
  kill: JobResult;
  signal: null;
  drain: null;
  sync: null;
  hold: null;
  stop: null;
}

export type FromDvm =
  | Welcome
  | { readonly type: 'pong' }
  | { readonly type: 'roster'; readonly roster: Roster }
  | { readonly type: 'answer'; readonly id: number; readonly value: unknown; readonly error: string | null }
  /** `past` ones may have been told before, by this daemon or another. */
  | { readonly type: 'events'; readonly events: readonly TimedEvent[]; readonly past: boolean }
  | JobNews;

/** What a daemon says about the job that a client owns or reads. */
export type JobNews =
  /** Each new connection gets all of the job's events so far, and then the others as they happen. */
  | { readonly type: 'job-events'; readonly events: readonly JobEvent[] }
  /** Tells a reader, before any output, how much is no longer kept. With `lost`, an unknown amount is gone too. */
  | { readonly type: 'backlog'; readonly droppedBytes: number; readonly lost: boolean }
  | { readonly type: 'output'; readonly chunks: readonly OutputChunk[]; readonly confirm: boolean }
  | { readonly type: 'stdin-room'; readonly more: boolean }
  | { readonly type: 'suspended' }
  /** The next piece of a preloaded file, or with `first` its start. */
  | { readonly type: 'file-wanted'; readonly index: number; readonly first: boolean }
  /** Another daemon has the job's output. With a null address none has it just now, and the client should ask again. */
  | { readonly type: 'moved'; readonly address: string | null }
  | { readonly type: 'ended'; readonly result: JobResult }
  | { readonly type: 'failed'; readonly message: string };

export interface Welcome {
  readonly type: 'welcome';
  readonly version: number;
  readonly daemon: number;
  /** After this much silence the DVM gives a daemon up, and so should a client. */
  readonly silenceMs: number;
  /** For this long the DVM waits out an outage of its network, and so should a client. */
  readonly outageMs: number;
  readonly roster: Roster;
}

/** The DVM's daemons and hosts. */
export interface Roster {
  /** The daemon that tells it has lost its majority, so the DVM may be going on elsewhere. */
  readonly isolated: boolean;
  /** The DVM has been told to stop, so its daemons' ends are no surprise. */
  readonly stopping: boolean;
  readonly epoch: number;
  readonly failed: readonly number[];
  /** The root first. */
  readonly members: readonly { readonly daemon: number; readonly address: string }[];
  readonly hosts: readonly RosterHost[];
}

export type RosterHost = Readonly<Omit<PoolHost, 'cpus'>>;

export type DvmEvent =
  | (JobEvent & { readonly job: number; readonly command?: string })
  | {
      readonly type: 'view';
      readonly epoch: number;
      readonly root: number;
      readonly failed: readonly number[];
    }
  | ({ readonly type: 'daemon-up'; readonly pid: number; readonly slots: number } & DaemonLife)
  | ({ readonly type: 'daemon-draining' } & DaemonLife)
  /** Of the daemon that tells the event: it has lost its majority, or is back in touch. */
  | { readonly type: 'isolated'; readonly daemon: number }
  | { readonly type: 'resumed'; readonly daemon: number }
  | {
      readonly type: 'daemon-down';
      readonly daemon: number;
      readonly host: string;
      readonly cause: LossCause | 'left';
      readonly epoch: number;
    };

interface DaemonLife {
  readonly daemon: number;
  readonly incarnation: number;
  readonly host: string;
}

export interface TimedEvent {
  /** Milliseconds since 1970, by the clock of the daemon that tells it. */
  readonly time: number;
  readonly event: DvmEvent;
}

export interface Vitals extends Stats {
  readonly residentBytes: number;
  readonly heapBytes: number;
  /** Null where the system does not tell. */
  readonly openFiles: number | null;
  readonly cpuSeconds: number;
  readonly uptimeSeconds: number;
}

export interface HostStatus {
  readonly daemon: number;
  readonly host: string;
  /** `unresponsive` did not answer in time, and has not been given up yet. */
  readonly health: 'up' | 'unresponsive' | 'draining' | 'down';
  readonly cause: LossCause | null;
  readonly parent: number | null;
  readonly address: string | null;
  readonly pid: number | null;
  readonly slots: number;
  readonly usedSlots: number;
  readonly gpus: number;
  readonly usedGpus: number;
  readonly vitals: Vitals | null;
}

export interface JobStatus {
  readonly job: number;
  readonly state: 'queued' | 'running' | 'suspended' | 'ending';
  readonly command: string;
  readonly size: number;
  readonly runningRanks: number;
  readonly hosts: readonly string[];
  readonly detached: boolean;
  readonly ageMs: number;
  /** It is looking for room: for ranks that have lost theirs, or in order to regrow. */
  readonly lacksHosts: boolean;
  /** Only if they were asked for. A task list has those of the tasks that run. */
  readonly rankStates?: readonly RankState[] | undefined;
}

export interface DvmStatus {
  /** Only for a job that is not on a DVM. Its launcher answers, and tells nothing of the tree or of the daemons. */
  readonly launcher?: { readonly host: string; readonly pid: number } | undefined;
  readonly epoch: number;
  readonly root: number;
  readonly radix: number;
  readonly strategy: string;
  readonly stopping: boolean;
  /** The daemon that answers has lost its majority and waits for the network, so the rest may be out of date. */
  readonly isolated: boolean;
  readonly hosts: readonly HostStatus[];
  readonly jobs: readonly JobStatus[];
  /** The latest, oldest first. */
  readonly ended: readonly (Pick<JobResult, 'job' | 'status' | 'outcome' | 'message'> & {
    readonly command: string;
  })[];
  readonly outcomes: Readonly<Partial<Record<JobResult['outcome'], number>>>;
}
