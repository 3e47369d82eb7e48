import type { Report } from '../../check/violation.ts';
import { FAMILY_ROUND } from '../programs/rank.ts';
import { type IndexedJobHistory, type JobRecord, nameOfRun, type RunRecord } from './indexed-history.ts';

/** A fence that nothing disturbs is over in a few hops, which is far less than this. */
const FENCE_TIMEOUTS = 0.25;
/** A fault can be felt for this long after it has healed. */
const AFTERMATH_TIMEOUTS = 2;
/** However the last pulse fell, ranks have their lease for this long after a daemon above theirs has gone silent. */
const LEASED_TIMEOUTS = 0.4;

/** G4 among a job's ranks, and J6: a host that has none of them does not delay their fences. */
export function checkExchanges(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    // The ranks of a host that was cut off may have seen an outcome that the others never do.
    const endMs = history.terms.survivors === 'root' ? (job.clients[0]!.told?.atMs ?? Infinity) : Infinity;
    const lost = job.clients[0]!.events.flatMap(({ event }) =>
      event.type === 'host-lost' ? event.host : [],
    );
    const survivors = job.runs.filter(
      ({ host }) => history.daemonOn(host)!.endedMs >= endMs && !lost.includes(host),
    );
    const outcomes = new Map<string, string>();
    for (const run of survivors) {
      for (const fence of run.fences) {
        if (fence.what !== 'passed') continue;
        const { round, met, got, atMs } = fence;
        const where = `at fence ${round} of ${job.title}, ${nameOfRun(run)}`;
        const key = `${run.attempt} ${round} ${round !== FAMILY_ROUND && run.isSpawned === true}`;
        const agreed = outcomes.get(key) ?? met.join();
        outcomes.set(key, agreed);
        if (agreed !== met.join() || !met.includes(run.pid))
          report('G4', 'fence-disagrees', `${where} met [${met.join()}], and another [${agreed}]`);
        if (got.join() !== met.join())
          report('G4', 'value-lost', `${where} got [${got.join()}] from [${met.join()}]`);
        if (
          round !== FAMILY_ROUND &&
          met.length === run.size &&
          isDelayed(
            history,
            job,
            met.map((pid) => job.runs.find((each) => each.pid === pid)!),
            round,
            atMs,
          )
        )
          report(
            'J6',
            'fence-delayed',
            `${where} waited long after all had entered, for a host that is not the job's`,
          );
      }
    }
  }
}

/** It is judged only where no rank can have been stopped, by its client or for want of a lease. */
function isDelayed(
  history: IndexedJobHistory,
  job: JobRecord,
  members: readonly RunRecord[],
  round: number,
  passedMs: number,
): boolean {
  const { terms, harms, daemons } = history;
  const enteredMs = Math.max(
    ...members.map(({ fences }) => fences.find((each) => each.round === round)!.atMs),
  );
  const dueMs = enteredMs + FENCE_TIMEOUTS * terms.timeoutMs;
  if (!terms.timed || passedMs < dueMs) return false;
  const needed = members.map(({ host }) => history.daemonOn(host)!);
  // Later than this, the leases last only if the tree is flat and has kept its first root.
  if (dueMs > (harms[0]?.atMs ?? 0) + LEASED_TIMEOUTS * terms.timeoutMs) {
    if (terms.radix < daemons.length) return false;
    needed.push(daemons[0]!);
  }
  const isFelt = (harm: (typeof harms)[number]): boolean =>
    harm.atMs <= passedMs &&
    harm.atMs + ('forMs' in harm ? harm.forMs : 0) + AFTERMATH_TIMEOUTS * terms.timeoutMs >= enteredMs &&
    harm.lives.some((life) => needed.some((daemon) => daemon.life === life));
  const wasStopped = job.deeds.some(({ action }) => action === 'suspend' || action === 'freeze');
  // With half of the daemons silent the overlay itself waits, and leases lapse.
  const silent = new Set(
    harms.flatMap((harm) => (harm.atMs <= passedMs && harm.kind !== 'kill' ? harm.lives : [])),
  );
  return (
    !wasStopped &&
    silent.size === 1 &&
    daemons.length > 2 &&
    !harms.some(isFelt) &&
    needed.every(({ endedMs }) => endedMs > passedMs)
  );
}
