import { TOPICS } from '../history/observation.ts';
import { type DaemonHistory, describeCall, type IndexedHistory, nameOf } from './indexed-history.ts';
import type { Report } from './violation.ts';

/** What holds for sends and xcasts alike: each message is one that was sent, by a daemon not yet known dead. */
export function checkMessages(history: IndexedHistory, report: Report): void {
  for (const life of history.lives) {
    const deathEpochs = new Map(
      life.views.flatMap(({ view }) => view.deaths.map((d) => [nameOf(d), view.epoch])),
    );
    for (const receipt of life.receipts) {
      if (receipt.type !== 'message') continue;
      const { info, topic, sender, id, intact } = receipt;
      const record = history.lives[sender]?.calls[id];
      const from = nameOf({ rank: info.from, incarnation: info.incarnation });
      const isGenuine =
        record?.call.op === info.kind &&
        record.call.topic === topic &&
        String(record.by) === from &&
        (record.call.op === 'xcast' ||
          (record.call.to === life.rank && record.call.incarnation === life.up?.incarnation));
      if (!isGenuine || !intact) {
        const got = `${String(life)} got ${intact ? 'a' : 'a damaged'} ${info.kind} from ${from} on ${topic}`;
        const guarantee = info.kind === 'xcast' ? 'G3' : 'G5';
        report(
          guarantee,
          'message-wrong',
          `${got}, which was ${record ? describeCall(record) : 'never sent'}`,
        );
      } else if (info.epoch >= (deathEpochs.get(from) ?? Infinity)) {
        report(
          'G2',
          'heard-the-dead',
          `${String(life)} accepted ${describeCall(record)} in view ${info.epoch}, after that death`,
        );
      }
    }
  }
}

/** G9: while a handler is stalled, no more than a window of one sender's calls to it can complete. */
export function checkWindows(history: IndexedHistory, report: Report): void {
  const releasedAt = history.phases.get('released')!.index;
  const { windowMessages, acknowledged } = history.terms;
  for (const receiver of history.survivors) {
    const admission = history.admissionOf(receiver);
    const waiting = new Map<DaemonHistory, { send: number; xcast: number }>();
    for (const receipt of receiver.receipts) {
      if (receipt.type !== 'message' || receipt.topic !== TOPICS.slow || receipt.index < releasedAt) continue;
      const record = history.lives[receipt.sender]?.calls[receipt.id];
      if (!record?.settled || record.outcome?.error || record.settled.index > releasedAt) continue;
      if (
        record.epoch < admission ||
        (receipt.info.kind === 'send' && !acknowledged && !record.by.isSurvivor)
      )
        continue;
      const counts = waiting.get(record.by) ?? { send: 0, xcast: 0 };
      waiting.set(record.by, counts);
      if (++counts[receipt.info.kind] <= windowMessages) continue;
      const calls = `more than ${windowMessages} ${receipt.info.kind}s of ${String(record.by)}`;
      report(
        'G9',
        'window-exceeded',
        `${calls} completed while the handler of ${String(receiver)} was stalled`,
      );
    }
  }
}
