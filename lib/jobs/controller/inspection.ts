// Before ranks are stopped for a hang or a time limit, the hosts say where they are.

import { type AttemptId, type Exit, type Failure, STATUS } from '../events.ts';
import { mergeAlike } from '../inspection/grouping.ts';
import { inspectionMs } from '../inspection/limits.ts';
import { changed, emit, type Step } from './effects.ts';
import { end } from './ending.ts';
import { failureOf } from './exits.ts';
import type { InputOf } from './inputs.ts';
import { hostAt, hostOf, isAtWork, rankOf, ranksAtWork } from './job.ts';
import { programFailed, ranksLost } from './recovery.ts';
import type { Inspection } from './state.ts';

const TIMED_OUT = { reason: 'timed-out', status: STATUS.timeout, signal: 'SIGTERM' } as const;

export function beginInspection(step: Step, why: Pick<Inspection, 'reason' | 'culprits' | 'detail'>): void {
  const { job, nowMs } = step;
  // Ranks wait for each other, so all of them matter. A task has nothing to do with the others.
  const subjects = job.spec.work.kind === 'tasks' ? why.culprits : ranksAtWork(job);
  job.inspection = {
    ...why,
    id: ++job.inspections,
    untilMs: nowMs + inspectionMs(job.spec.policy),
    awaiting: [...new Set(subjects.map(({ rank }) => rankOf(job, rank).host))],
    groups: [],
  };
  changed(step);
}

export function hostInspected(
  { job: { inspection } }: Step,
  { id, host, groups }: InputOf<'inspected'>,
): void {
  if (inspection?.id !== id || !inspection.awaiting.includes(host)) return;
  inspection.awaiting = inspection.awaiting.filter((index) => index !== host);
  inspection.groups = mergeAlike([...inspection.groups, ...groups]);
}

/** The job has passed its own time limit. */
export function timeRanOut(step: Step): void {
  const { job } = step;
  const culprits = job.spec.policy.report === 'none' ? [] : ranksAtWork(job);
  if (culprits.length === 0) end(step, TIMED_OUT);
  else if (!job.inspection) beginInspection(step, { reason: 'timeout', culprits, detail: '' });
}

/** Concludes the inspection once it can, and begins the one for attempts that have passed their time limit. */
export function advanceInspection(step: Step): void {
  const { job, nowMs } = step;
  const { inspection } = job;
  if (inspection) {
    const unanswered = inspection.awaiting.map((index) => hostAt(job, index));
    const isComplete = unanswered.every(({ state }) => state === 'down');
    if (!isComplete && nowMs < inspection.untilMs && !job.ending) return;
    job.inspection = null;
    const { reason, groups } = inspection;
    emit(step, { type: 'state-report', reason, groups, unanswered: unanswered.map(({ name }) => name) });
    changed(step);
    if (!job.ending) stopCulprits(step, inspection);
  }
  const culprits = job.overruns.splice(0).filter((id) => isAtWork(job, id));
  if (culprits.length > 0) beginInspection(step, { reason: 'rank-timeout', culprits, detail: '' });
}

function stopCulprits(step: Step, { reason, culprits, detail }: Inspection): void {
  const { job } = step;
  if (reason === 'timeout') return end(step, TIMED_OUT);
  const isTogether = reason === 'hang' && job.spec.work.kind === 'ranks';
  for (const ids of isTogether ? [culprits] : culprits.map((id) => [id])) {
    const left = ids.filter((id) => isAtWork(job, id));
    if (left.length === 0) continue;
    if (reason === 'hang') ranksLost(step, condemn(step, left, { kind: 'hung', detail }), null);
    else programFailed(step, condemn(step, left, { kind: 'time-limit' }));
  }
}

function condemn(step: Step, ids: readonly AttemptId[], how: Omit<Exit, 'status'>): Failure {
  const { job } = step;
  const exit = { ...how, status: STATUS.timeout };
  for (const { rank, attempt } of ids) rankOf(job, rank).condemned = { attempt, exit };
  const ranks = ids.map(({ rank }) => rank);
  return failureOf(step, hostOf(job, ranks[0] ?? 0), ranks, exit);
}
