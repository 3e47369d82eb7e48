// What a DVM's daemons and its clients say to each other. Each WebSocket message is one payload.
// A client can talk to any daemon, and can ask everything again of another.

import type { PoolHost } from '../../lib/jobs/controller/sharing/pool.ts';
import type { JobEvent, JobResult, LossCause, OutputChunk } from '../../lib/jobs/events.ts';
import type { HostReport, JobHost, JobSpec } from '../../lib/jobs/spec.ts';
import type { Stats } from '../../lib/overlay/types.ts';
import * as v from 'valibot';
import { type Infer, type Schema, tagged } from '../../lib/validation.ts';
import { binary, flag, text, whole } from '../../lib/overlay/wire/fields.ts';

export const DVM_PATH = '/dvm';

/**
 * Rises with any change to these messages or to `JobSpec`. The `version` of `welcome`, and the call `stop`,
 * never change, so that any client can end any DVM.
 */
export const DVM_PROTOCOL_VERSION = 1;

/** The job layer checks these itself. */
const spec = v.object({}) as Schema as Schema<JobSpec>;
const jobHost = v.object({ name: text, daemon: whole, slots: whole }) as Schema<JobHost>;
const signalName = v.pipe(text, v.regex(/^SIG[A-Z\d]+$/));

const request = tagged({
  status: {},
  logs: { daemons: v.nullable(v.array(whole)) },
  describe: { daemon: whole },
  find: { job: whole },
  wait: { job: whole },
  kill: { job: whole, signal: signalName },
  signal: { job: whole, signal: signalName },
  drain: { daemons: v.array(whole), preempts: flag },
  /** Answers once all living daemons know what this one does. */
  sync: {},
  /** While it is held, the end of this connection stops the DVM. */
  hold: { held: flag },
  stop: {},
});

const command = tagged({
  stdin: { bytes: v.nullable(binary) },
  signal: { name: signalName, rank: v.nullable(whole) },
  suspend: {},
  resume: {},
  cancel: { status: whole, signal: signalName },
  discard: {},
  offer: { hosts: v.array(jobHost) },
  crash: { daemon: whole },
});

/** The input that ranks may not have taken yet. */
const input = v.object({ offset: whole, pieces: v.array(binary), ended: flag });

export const toDvm = tagged({
  ping: {},
  call: { id: whole, request },
  /** Submits a job, or takes up again one that this client has submitted. One job for each connection. */
  own: { token: text, spec: v.nullable(spec), input },
  /** Follows a job without a say in it. */
  read: { token: text },
  command: { command },
  /** The client has written out the `output` that was marked `confirm`. */
  confirm: {},
  /** Answers `file-wanted`. Without bytes or an error, the file has ended. */
  piece: { bytes: v.nullable(binary), error: v.nullable(text) },
  watch: {},
});

export type ToDvm = Infer<typeof toDvm>;
export type Request = Infer<typeof request>;
export type OwnerCommand = Infer<typeof command>;
export type KeptInput = Infer<typeof input>;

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

export type JobNews =
  /** All of the job's events so far come first, and so do again on each new connection. */
  | { readonly type: 'job-events'; readonly events: readonly JobEvent[] }
  /** Comes before a reader's output. `lost` says that an unknown amount is gone besides. */
  | { readonly type: 'backlog'; readonly droppedBytes: number; readonly lost: boolean }
  | { readonly type: 'output'; readonly chunks: readonly OutputChunk[]; readonly confirm: boolean }
  | { readonly type: 'stdin-room'; readonly more: boolean }
  | { readonly type: 'suspended' }
  /** The next piece of a preloaded file, or with `first` its start. */
  | { readonly type: 'file-wanted'; readonly index: number; readonly first: boolean }
  /** The job's output is at another daemon, or with null, nowhere just now. */
  | { readonly type: 'moved'; readonly address: string | null }
  | { readonly type: 'ended'; readonly result: JobResult }
  | { readonly type: 'failed'; readonly message: string };

export interface Welcome {
  readonly type: 'welcome';
  readonly version: number;
  readonly daemon: number;
  /** After this much silence the DVM gives a daemon up, and so should a client. */
  readonly silenceMs: number;
  readonly roster: Roster;
}

export interface Roster {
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
}

export interface DvmStatus {
  readonly epoch: number;
  readonly root: number;
  readonly radix: number;
  readonly strategy: string;
  readonly stopping: boolean;
  readonly hosts: readonly HostStatus[];
  readonly jobs: readonly JobStatus[];
  /** The latest, oldest first. */
  readonly ended: readonly (Pick<JobResult, 'job' | 'status' | 'outcome' | 'message'> & {
    readonly command: string;
  })[];
  readonly outcomes: Readonly<Partial<Record<JobResult['outcome'], number>>>;
}
