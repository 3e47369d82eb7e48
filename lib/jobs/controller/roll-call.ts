// A roll call asks hosts to answer through the log. An answer shows that the host was alive when the call began,
// which the overlay's view cannot: a host that has gone silent stays in the view for a while.

import { changed, type Step } from './effects.ts';
import { hostAt } from './job.ts';
import type { Job } from './state.ts';

/**
 * Whether all these hosts have been alive at or after `sinceMs`. If that is not known, they are called. What was
 * lost starts again only on such hosts, so it cannot be lost a second time to the same event.
 */
export function confirmAlive(step: Step, hosts: readonly number[], sinceMs: number): boolean {
  const { job, nowMs } = step;
  const awaiting = hosts.filter((index) => hostAt(job, index).aliveMs < sinceMs);
  if (awaiting.length === 0) return true;
  const called = new Set(job.rollCall && job.rollCall.atMs >= sinceMs ? job.rollCall.awaiting : []);
  if (awaiting.every((index) => called.has(index))) return false;
  job.rollCall = { id: ++job.rollCalls, atMs: nowMs, awaiting, suspects: [] };
  changed(step);
  return false;
}

/** Whether a roll call has yet to decide who is to blame for a failure. */
export function hasSuspects({ rollCall }: Job): boolean {
  return rollCall !== null && rollCall.suspects.length > 0;
}
