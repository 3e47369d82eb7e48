// A job that has met a bug in radixrun. Its state can no longer be trusted, so none of the usual rules run on it
// again: its hosts kill whatever they have of it and say so, and then it fails.

import { OverlayError } from '../../errors.ts';
import { isSameDaemon } from '../daemon-id.ts';
import { STATUS } from '../events.ts';
import { changed, type Step } from './effects.ts';
import { finish } from './ending.ts';
import type { InputOf } from './inputs.ts';
import type { Breakdown, ControllerState } from './state.ts';

/** It goes into the state, so it leaves out the text of Node's own errors, which differs between versions. */
export function describeBug(error: unknown): string {
  if (error instanceof OverlayError) return error.message;
  return `an unexpected ${error instanceof Error ? error.name : 'exception'}`;
}

export function breakDown(step: Step, bug: string): void {
  const { job } = step;
  if (job.breakdown) return;
  const awaiting = [...job.hosts.keys()].filter((index) => job.hosts[index]?.state !== 'down');
  job.breakdown = { bug, awaiting };
  job.ending = { reason: 'decided', status: STATUS.lost, signal: 'SIGTERM' };
  job.queue = null;
  job.waiting = [];
  job.search = null;
  job.rollCall = null;
  job.suspended = false;
  changed(step);
}

/** Nothing of the job runs on this host any more, so its slots there are free. */
export function hostCleared(breakdown: Breakdown, host: number): void {
  breakdown.awaiting = breakdown.awaiting.filter((index) => index !== host);
}

export function hostLostInBreakdown(step: Step, breakdown: Breakdown, loss: InputOf<'daemon-lost'>): void {
  const { job, nowMs } = step;
  for (const [index, host] of job.hosts.entries()) {
    if (!isSameDaemon(host, loss)) continue;
    host.state = 'down';
    job.straysUntilMs = Math.max(job.straysUntilMs, nowMs + loss.deadAfterMs);
    hostCleared(breakdown, index);
  }
}

/** Takes the place of `advance`. As for any job, a SIGKILL waits for nobody. */
export function finishIfCleared(state: ControllerState, step: Step, { bug, awaiting }: Breakdown): void {
  const { job, nowMs } = step;
  job.wakeMs = job.straysUntilMs > nowMs ? job.straysUntilMs : null;
  if ((awaiting.length > 0 || job.wakeMs !== null) && job.ending?.signal !== 'SIGKILL') return;
  const message = `the job was ended by a bug in radixrun, not in your program: ${bug}`;
  finish(state, step, { status: STATUS.lost, outcome: 'failed', message });
}
