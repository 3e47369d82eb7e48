// What a job tells its client. Everything here is a plain payload.

import type { DeathCause } from '../overlay/types.ts';
import type { RankGroup } from './inspection/states.ts';

/** The statuses that radixrun gives of its own. */
export const STATUS = {
  lost: 123,
  timeout: 124,
  notStarted: 125,
  notExecutable: 126,
  notFound: 127,
  signalBase: 128,
} as const;

export type LossCause = DeathCause | 'preempted';

export type ExitKind =
  /** It ended by itself, or by a signal from outside. */
  | 'exited'
  /** radixrun stopped it, which is no cause of failure. */
  | 'stopped'
  /** It never ran: the status is 125, 126 or 127. */
  | 'unstartable'
  | 'time-limit'
  | 'memory-limit'
  /** It was stopped under `--hang-timeout`. */
  | 'hung'
  /** It asked for the end of the job, as `MPI_Abort` does. */
  | 'aborted'
  /** It or its output went with its host or daemon. */
  | 'lost';

/** How an attempt ended. */
export interface Exit {
  readonly kind: ExitKind;
  /** As a shell would give it: 128 + n for a signal. */
  readonly status: number;
  readonly signal?: string;
  /** The cause in words, where the status does not tell it. */
  readonly detail?: string;
  /** The last lines of standard error, for a failure. */
  readonly stderr?: string;
  /** What a rank that did not succeed has left in `TORCHELASTIC_ERROR_FILE`. */
  readonly exception?: RaisedException;
  /** When a task started, in milliseconds since 1970 by its host's clock. A task that went with its host has none. */
  readonly startTime?: number;
  /** How long that task ran. */
  readonly durationMs?: number;
}

export interface RaisedException {
  readonly traceback: string;
  /** In milliseconds since 1970, by its host's clock. */
  readonly time: number;
}

/** The attempt has done its work. */
export function isClean(exit: Pick<Exit, 'kind' | 'status'> | null): boolean {
  return exit?.kind === 'exited' && exit.status === 0;
}

export interface AttemptId {
  readonly rank: number;
  /** From 1. */
  readonly attempt: number;
}

export interface Failure {
  readonly exit: Exit;
  readonly host: string;
  /** One rank, or all that went with a host. */
  readonly ranks: readonly number[];
  readonly attempt: number;
  /** Since the job was submitted. */
  readonly atMs: number;
  /** Another rank, which raised an exception before this one did, but exited later. */
  readonly origin?: { readonly rank: number; readonly host: string; readonly exception: RaisedException };
}

/** A task that failed, and has not succeeded since. */
export interface FailedTask {
  /** Its line's number. */
  readonly task: number;
  /** That line, which in a sweep holds the values. `radixctl` has at most the start of the task's command. */
  readonly text: string;
  readonly host: string;
  readonly exit: Exit;
}

export interface JobResult {
  readonly job: number;
  /** The launcher's exit status. */
  readonly status: number;
  readonly outcome: 'succeeded' | 'failed' | 'not-started' | 'timed-out' | 'cancelled' | 'detached';
  /** One line for people, without the command's name in front. Empty for a success. */
  readonly message: string;
  /** The first failure that was not made good. */
  readonly cause: Failure | null;
  /** The first failures, made good or not, in order. */
  readonly failures: readonly Failure[];
  readonly failureCount: number;
  /** In a task list, the first failed tasks by their lines. */
  readonly failedTasks?: readonly FailedTask[];
  /** How many there are in all. */
  readonly failedTaskCount?: number;
  /** The number of ranks at the end, which is less than at the start if the job shrank. */
  readonly size: number;
  readonly succeeded: number;
  /** The highest attempt of any rank. */
  readonly attempts: number;
  readonly restartsUsed: number;
  readonly retriesUsed: number;
  readonly hostsLost: number;
}

/** The job needs room for more ranks. Each request replaces the last, and 0 slots withdraws it. */
export interface HostsWanted {
  readonly slots: number;
  /** For each of them. */
  readonly memoryBytes: number;
  /** What the job takes up on its living hosts already. */
  readonly used: readonly { readonly host: string; readonly slots: number; readonly memoryBytes: number }[];
  /** @internal The ranks that have no room. A task list names none. */
  readonly ranks?: readonly number[] | undefined;
  /** @internal The hosts that were offered, and that the job's constraints rule out. */
  readonly refused?: readonly string[] | undefined;
  /** @internal The job runs meanwhile, at a smaller size, so the search may take days. */
  readonly regrows?: boolean | undefined;
}

/** What holds a recovery up: a host's answer, the lease of lost ranks, the grace time of others, or the back-off. */
export type WaitReason = 'answer' | 'lease' | 'grace' | 'backoff';

export type ReportReason = 'hang' | 'timeout' | 'rank-timeout';

export interface MappedRank {
  readonly rank: number;
  readonly host: string;
  /** An index into `programs`. */
  readonly program: number;
  /** The CPUs that the rank is bound to, if it is. */
  readonly cpus?: readonly number[];
}

export type JobEvent =
  /** On a DVM, the job waits for slots, behind this many others. */
  | { readonly type: 'job-queued'; readonly job: number; readonly ahead: number }
  /** Where the ranks are about to start. */
  | { readonly type: 'map'; readonly ranks: readonly MappedRank[] }
  | { readonly type: 'job-start'; readonly job: number; readonly size: number }
  | ({ readonly type: 'rank-start'; readonly host: string; readonly pid: number } & AttemptId)
  /** For a success it follows all of the attempt's output; for a failure it may come first. */
  | ({ readonly type: 'rank-exit'; readonly host: string } & AttemptId & Exit)
  | {
      readonly type: 'host-lost';
      readonly host: string;
      readonly daemon: number;
      readonly cause: LossCause;
      /** The ranks that went with it. */
      readonly ranks: readonly number[];
      /** The daemon that took its seat in the tree, if any. */
      readonly heir: number | null;
    }
  /** These ranks start again now. `size` is the job's, which `restart-all` may have shrunk. */
  | {
      readonly type: 'restart';
      readonly ranks: readonly number[];
      readonly attempt: number;
      readonly size: number;
      readonly hosts: readonly string[];
    }
  /** All ranks are being stopped, to start again at this larger size. The new ones go to `hosts`. */
  | {
      readonly type: 'regrow';
      readonly from: number;
      readonly size: number;
      readonly hosts: readonly string[];
    }
  | { readonly type: 'waiting'; readonly reason: WaitReason; readonly message: string }
  /** These ranks hang. They are stopped after the `state-report` that follows. */
  | { readonly type: 'hang'; readonly ranks: readonly number[]; readonly detail: string }
  /** Where the ranks are, before any is stopped. The smallest group comes first. */
  | {
      readonly type: 'state-report';
      readonly reason: ReportReason;
      readonly groups: readonly RankGroup[];
      /** The hosts that did not say in time. */
      readonly unanswered: readonly string[];
    }
  | ({ readonly type: 'hosts-wanted' } & HostsWanted)
  | { readonly type: 'warning'; readonly message: string }
  | ({ readonly type: 'job-end' } & JobResult);

export type StreamName = 'stdout' | 'stderr';

/** Whole lines, unless `Hold` let an unfinished one go: then the last byte is not a newline. */
export interface OutputChunk extends AttemptId {
  readonly stream: StreamName;
  readonly host: string;
  readonly pid: number;
  /**
   * Of its first byte in the stream. A client that attaches anew may get a chunk again, and can tell by this.
   */
  readonly offset: number;
  readonly bytes: Uint8Array;
  /** Ends a stream that carried anything, unless its host is lost first. The bytes may be empty. */
  readonly last: boolean;
}
