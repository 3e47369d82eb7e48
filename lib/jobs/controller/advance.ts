import { STATUS } from '../events.ts';
import { explainDelay } from './delays.ts';
import { clearForRestart, serveSpawns } from './dynamic/spawning.ts';
import type { Step } from './effects.ts';
import { end, finishIfOver } from './ending.ts';
import { watchForHangs } from './hangs.ts';
import { advanceInspection, timeRanOut } from './inspection.ts';
import { pending, rankOf } from './job.ts';
import { seekRegrowth } from './regrowth.ts';
import { searchForHosts } from './search.ts';
import { returnIdleSlots } from './sharing/supply.ts';
import { startWaiting } from './start.ts';
import type { ControllerState, Job } from './state.ts';
import { explainWait, unknownUntilMs } from './takeover.ts';

/**
 * Follows every change to a job: enforces its deadlines, starts what can start, and ends it if it is over.
 */
export function advance(state: ControllerState, step: Step): void {
  const { job, nowMs } = step;
  const { timeoutMs } = job.spec.policy;
  const limitMs = timeoutMs > 0 ? job.submittedMs + timeoutMs : Infinity;
  if (job.inspection || job.overruns.length > 0) advanceInspection(step);
  if (nowMs >= limitMs && !job.ending && hasWorkLeft(job)) timeRanOut(step);
  if (job.watch) watchForHangs(step, job.watch);
  const clientMs = job.client.state === 'away' && !job.spec.sharing?.detached ? job.client.untilMs : Infinity;
  if (nowMs >= clientMs) end(step, { reason: 'cancelled', status: STATUS.lost, signal: 'SIGKILL' });

  const mayStart = !job.ending && !job.queue && clearForRestart(step);
  if (mayStart) searchForHosts(step);
  const unknownMs = job.queue ? 0 : unknownUntilMs(state, job);
  if (nowMs < unknownMs) explainWait(step, unknownMs);
  else if (mayStart && !job.ending && nowMs < limitMs) startWaiting(step);
  const regrowMs = job.dropped.length > 0 && !job.ending ? seekRegrowth(state, step) : Infinity;
  // This comes second, since its request for hosts takes the place of one for regrowth.
  if (job.dynamic && !job.ending && job.waiting.length === 0 && nowMs >= unknownMs)
    serveSpawns(state, step, job.dynamic);
  const straysMs = Math.max(unknownMs, job.straysUntilMs);
  if (!job.queue && finishIfOver(state, step, nowMs < straysMs)) return;
  returnIdleSlots(job);

  const times = [limitMs, clientMs, job.notBeforeMs, job.search?.untilMs ?? Infinity, unknownMs, straysMs];
  times.push(regrowMs, job.inspection?.untilMs ?? Infinity, explainDelay(step));
  times.push(job.dynamic?.waiting[0]?.untilMs ?? Infinity);
  if (job.spec.work.kind === 'tasks')
    for (const task of job.waiting) times.push(rankOf(job, task).notBeforeMs);
  const wakeMs = times.reduce((a, b) => (b > nowMs && b < a ? b : a), Infinity);
  job.wakeMs = wakeMs === Infinity ? null : wakeMs;
}

/**
 * A job whose ranks have all exited has met its time limit, even if a slow reader still holds up their
 * output.
 */
function hasWorkLeft(job: Job): boolean {
  return (
    job.queue !== null ||
    pending(job) > 0 ||
    job.hosts.some(({ active }) => active.some((rank) => job.ranks[rank]?.process === 'running'))
  );
}
