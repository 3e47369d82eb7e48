import type { DeathCause } from '../../overlay/types.ts';
import type { Cancellation } from '../client/handle.ts';
import type { DaemonId } from '../daemon-id.ts';
import type { AttemptId, Exit, JobEvent } from '../events.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';
import type { PoolInput } from './sharing/pool.ts';
import type { Endpoint, Job } from './state.ts';

export type ResolvedHost = JobHost & DaemonId;

/** What a client asks of its job. */
export type Command =
  | ({ readonly type: 'cancel' } & Cancellation)
  | { readonly type: 'signal'; readonly name: string; readonly rank: number | null }
  | { readonly type: 'suspend'; readonly suspended: boolean }
  | { readonly type: 'crash'; readonly daemon: number };

/** What a daemon reports about its part of a job. */
export type Report =
  | ({ readonly type: 'started'; readonly pid: number } & AttemptId)
  | ({ readonly type: 'exited'; readonly exit: Exit; readonly drained: boolean } & AttemptId)
  | ({ readonly type: 'drained' } & AttemptId)
  /** About a host's reserve of tasks. */
  | { readonly type: 'reserve-wanted'; readonly host: number; readonly upTo: number }
  | { readonly type: 'taken-up'; readonly task: number }
  | { readonly type: 'given-back'; readonly tasks: readonly number[] }
  | {
      readonly type: 'prepared';
      readonly host: number;
      readonly round: number;
      readonly endpoint: Endpoint | null;
    }
  | { readonly type: 'present'; readonly host: number; readonly rollCall: number }
  /** For the job's hosts, and opaque to the controller. `world` is `World.attempt`. */
  | { readonly type: 'bulletin'; readonly world: number; readonly body: unknown }
  /** Told once for each `topic`, however many hosts have it to say. */
  | { readonly type: 'warning'; readonly topic: string; readonly message: string };

export type JobInput = Command | Report | { readonly type: 'offer'; readonly hosts: readonly ResolvedHost[] };

export type Input =
  /** Submits a job, or without a spec only attaches to the job that has this token. */
  | {
      readonly type: 'attach';
      readonly token: string;
      readonly client: DaemonId;
      readonly submit: { readonly spec: JobSpec; readonly hosts: readonly ResolvedHost[] } | null;
    }
  | (JobInput & { readonly job: number })
  | ({ readonly type: 'preempted' } & DaemonId)
  | ({
      readonly type: 'daemon-lost';
      readonly cause: DeathCause;
      readonly heir: number | null;
      /** By when its ranks are surely dead. */
      readonly deadAfterMs: number;
      /** A root has died, so it may have acted on last entries of the log that the survivors never saw. */
      readonly mayBeAhead: boolean;
    } & DaemonId)
  | PoolInput
  /** Cancels all of a DVM's jobs with this signal, and refuses those that follow. */
  | { readonly type: 'stop'; readonly signal: 'SIGTERM' | 'SIGKILL' }
  | { readonly type: 'tick' };

/** Every daemon sees every effect, and acts on those that concern it. */
export type Effect =
  /** Daemons have something to do, which they find by comparing the job with what they run. */
  | { readonly type: 'changed'; readonly job: Job }
  | { readonly type: 'event'; readonly job: Job; readonly event: JobEvent }
  /** The answer to `attach`. The job is null if it has ended or never was. */
  | { readonly type: 'attached'; readonly token: string; readonly client: DaemonId; readonly job: Job | null }
  /** The job has hosts that lack its preloaded files. */
  | { readonly type: 'files-wanted'; readonly job: Job }
  | { readonly type: 'bulletin'; readonly job: Job; readonly world: number; readonly body: unknown }
  | { readonly type: 'signal'; readonly job: Job; readonly name: string; readonly rank: number | null }
  | { readonly type: 'crash'; readonly daemon: number };

/** One input being applied to one job. */
export interface Step {
  readonly job: Job;
  readonly nowMs: number;
  readonly effects: Effect[];
}

/** Changes a job, and lets it go on as far as it then can. */
export type Update = (job: Job, change: (step: Step) => void) => void;

export function emit({ job, effects }: Step, event: JobEvent): void {
  effects.push({ type: 'event', job, event });
}

export function changed({ job, effects }: Step): void {
  effects.push({ type: 'changed', job });
}
