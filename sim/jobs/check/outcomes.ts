import { type JobResult, STATUS } from '../../../lib/jobs/events.ts';
import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import type { Report } from '../../check/violation.ts';
import { endsClient } from '../client-death.ts';
import {
  type ClientRecord,
  type DaemonRecord,
  type IndexedJobHistory,
  type JobRecord,
  resultsOf,
} from './indexed-history.ts';
import { mayHaveLostItsNumber } from './promises.ts';

/** A client is taken for dead after a minute of silence, or ten seconds of resets. These leave time to reconnect. */
const SILENT_CLIENT_MS = 45_000;
const REJECTED_CLIENT_MS = 5000;

/** J6 and G7: no daemon fails for a job, every client gets an answer, and a job fails only for a reason of its own. */
export function checkOutcomes(history: IndexedJobHistory, report: Report): void {
  for (const job of history.jobs) {
    for (const client of job.clients) {
      if (client.error && !hasReasonForError(history, job, client))
        report('G7', 'needless-error', `client ${client.id} of ${job.title} failed: ${client.error.message}`);
      if (!client.told && !client.error && !hasDied(history, job, client))
        report('G7', 'client-hangs', `client ${client.id} of ${job.title} never had an answer`);
    }
    const [told] = resultsOf(job);
    if (
      told &&
      !(told !== job.clients[0]!.told && mayHaveLostItsNumber(history, job)) &&
      !hasReason(history, job, told.result, told.atMs)
    )
      report(
        'J6',
        'needless-failure',
        `${job.title} ended with ${told.result.status}: ${told.result.message}`,
      );
  }
}

function did({ deeds }: JobRecord, ...actions: string[]): boolean {
  return deeds.some(({ action }) => actions.includes(action));
}

function hasDied(
  { harms, terms }: IndexedJobHistory,
  job: JobRecord,
  { role, beside }: ClientRecord,
): boolean {
  return (
    (role === 'owner' && did(job, 'kill-client')) ||
    (beside !== undefined && harms.some((harm) => endsClient(harm, beside, terms.survivors === 'root')))
  );
}

/** Whether the DVM may have taken the client for dead, or the client the DVM. */
function wasOutOfTouch(history: IndexedJobHistory, job: JobRecord, client: ClientRecord): boolean {
  const { harms, terms } = history;
  const lastedMs = (...kinds: string[]): number =>
    harms.reduce((sum, harm) => sum + ('forMs' in harm && kinds.includes(harm.kind) ? harm.forMs : 0), 0);
  const splitMs = lastedMs('cut', 'partition', 'reject');
  // An outage of the whole network is to be waited out. Beside another fault, it only makes that one longer.
  const isAlone = harms.every(({ kind }) => kind === 'outage');
  const outageMs = isAlone && lastedMs('outage') < terms.outageMs ? 0 : lastedMs('outage');
  const isCutOff =
    splitMs + outageMs + terms.timeoutMs > SILENT_CLIENT_MS || lastedMs('reject') > REJECTED_CLIENT_MS;
  // A client that stops itself before any daemon has heard of its Ctrl-Z is just silent.
  const stoppedUnheard = client.stopsMs.some((stoppedMs) =>
    job.deeds.some(
      ({ action, atMs }) =>
        action === 'suspend' &&
        Math.abs(stoppedMs - atMs - JOB_LIMITS.suspendWaitMs) < 0.05 * JOB_LIMITS.suspendWaitMs,
    ),
  );
  const wasHarmed = client.role === 'owner' && did(job, 'cut-client', 'reset-client', 'discard');
  return isCutOff || stoppedUnheard || wasHarmed || hasDied(history, job, client);
}

function hasReasonForError(history: IndexedJobHistory, job: JobRecord, client: ClientRecord): boolean {
  const { startedMs, error } = client;
  const { daemons, harms, terms } = history;
  const wasThere = daemons.filter(({ upMs }) => upMs <= startedMs);
  if (terms.survivors === 'root')
    return wasThere[0]!.endedMs <= error!.atMs && harms.length + history.preemptionsMs.length > 0;
  // Those that it could have known of have all ended, or were out of reach as it began.
  const isUnreachable = /no daemon of the DVM answers|no host is up/.test(error!.message) && harms.length > 0;
  const hasOutlivedAll = wasThere.every(({ endedMs }) => endedMs < Infinity);
  return (
    isUnreachable ||
    hasOutlivedAll ||
    mayHaveLostItsNumber(history, job) ||
    wasOutOfTouch(history, job, client)
  );
}

/** A daemon that is cut off or stopped is evicted before it knows. */
function wasLost({ harms }: IndexedJobHistory, { endedMs }: DaemonRecord, byMs: number): boolean {
  const wasSilenced = harms.some((harm) => harm.atMs <= byMs && 'forMs' in harm && harm.kind !== 'slow');
  return endedMs <= byMs || (wasSilenced && endedMs < Infinity);
}

function hasReason(
  history: IndexedJobHistory,
  job: JobRecord,
  { status, outcome, message, cause }: JobResult,
  atMs: number,
): boolean {
  const { sketch, clients } = job;
  const lacksHosts =
    /no host|fits? on the DVM/.test(message) &&
    history.daemons.some((daemon) => wasLost(history, daemon, atMs));
  if (status === 0 || did(job, 'poison') || lacksHosts) return true;
  if (outcome === 'cancelled' && status === STATUS.lost)
    return !sketch.detached && wasOutOfTouch(history, job, clients[0]!);
  if (outcome === 'cancelled') return did(job, 'interrupt') || clients.some(({ role }) => role === 'kill');
  // No plan uses up the budgets of a job that may restart.
  if (!cause || sketch.onFailure.startsWith('restart')) return false;
  if (cause.exit.kind === 'hung') return sketch.hangs === true || !history.terms.timed;
  if (cause.exit.kind === 'lost') return wasLost(history, history.daemonOn(cause.host)!, atMs);
  return cause.exit.status === 1 ? sketch.flaky === true : did(job, 'kill-rank');
}
