import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, type JobRecord, lastSignMs } from './indexed-history.ts';

/** From a host's crash to the next attempt, in timeouts, apart from the fixed time that a supervisor gets. */
const RESTART_TIMEOUTS = 1.45;
/** A client in a history offers its hosts twice in a timeout. */
const REGROW_TIMEOUTS = 1.5;

/** J8: a job soon starts again after a crash, and soon grows onto a host that joins. */
export function checkPace(history: IndexedJobHistory, report: Report): void {
  if (!history.terms.timed) return;
  for (const job of history.jobs) {
    if (job.deeds.length > 0 || job.sketch.work === 'tasks' || job.sketch.success !== 'all') continue;
    checkRestart(history, job, report);
    if (job.sketch.regrows && history.jobs.length === 1) checkRegrowth(history, job, report);
  }
}

/** It is judged where one crash is all that happens, and a host that has no ranks is there to take over. */
function checkRestart(history: IndexedJobHistory, { title, sketch, runs }: JobRecord, report: Report): void {
  const { terms, daemons, jobs, preemptionsMs } = history;
  const [crash, ...others] = history.harms.filter(({ kind }) => kind !== 'drift');
  if (crash?.kind !== 'crash' || others.length + preemptionsMs.length > 0 || jobs.length > 1) return;
  const victim = daemons.find(({ life }) => life === crash.lives[0]);
  const lost = runs.find(({ host, goneMs }) => host === victim?.host && goneMs === crash.atMs);
  const next = lost && runs.find(({ rank, attempt }) => rank === lost.rank && attempt > lost.attempt);
  const spares = daemons.filter(
    ({ life, host, upMs }) =>
      (life > 0 || terms.survivors !== 'root') &&
      upMs < crash.atMs &&
      !runs.some((run) => run.host === host && run.startedMs <= crash.atMs),
  );
  if (!next || spares.length === 0 || sketch.usesGpus) return;
  const tookMs = next.startedMs - crash.atMs;
  if (tookMs > RESTART_TIMEOUTS * terms.timeoutMs + JOB_LIMITS.supervisorMs)
    report(
      'J8',
      'restart-slow',
      `${title} started again ${(tookMs / terms.timeoutMs).toFixed(2)} timeouts after a crash`,
    );
}

/** It is judged after the last fault, for a host that joins while the job runs short of ranks. */
function checkRegrowth(
  history: IndexedJobHistory,
  { title, runs, clients }: JobRecord,
  report: Report,
): void {
  const { terms, daemons, harms, preemptionsMs } = history;
  const endsMs = harms.map((harm) =>
    harm.kind === 'drift' ? 0 : harm.atMs + ('forMs' in harm ? harm.forMs : 0),
  );
  const calmMs = Math.max(0, ...endsMs, ...preemptionsMs) + 2 * terms.timeoutMs;
  const joiner = daemons.findLast(
    ({ upMs, endedMs }) => upMs > calmMs && endedMs > upMs + 10 * terms.timeoutMs,
  );
  if (!joiner || clients.some(({ role }) => role === 'kill')) return;
  const dueMs = joiner.upMs + JOB_LIMITS.regrowGatherMs + REGROW_TIMEOUTS * terms.timeoutMs;
  const small = runs.filter(
    (run) => run.size < runs[0]!.size && run.startedMs < joiner.upMs && lastSignMs(run) > dueMs,
  );
  if (small.length > 0 && small.length === small[0]!.size)
    report(
      'J8',
      'stays-small',
      `${title} went on with ${small.length} ranks long after ${joiner.host} had joined`,
    );
}
