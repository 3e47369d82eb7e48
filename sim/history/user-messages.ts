import type { Member } from '../../lib/overlay/member.ts';
import { compact } from '../trace/compact.ts';
import type { HistoryRecorder } from './recorder.ts';

function describe(topic: unknown, payload: unknown): string {
  try {
    return compact({ topic, payload });
  } catch {
    // The daemon is about to refuse it.
    return 'a circular payload';
  }
}

/** Puts into the history what a user's code sends through this daemon, and what its handlers get. */
export function recordMessages(daemon: Member, recorder: HistoryRecorder): void {
  const [send, xcast, subscribe] = [
    daemon.send.bind(daemon),
    daemon.xcast.bind(daemon),
    daemon.subscribe.bind(daemon),
  ];
  const record = (what: string, topic: unknown, payload: unknown): void =>
    recorder.record({ type: 'user-message', text: `${what} ${describe(topic, payload)}` });
  daemon.send = (rank, topic, payload, options) => {
    record(`sends to ${String(rank)}`, topic, payload);
    return send(rank, topic, payload, options);
  };
  daemon.xcast = (topic, payload, options) => {
    record('xcasts', topic, payload);
    return xcast(topic, payload, options);
  };
  daemon.subscribe = (topic, handler) => {
    if (typeof handler !== 'function') return subscribe(topic, handler);
    return subscribe<Parameters<typeof handler>[0]>(topic, (payload, info) => {
      record(`gets from ${info.from}`, topic, payload);
      return handler(payload, info);
    });
  };
}
