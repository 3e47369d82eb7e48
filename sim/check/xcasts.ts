import type { Death } from '../../lib/overlay/types.ts';
import { TOPICS } from '../history/observation.ts';
import {
  type CallRecord,
  type DaemonHistory,
  describeCall,
  type IndexedHistory,
  nameOf,
} from './indexed-history.ts';
import type { Report } from './violation.ts';

interface Delivery {
  readonly record: CallRecord;
  readonly epoch: number;
  readonly viewEpoch: number;
  readonly isBinding: boolean;
}

/** G3, and G2 for xcasts: on each topic, every daemon gets one unbroken stretch of one sequence. */
export function checkXcasts(history: IndexedHistory, report: Report): void {
  const xcasts = history.callsOf('xcast');
  for (const topic of new Set(xcasts.map(({ call }) => call.topic))) {
    const calls = xcasts.filter(({ call }) => call.topic === topic);
    const sequences = new Map(history.lives.map((life) => [life, deliveriesTo(life, topic, history)]));
    const numbers = new Map<CallRecord, number>(calls.map((record, number) => [record, number]));
    for (const [life, deliveries] of sequences) checkSenderOrder(life, deliveries, numbers, report);
    const epochs = checkAgreement(sequences, report);
    for (const [life, deliveries] of sequences) {
      if (topic === TOPICS.quick) checkInterleaving(life, deliveries, report);
      checkCompleteness(history, life, deliveries, { calls, epochs }, report);
    }
  }
}

function deliveriesTo(life: DaemonHistory, topic: string, { lives }: IndexedHistory): Delivery[] {
  const deliveries: Delivery[] = [];
  for (const receipt of life.receipts) {
    if (receipt.type !== 'message' || receipt.info.kind !== 'xcast' || receipt.topic !== topic) continue;
    const record = lives[receipt.sender]?.calls[receipt.id];
    const { info, viewEpoch, index } = receipt;
    if (record)
      deliveries.push({ record, epoch: info.epoch, viewEpoch, isBinding: index < life.bindingBefore });
  }
  return deliveries;
}

/** `numbers` counts the topic's xcasts sender by sender, so one sender's have consecutive numbers. */
function checkSenderOrder(
  life: DaemonHistory,
  deliveries: Delivery[],
  numbers: Map<CallRecord, number>,
  report: Report,
): void {
  const latest = new Map<DaemonHistory, CallRecord>();
  for (const { record } of deliveries) {
    const previous = latest.get(record.by);
    latest.set(record.by, record);
    if (!previous || numbers.get(record) === numbers.get(previous)! + 1) continue;
    const rule = record.id > previous.id ? 'xcast-gap' : 'xcast-repeated';
    report('G3', rule, `${String(life)} got ${describeCall(record)} right after its #${previous.id}`);
  }
}

/** All daemons must agree on the order and the epochs. Returns the epoch of each xcast that has a binding delivery. */
function checkAgreement(sequences: Map<DaemonHistory, Delivery[]>, report: Report): Map<CallRecord, number> {
  const epochs = new Map<CallRecord, number>();
  const successors = new Map<CallRecord, { readonly next: CallRecord; readonly at: DaemonHistory }>();
  for (const [life, deliveries] of sequences) {
    deliveries.forEach(({ record, epoch, isBinding }, position) => {
      if (!isBinding) return;
      if ((epochs.get(record) ?? epoch) !== epoch) {
        const views = `in view ${epoch}, and another in view ${epochs.get(record)}`;
        report('G2', 'xcast-epochs-differ', `${String(life)} got ${describeCall(record)} ${views}`);
      }
      epochs.set(record, epoch);
      const previous = deliveries[position - 1]?.record;
      if (!previous) return;
      const { next, at } = successors.get(previous) ?? { next: record, at: life };
      successors.set(previous, { next, at });
      if (next === record) return;
      const orders = `${String(life)} got ${describeCall(record)} but ${String(at)} got ${describeCall(next)}`;
      report('G2', 'xcast-orders-differ', `after ${describeCall(previous)}, ${orders}`);
    });
  }
  return epochs;
}

/** A handler that never holds its topic back sees xcasts and views in the log's order. */
function checkInterleaving(life: DaemonHistory, deliveries: Delivery[], report: Report): void {
  const firstEpoch = life.views[0]?.view.epoch ?? 0;
  for (const { record, epoch, viewEpoch } of deliveries) {
    if (epoch === viewEpoch || epoch < firstEpoch) continue;
    const views = `belongs in view ${epoch} but came in view ${viewEpoch}`;
    report('G2', 'xcast-out-of-view', `at ${String(life)}, ${describeCall(record)} ${views}`);
  }
}

function checkCompleteness(
  history: IndexedHistory,
  life: DaemonHistory,
  deliveries: Delivery[],
  { calls, epochs }: { calls: readonly CallRecord[]; epochs: Map<CallRecord, number> },
  report: Report,
): void {
  const lastBindingEpoch = life.isSurvivor ? Infinity : deliveries.findLast((d) => d.isBinding)?.epoch;
  if (lastBindingEpoch === undefined) return;
  const admission = history.admissionOf(life);
  const got = new Set(deliveries.map(({ record }) => record));
  for (const record of calls) {
    const epoch = epochs.get(record);
    if (got.has(record)) continue;
    if (epoch !== undefined && epoch >= admission && epoch < lastBindingEpoch) {
      report(
        'G3',
        'xcast-missed',
        `${String(life)} never got ${describeCall(record)}, which others got in view ${epoch}`,
      );
    }
    const hasResolved = record.outcome && !record.outcome.error;
    if (epoch === undefined && hasResolved && life.isSurvivor && record.epoch >= admission) {
      if (diedBehindFirewall(history, record.by, life)) continue;
      report(
        'G8',
        'xcast-undone',
        `${describeCall(record)} resolved, but survivor ${String(life)} never got it`,
      );
    }
  }
}

/**
 * The sender's side evicted the survivor during a reject, and was killed before that ended. The survivor then met
 * nothing but refusals for the outage limit, which `'majority'` takes for proof that it has been alone all along.
 */
function diedBehindFirewall(
  { harms, terms }: IndexedHistory,
  sender: DaemonHistory,
  survivor: DaemonHistory,
): boolean {
  const { killedAtMs = -Infinity } = sender;
  const isSurvivor = (death: Death): boolean => nameOf(death) === String(survivor);
  return (
    terms.survivors === 'majority' &&
    sender.views.some(({ view }) => view.deaths.some(isSurvivor)) &&
    harms.some(
      (harm) => harm.kind === 'reject' && harm.atMs <= killedAtMs && killedAtMs <= harm.atMs + harm.forMs,
    )
  );
}
