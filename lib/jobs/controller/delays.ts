// Tells the client what a recovery is waiting for, so that a pause is never without a word.

import { formatDuration } from '../../duration.ts';
import type { WaitReason } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { counted, listed } from '../text.ts';
import { emit, type Step } from './effects.ts';
import { hostAt, rankOf } from './job.ts';
import { hasSuspects } from './roll-call.ts';
import type { Job } from './state.ts';

interface Obstacle {
  readonly reason: WaitReason;
  /** When it ends, if that is known. */
  readonly untilMs?: number;
  readonly message: string;
}

/** Returns when to look again, or Infinity. A wait is told once, as soon as it is known to be long. */
export function explainDelay(step: Step): number {
  const { job, nowMs } = step;
  const obstacle = obstacleOf(job, nowMs);
  if (obstacle?.reason !== job.delay?.reason)
    job.delay = obstacle ? { reason: obstacle.reason, sinceMs: nowMs, isTold: false } : null;
  if (!obstacle || !job.delay || job.delay.isTold) return Infinity;
  const { reason, message, untilMs = nowMs } = obstacle;
  const longMs = job.delay.sinceMs + JOB_LIMITS.unexplainedMs;
  if (untilMs < longMs) return longMs;
  job.delay.isTold = true;
  emit(step, { type: 'waiting', reason, message });
  return Infinity;
}

/** The search for hosts is left out, because the client leads it. */
function obstacleOf(job: Job, nowMs: number): Obstacle | undefined {
  const isRestarting = job.waiting.length > 0 && job.tally.attempts > 0 && !job.suspended;
  if (job.spec.work.kind === 'tasks' || !(isRestarting || hasSuspects(job))) return undefined;
  const until = (untilMs: number): string => formatDuration(Math.ceil((untilMs - nowMs) / 1000) * 1000);
  const called = job.rollCall?.awaiting ?? (job.rendezvous.state === 'wanted' ? job.rendezvous.awaiting : []);
  if (called.length > 0) {
    const hosts = listed(
      called.map((index) => hostAt(job, index).name),
      'host',
    );
    return { reason: 'answer', message: `waiting for ${hosts} to answer, or to be given up` };
  }
  if (nowMs < job.straysUntilMs) {
    const message = `waiting ${until(job.straysUntilMs)} for the lease of the lost ranks to run out`;
    return { reason: 'lease', untilMs: job.straysUntilMs, message };
  }
  const stopping = job.hosts.flatMap(({ active }) =>
    active.filter((rank) => rankOf(job, rank).fate === 'waiting'),
  );
  if (stopping.length > 0) {
    const grace = formatDuration(job.spec.policy.graceMs);
    const message = `waiting for ${counted(stopping.length, 'rank')} to stop, which may take the grace time of ${grace}`;
    return { reason: 'grace', message };
  }
  if (nowMs >= job.notBeforeMs) return undefined;
  const message = `waiting ${until(job.notBeforeMs)} before the next attempt (--backoff)`;
  return { reason: 'backoff', untilMs: job.notBeforeMs, message };
}
