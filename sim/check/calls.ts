import { TOPICS } from '../history/observation.ts';
import { type CallRecord, describeCall, type IndexedHistory } from './indexed-history.ts';
import { findOutages } from './outages.ts';
import type { Report } from './violation.ts';

const GAUGES = ['queuedMessages', 'queuedBytes', 'inboxMessages', 'inboxBytes'] as const;
const RETENTION = ['retainedMessages', 'retainedBytes'] as const;

/** G7 and G9: every call settles, for a true reason, and only a stalled handler's own topic waits for it. */
export function checkCalls(history: IndexedHistory, report: Report): void {
  const releasedAt = history.phases.get('released')!.index;
  for (const life of history.lives) {
    for (const record of life.calls) {
      const { call, settled, outcome } = record;
      if (!settled || !outcome) {
        if (call.op === 'application' ? life.isSurvivor : life.killedAtMs === undefined)
          report('G7', `${call.op}-hangs`, `${describeCall(record)} never settled`);
      } else if (outcome.error && !isJustified(history, record, outcome.error)) {
        report(
          'G7',
          `${call.op}-fails`,
          `${describeCall(record)} failed with ${outcome.error}: ${outcome.message}`,
        );
      } else if (record.index < releasedAt && settled.index > releasedAt && !mayWaitForStall(record)) {
        report(
          'G9',
          'held-by-stall',
          `${describeCall(record)} waited for a stalled handler of another topic`,
        );
      } else if (
        call.op === 'get' &&
        !outcome.error &&
        history.find(call.to, call.incarnation)?.life !== outcome.owner
      ) {
        report(
          'G7',
          'get-wrong',
          `${describeCall(record)} gave the value of ${String(history.lives[outcome.owner!])}`,
        );
      }
    }
    const warning = life.warnings.find(({ code }) => code !== 'LOOP_PAUSED' && code !== 'UNKNOWN_OPTION');
    if (warning && life.isSurvivor)
      report('G7', 'warning', `${String(life)} warned of ${warning.code}: ${warning.message}`);
  }
}

function mayWaitForStall({ call }: CallRecord): boolean {
  return 'topic' in call && call.topic === TOPICS.slow;
}

function isJustified(history: IndexedHistory, record: CallRecord, error: string): boolean {
  const { by, call } = record;
  if (call.op === 'join') return error === 'JOIN_FAILED' && mayFailToJoin(history, record);
  if (call.op === 'application') return !by.isSurvivor;
  switch (error) {
    case 'CLOSED':
      return !by.isSurvivor && call.op !== 'close';
    case 'PEER_FAILED':
      return 'to' in call && (!by.isSurvivor || !history.find(call.to, call.incarnation)?.isSurvivor);
    case 'FENCE_FAILED':
      return call.op === 'fence' || call.op === 'group';
    case 'ABORTED':
      return 'members' in call && call.members !== undefined;
    default:
      return false;
  }
}

/** A join may fail if a daemon is lost, isolated or out of reach at about that time: it may be the contact. */
function mayFailToJoin(history: IndexedHistory, { atMs, settled }: CallRecord): boolean {
  const sinceMs = atMs - 3 * history.terms.timeoutMs;
  const isNear = (ms: number | undefined): boolean =>
    ms !== undefined && ms >= sinceMs && ms <= settled!.atMs;
  const isIsolated = history.lives.some(({ isolations, closed, killedAtMs }) =>
    isolations.some(
      ({ fromMs, untilMs = closed?.atMs ?? killedAtMs ?? Infinity }) =>
        fromMs <= settled!.atMs && untilMs >= atMs,
    ),
  );
  // A joiner gives up as soon as all its contacts refuse it, however briefly.
  const isRefused = history.harms.some(
    (harm) => harm.kind === 'reject' && harm.atMs <= settled!.atMs && harm.atMs + harm.forMs >= atMs,
  );
  return (
    isIsolated ||
    isRefused ||
    history.lives.some(({ killedAtMs, leftAtMs, closed }) =>
      [killedAtMs, leftAtMs, closed?.atMs].some(isNear),
    ) ||
    findOutages(history).some(({ fromMs, untilMs }) => fromMs <= settled!.atMs && untilMs >= sinceMs)
  );
}

/** G5 and G9: when traffic has stopped, nothing is left anywhere. A ring keeps its messages by design. */
export function checkNothingLeft({ survivors, terms }: IndexedHistory, report: Report): void {
  for (const life of survivors) {
    if (!life.stats) report('G7', 'no-answer', `${String(life)} did not report at the end`);
    for (const gauge of [...GAUGES, ...(terms.retainsNothing ? RETENTION : [])]) {
      const value = life.stats?.[gauge];
      if (value)
        report(
          gauge.startsWith('retained') ? 'G5' : 'G9',
          'retained',
          `${String(life)} ends with ${gauge} ${value}`,
        );
    }
  }
}
