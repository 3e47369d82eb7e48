// When the root is replaced, the last entries of the log may have reached only daemons that were lost with it.
// Those daemons were ahead: they may have started attempts, of any job that could use them, that the survivors
// know nothing of.
//
// So nothing starts from the change of root until every daemon has either followed the new root or been
// reported lost. A job that could have used a lost one then waits until that daemon's ranks are surely dead.

import { isSameDaemon } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import { type Step, warnOnce } from './effects.ts';
import type { InputOf } from './inputs.ts';
import { pending } from './job.ts';
import type { ControllerState, Job, StrayHost } from './state.ts';

export function viewChanged(state: ControllerState, { epoch, hasNewRoot, deaths }: InputOf<'view'>): void {
  if (hasNewRoot) state.takeover = { epoch, isFollowed: false, unreported: state.takeover?.unreported ?? [] };
  state.takeover?.unreported.push(...deaths);
}

export function rootFollowed(state: ControllerState, epoch: number): void {
  if (state.takeover?.epoch === epoch) state.takeover.isFollowed = true;
}

/** Call it while the pool still has the daemon's host. */
export function daemonReported(state: ControllerState, loss: InputOf<'daemon-lost'>, nowMs: number): void {
  const { takeover } = state;
  if (!takeover?.unreported.some((dead) => isSameDaemon(dead, loss))) return;
  takeover.unreported = takeover.unreported.filter((dead) => !isSameDaemon(dead, loss));
  const host = state.pool.find((each) => isSameDaemon(each, loss));
  if (host?.slots === 0) return;
  state.strayHosts = [
    ...state.strayHosts.filter(({ untilMs }) => untilMs > nowMs),
    { name: host?.name ?? null, nextJob: state.nextJob, untilMs: nowMs + loss.deadAfterMs },
  ];
}

/** Returns true if the takeover has ended just now. */
export function endTakeoverIfKnown(state: ControllerState): boolean {
  if (!state.takeover?.isFollowed || state.takeover.unreported.length > 0) return false;
  state.takeover = null;
  return true;
}

/** Until when the job may have attempts that the controller does not know of. Infinity during a takeover. */
export function unknownUntilMs(state: ControllerState, job: Job): number {
  if (state.takeover) return Infinity;
  return state.strayHosts.reduce((ms, host) => (couldUse(job, host) ? Math.max(ms, host.untilMs) : ms), 0);
}

/** Only the wait for a silent host is long enough to look like a hang. */
export function explainWait(step: Step, untilMs: number): void {
  const waitMs = untilMs - step.nowMs;
  if (waitMs === Infinity || waitMs <= JOB_LIMITS.supervisorMs || step.job.ending || pending(step.job) === 0)
    return;
  const why = "a host went silent together with the DVM's root, and may still be running part of this job";
  warnOnce(step, `strays until ${untilMs}`, `nothing more starts for ${Math.ceil(waitMs / 1000)} s: ${why}`);
}

/**
 * A job that was first submitted to the old root can get its number only after the loss. It still names the host,
 * which a job that is planned after the loss does not.
 */
function couldUse({ id, spec: { sharing } }: Job, { name, nextJob }: StrayHost): boolean {
  if (!sharing || name === null) return true;
  return sharing.hosts.includes(name) || (sharing.takesNewHosts && id < nextJob);
}
