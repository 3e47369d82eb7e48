// The events that a launch emits, and its result.
import type { JobEvent, JobResult, MappedRank, OutputChunk } from '../../lib/jobs/events.ts';

export type LaunchResult = JobResult & {
  /** Of a detached job that has daemons of its own. */
  readonly contactFile?: string | undefined;
};

export type { MappedRank };

type HostLost = Extract<JobEvent, { type: 'host-lost' }>;

export type LaunchEvent =
  | Exclude<JobEvent, HostLost | { type: 'hosts-wanted' | 'job-end' }>
  | ({ readonly type: 'job-end' } & LaunchResult)
  | { readonly type: 'hosts-wanted'; readonly slots: number; readonly memoryBytes: number }
  | (HostLost & { readonly heirHost: string | null })
  /** Only with `reportHosts`: the hosts that the job may use. One without `slots` has one for each core. */
  | {
      readonly type: 'hosts';
      readonly hosts: readonly {
        readonly name: string;
        readonly slots?: number | undefined;
        readonly maxSlots?: number | undefined;
      }[];
    }
  | { readonly type: 'daemon-start'; readonly daemon: number; readonly host: string }
  | { readonly type: 'daemon-up'; readonly daemon: number; readonly host: string; readonly pid: number }
  /** A daemon did not start. `message` includes what the launch agent and the host printed. */
  | { readonly type: 'host-failed'; readonly daemon: number; readonly host: string; readonly message: string }
  /** A host without Node has this much of the launcher's. It comes about once a second, and last with all of it. */
  | {
      readonly type: 'send-node';
      readonly daemon: number;
      readonly host: string;
      readonly bytes: number;
      readonly totalBytes: number;
    }
  /** Links to this host have begun to go through its ssh connection; that has broken; or it works again. */
  | {
      readonly type: 'tunnel';
      readonly daemon: number;
      readonly host: string;
      readonly state: 'open' | 'broken' | 'mended';
    }
  | { readonly type: 'view'; readonly epoch: number; readonly failed: readonly number[] }
  /** All other machines have fallen silent at once. The launcher waits this long for its network before it gives them up. */
  | { readonly type: 'isolated'; readonly outageMs: number }
  /** The wait is over. */
  | { readonly type: 'resumed' }
  /** The size of a task list, and how many of its tasks the journal has as done. */
  | { readonly type: 'tasks'; readonly total: number; readonly done: number }
  /** A line of a daemon's log, or of the error that ended it. */
  | { readonly type: 'log'; readonly daemon: number; readonly host: string; readonly line: string };

export type Emit = (event: LaunchEvent) => void;

/** Each event goes to the listeners of its type, and to those of `event`. */
export type LaunchEvents = { [Event in LaunchEvent as Event['type']]: [event: Event] } & {
  event: [event: LaunchEvent];
  /** The ranks' output, without tags. */
  output: [chunk: OutputChunk];
};
