import type { Report } from '../../check/violation.ts';
import { hangTimeoutMsOf } from '../programs/spec.ts';
import { type IndexedJobHistory, type JobRecord, nameOfRun } from './indexed-history.ts';

/** A hang that nothing disturbs is over this long after the last sign of work, in hang timeouts. */
const FOUND_WITHIN = 1.5;

/** J7: only a job that is stuck is taken for hung, its ranks are reported before they are stopped, and that is soon. */
export function checkHangs(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    const { title, runs, clients } = job;
    const events = clients[0]!.events;
    for (const { event, atMs } of events) {
      if (event.type !== 'hang') continue;
      if (history.terms.timed && !runs.some(({ stuckMs = Infinity }) => stuckMs < atMs))
        report('J7', 'false-hang', `${title} was taken for hung, though none of its ranks was stuck`);
    }
    if (isUndisturbed(history, job)) checkFound(history, job, report);
  }
}

function isUndisturbed(
  { terms, harms, preemptionsMs }: IndexedJobHistory,
  { deeds, clients }: JobRecord,
): boolean {
  const isKilled = clients.some(({ role }) => role === 'kill');
  return (
    terms.timed &&
    harms.every(({ kind }) => kind === 'drift') &&
    preemptionsMs.length + deeds.length === 0 &&
    !isKilled
  );
}

function checkFound(
  { terms }: IndexedJobHistory,
  { title, sketch, runs, clients }: JobRecord,
  report: Report,
): void {
  const stuck = runs.find(({ stuckMs }) => stuckMs !== undefined);
  // Another rank's success may end the job first.
  if (!stuck || sketch.success !== 'all') return;
  const goneMs = stuck.goneMs ?? Infinity;
  const workedMs = runs.flatMap(({ signsMs, goneMs: endMs = Infinity }) => (endMs < goneMs ? signsMs : []));
  const silentFromMs = sketch.beats ? stuck.stuckMs! : Math.max(stuck.stuckMs!, ...workedMs);
  if (goneMs > silentFromMs + FOUND_WITHIN * hangTimeoutMsOf(sketch, terms.timeoutMs))
    report('J7', 'hang-missed', `${nameOfRun(stuck)} of ${title} was left stuck for too long`);
  const isReported = clients[0]!.events.some(
    ({ event }) =>
      event.type === 'state-report' &&
      event.unanswered.length === 0 &&
      event.groups.some(({ ranks, state }) => state === 'running' && ranks.includes(stuck.rank)),
  );
  if (!isReported && !sketch.detached)
    report(
      'J7',
      'hang-unreported',
      `${nameOfRun(stuck)} of ${title} was stopped without a report from every host`,
    );
}
