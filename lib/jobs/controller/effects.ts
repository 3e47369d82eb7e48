// What the controller gives out, and the step in which its functions collect that.

import type { DaemonId } from '../daemon-id.ts';
import type { JobEvent } from '../events.ts';
import type { News } from '../wire/dynamic.ts';
import type { Job } from './state.ts';

/** Every daemon sees every effect, and acts on those that concern it. */
export type Effect =
  /** Daemons have something to do, which they find by comparing the job with what they run. */
  | { readonly type: 'changed'; readonly job: Job }
  | { readonly type: 'event'; readonly job: Job; readonly event: JobEvent }
  /** The answer to `attach`. The job is null if it has ended or never was. */
  | { readonly type: 'attached'; readonly token: string; readonly client: DaemonId; readonly job: Job | null }
  /** The job has hosts that lack its preloaded files. */
  | { readonly type: 'files-wanted'; readonly job: Job }
  | { readonly type: 'signal'; readonly job: Job; readonly name: string; readonly rank: number | null }
  /** For MPI's dynamic processes. It comes from this job, and may concern any. */
  | { readonly type: 'news'; readonly job: Job; readonly news: News }
  /** The controller threw while it worked on the job, which has broken down. */
  | { readonly type: 'bug'; readonly job: Job; readonly error: unknown }
  | { readonly type: 'crash'; readonly daemon: number };

/** One input being applied to one job. */
export interface Step {
  readonly job: Job;
  readonly nowMs: number;
  readonly effects: Effect[];
}

/**
 * Applies a change to a job, and then advances the job as far as its new state allows. If either throws, that job
 * alone breaks down.
 */
export type Update = (job: Job, change: (step: Step) => void) => void;

export function emit({ job, effects }: Step, event: JobEvent): void {
  effects.push({ type: 'event', job, event });
}

export function warnOnce(step: Step, topic: string, message: string): void {
  const { warned } = step.job.tally;
  if (warned.includes(topic)) return;
  warned.push(topic);
  emit(step, { type: 'warning', message });
}

export function changed({ job, effects }: Step): void {
  effects.push({ type: 'changed', job });
}

/** Asks the client to send the job's preloaded files, if it has any. */
export function wantFiles({ job, effects }: Step): void {
  if (job.spec.preload.length > 0) effects.push({ type: 'files-wanted', job });
}
