import type { Loss } from '../../lib/overlay/types.ts';
import { TOPICS } from '../history/observation.ts';
import {
  type CallRecord,
  type DaemonHistory,
  describeCall,
  type IndexedHistory,
  type Receipt,
} from './indexed-history.ts';
import type { Report } from './violation.ts';

/** The sends of one daemon to another on one topic. */
interface Stream {
  readonly from: DaemonHistory;
  readonly to: DaemonHistory;
  readonly topic: string;
  readonly calls: CallRecord[];
  /** How many have arrived or been reported lost at the receiver. */
  accounted: number;
  readonly lost: number[];
}

/** G5 and G6: each stream arrives once and in order, and what does not arrive is reported at both ends. */
export function checkSends(history: IndexedHistory, report: Report): void {
  const guarantee = history.terms.keptForMs === Infinity ? 'G5' : 'G6';
  const fail: Fail = (rule, message) => report(guarantee, rule, message);
  const { streams, streamOf } = sortIntoStreams(history);
  for (const life of history.lives) {
    for (const receipt of life.receipts) {
      if (receipt.type === 'loss') {
        if (receipt.loss.to === life.rank) applyLoss(history, streams, life, receipt, fail);
        continue;
      }
      const record = history.lives[receipt.sender]?.calls[receipt.id];
      const stream = record && streamOf.get(record);
      if (stream?.to === life) applyMessage(stream, record!, fail);
    }
  }
  for (const stream of streams) checkEnd(history, stream, fail);
}

type Fail = (rule: string, message: string) => void;

function sortIntoStreams(history: IndexedHistory): { streams: Stream[]; streamOf: Map<CallRecord, Stream> } {
  const streams = new Map<string, Stream>();
  const streamOf = new Map<CallRecord, Stream>();
  for (const record of history.callsOf('send')) {
    const { topic } = record.call;
    const to = history.find(record.call.to, record.call.incarnation);
    if (!to) continue;
    const key = `${record.by.life}>${to.life}:${topic}`;
    const stream = streams.get(key) ?? { from: record.by, to, topic, calls: [], accounted: 0, lost: [] };
    streams.set(key, stream);
    stream.calls.push(record);
    streamOf.set(record, stream);
  }
  return { streams: [...streams.values()], streamOf };
}

function applyMessage(stream: Stream, record: CallRecord, fail: Fail): void {
  const due = stream.calls[stream.accounted];
  if (due === record) {
    stream.accounted++;
    return;
  }
  if (!due || record.id < due.id)
    return fail('send-repeated', `${describeCall(record)} arrived again, or late`);
  fail('send-gap', `${describeCall(record)} arrived while #${due.id} was missing`);
  stream.accounted = stream.calls.indexOf(record) + 1;
}

function applyLoss(
  history: IndexedHistory,
  streams: Stream[],
  life: DaemonHistory,
  receipt: Receipt & { loss: Loss },
  fail: Fail,
): void {
  const { from, topic, first, count } = receipt.loss;
  // A loss names a rank, not an incarnation.
  const stream = streams.findLast(
    (s) =>
      s.to === life &&
      s.from.rank === from &&
      s.topic === topic &&
      s.accounted === first &&
      (s.calls[first + count - 1]?.index ?? Infinity) < receipt.index,
  );
  if (!stream || count < 1) {
    return fail(
      'loss-misplaced',
      `${String(life)} was told of ${JSON.stringify(receipt.loss)}, which was not next`,
    );
  }
  const youngest = stream.calls[first + count - 1]!;
  if (receipt.atMs - youngest.atMs < history.terms.keptForMs && stream.from.isSurvivor) {
    fail('loss-needless', `${describeCall(youngest)} was reported lost, though it had to be kept`);
  }
  for (let number = first; number < first + count; number++) stream.lost.push(number);
  stream.accounted += count;
}

function checkEnd(
  history: IndexedHistory,
  { from, to, topic, calls, accounted, lost }: Stream,
  fail: Fail,
): void {
  const missing = calls[accounted];
  if (from.isSurvivor && to.isSurvivor) {
    if (missing) fail('send-missing', `${describeCall(missing)} never arrived`);
    const told = lossesToldTo(from, to, topic, calls[0]!.index);
    if (from !== to && told.join() !== lost.join()) {
      const stream = `of ${String(from)}'s sends to ${String(to)} on ${topic}`;
      fail(
        'losses-differ',
        `${stream}, the receiver was told that [${lost.join()}] were lost, the sender [${told.join()}]`,
      );
    }
  }
  if (!history.terms.acknowledged || !missing?.settled || missing.outcome?.error) return;
  if (to.isSurvivor || (topic === TOPICS.quick && missing.settled.index < to.bindingBefore)) {
    fail('ack-untrue', `${describeCall(missing)} resolved but never arrived`);
  }
}

function lossesToldTo(from: DaemonHistory, to: DaemonHistory, topic: string, sinceIndex: number): number[] {
  const told: number[] = [];
  for (const receipt of from.receipts) {
    if (receipt.type !== 'loss' || receipt.index < sinceIndex) continue;
    const { loss } = receipt;
    if (loss.from !== from.rank || loss.to !== to.rank || loss.topic !== topic) continue;
    for (let number = loss.first; number < loss.first + loss.count; number++) told.push(number);
  }
  return told.sort((a, b) => a - b);
}
