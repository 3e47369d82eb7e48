import type { Report } from '../../check/violation.ts';
import { type IndexedJobHistory, type JobRecord, nameOfRun, resultsOf } from './indexed-history.ts';
import { mayHaveLostItsNumber } from './promises.ts';

/** J3 and J4 for those who look at a job from outside: its ranks, and a result that outlives its daemons. */
export function checkContacts(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs)
    if (!mayHaveLostItsNumber(history, job)) checkRankStates(history, job, report);
  const { terms, stored, jobs, daemons, hasStopped } = history;
  const [job] = jobs;
  if (terms.survivors === 'root' || !job) return;
  if (hasStopped && stored.length === 0)
    report('J3', 'result-lost', `the daemons of ${job.title} stopped, and none had stored its result`);
  const statuses = new Set(
    [...stored, ...resultsOf(job).map(({ result }) => result)].map(({ status }) => status),
  );
  if (stored.length > 0 && statuses.size > 1 && !mayHaveLostItsNumber(history, job))
    report(
      'J3',
      'stored-differs',
      `${job.title} was stored or told with the statuses ${[...statuses].join(' and ')}`,
    );
  const isCalm = history.harms.every(({ kind }) => kind === 'drift' || kind === 'kill' || kind === 'crash');
  if (stored.length > 0 && isCalm && daemons.some(({ endedMs }) => endedMs === Infinity) && !hasStopped)
    report('J4', 'daemons-linger', `the result of ${job.title} was stored, and its daemons stayed`);
}

function checkRankStates(
  { harms }: IndexedJobHistory,
  { title, runs, clients }: JobRecord,
  report: Report,
): void {
  for (const { id, startedMs, ranks } of clients) {
    if (!ranks) continue;
    for (const { pid, rank, attempt, host } of ranks.states) {
      const run = runs.find((each) => each.pid === pid);
      if (pid !== null && (run?.rank !== rank || run.attempt !== attempt || run.host !== host))
        report('J3', 'ranks-untrue', `client ${id} was shown process ${pid} as rank ${rank} of ${title}`);
    }
    const unseen = runs.find(
      (run) =>
        run.startedMs < startedMs &&
        (run.goneMs ?? Infinity) > ranks.atMs &&
        !ranks.states.some(({ pid }) => pid === run.pid),
    );
    if (unseen && harms.every(({ kind }) => kind === 'drift'))
      report('J3', 'rank-unseen', `client ${id} was not shown ${nameOfRun(unseen)} of ${title}`);
  }
}
