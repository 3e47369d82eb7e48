// Deciding that a job or a rank hangs. Hosts watch their own ranks, and say nothing for as long as those get on.
//
// A report may be out of date when it arrives, and a rank may be silent only because it waits for a host that has died
// or was stopped. So before anything counts as hung, all hosts must answer anew. A dead one never does: its loss ends
// the round, and gives the ranks their whole time again.

import { formatDuration } from '../../duration.ts';
import type { AttemptId } from '../events.ts';
import { changed, emit, type Step } from './effects.ts';
import type { InputOf } from './inputs.ts';
import { beginInspection } from './inspection.ts';
import { isAtWork, ranksAtWork } from './job.ts';
import { hasSuspects } from './roll-call.ts';
import type { HangWatch, Job } from './state.ts';

/** Whether the ranks may be silent for a reason that radixrun knows of. */
export function isHeldUp(job: Job): boolean {
  const lacksRanks =
    job.spec.work.kind === 'ranks' && job.waiting.length + (job.dynamic?.waiting.length ?? 0) > 0;
  // A job waits only so long for its client, so this cannot hide a hang for good.
  const lacksInput = job.spec.stdin !== 'none' && job.client.state === 'away' && !job.spec.sharing?.detached;
  const isStopping = job.inspection !== null || job.ending !== null;
  return job.suspended || lacksRanks || lacksInput || hasSuspects(job) || isStopping;
}

export function progressReported(step: Step, report: InputOf<'progress'>): void {
  const { watch } = step.job;
  if (watch?.round !== report.round) return;
  const { host, isQuiet, overdue } = report;
  if (isQuiet && !watch.quiet.includes(host)) watch.quiet.push(host);
  watch.overdue.push(...overdue);
  watch.wasDisturbed ||= report.wasDisturbed;
  watch.awaiting &&= watch.awaiting.filter((index) => index !== host);
}

export function watchForHangs(step: Step, watch: HangWatch): void {
  const { job } = step;
  if (watch.hostsLost !== job.tally.hostsLost) return beginRound(step, watch, { forgives: true });
  if (watch.awaiting?.length || (watch.quiet.length === 0 && watch.overdue.length === 0 && !watch.awaiting))
    return;
  const up = job.hosts.flatMap(({ state }, index) => (state === 'up' ? index : []));
  const quiet = new Set(watch.quiet);
  const overdue = watch.overdue.filter((id) => isAtWork(job, id));
  const isSilent = up.every((index) => quiet.has(index));
  const suspects = isHeldUp(job) ? [] : isSilent ? ranksAtWork(job) : overdue;
  if (!watch.awaiting) {
    if (suspects.length > 0) beginRound(step, watch, { awaiting: up });
    // A host reports its overdue ranks once in a round.
    else if (watch.overdue.length > 0) beginRound(step, watch, {});
    return;
  }
  const isExcused = suspects.length > 0 && watch.wasDisturbed;
  beginRound(step, watch, { forgives: isExcused });
  if (suspects.length > 0 && !isExcused) declareHang(step, suspects, isSilent);
}

function beginRound(
  step: Step,
  watch: HangWatch,
  { awaiting = null, forgives = false }: { awaiting?: number[] | null; forgives?: boolean },
): void {
  const { job } = step;
  job.watch = {
    round: watch.round + 1,
    pardons: watch.pardons + Number(forgives),
    hostsLost: job.tally.hostsLost,
    awaiting,
    quiet: [],
    overdue: [],
    wasDisturbed: false,
  };
  changed(step);
}

function declareHang(step: Step, hung: readonly AttemptId[], isWholeJob: boolean): void {
  const time = formatDuration(step.job.spec.policy.hangTimeoutMs);
  const detail = isWholeJob ? `no output and no heartbeat for ${time}` : `no heartbeat for ${time}`;
  const culprits = hung.toSorted((a, b) => a.rank - b.rank);
  emit(step, { type: 'hang', ranks: culprits.map(({ rank }) => rank), detail });
  beginInspection(step, { reason: 'hang', culprits, detail });
}
