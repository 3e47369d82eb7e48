// Only this file and serving/overlay-adapter.ts, of all in lib/jobs, know the overlay's classes.

import { parentSeat } from '../overlay/consensus/tree.ts';
import { controlOf, type Member } from '../overlay/member.ts';
import { NO_INCARNATION } from './daemon-id.ts';
import type { JobClock, Overlay } from './overlay.ts';

/** `member` has started or joined, and `clock` is the one that it runs on. */
export function overlayOf(member: Member, clock: JobClock): Overlay {
  const control = controlOf(member);
  return {
    self: { daemon: member.rank, incarnation: member.incarnation },
    clock,
    get view() {
      return member.view;
    },
    incarnationOf: (daemon) => member.peer(daemon)?.incarnation ?? NO_INCARNATION,
    onView: (listener) => void member.on('view', listener),
    parentOf: (daemon) => (daemon === 0 ? null : parentSeat(daemon, control.settings.radix)),
    send: (daemon, topic, payload) => member.send(daemon, topic, payload),
    xcast: (topic, payload) => member.xcast(topic, payload),
    subscribe: (topic, handler) =>
      void member.subscribe(topic, (payload, { from, incarnation }) =>
        handler(payload, { daemon: from, incarnation }),
      ),
    onLoss: (listener) => void member.on('loss', listener),
    lines: {
      send: (daemon, payload) => control.sendOnLine(daemon, payload),
      listen: (handler, ended) =>
        control.listenToLines({
          received: (payload, { rank, incarnation }) => void handler(payload, { daemon: rank, incarnation }),
          ended,
        }),
    },
    endsWithRoot: control.settings.survivors === 'root',
    get leasedUntilMs() {
      return control.leasedUntilMs;
    },
    get repairBoundMs() {
      return control.repairBoundMs;
    },
    outageMs: control.settings.outageMs,
    setSuspended: (suspended) => control.setSuspended(suspended),
    fail: (cause) => control.fail(cause),
    closed: member.closed,
  };
}
