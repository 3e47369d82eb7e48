// A joiner starts from the base of its caller's log, and gets every entry since. The view that admits it is among
// them, and so is every entry that a lagging child may need from it.
import type { Channel } from '../../link/channel.ts';
import type { MessageOf, SharedSettings } from '../../wire/messages.ts';
import { Roster } from '../membership/roster.ts';
import { Log, type LogDeps } from './log.ts';

export function sendSnapshot(channel: Channel, log: Log, settings: SharedSettings): void {
  const { term, index, roster, serials } = log.base;
  channel.tell(
    {
      type: 'snapshot',
      overlay: log.overlay,
      settings,
      term,
      index,
      epoch: roster.epoch,
      requests: [...serials],
      stable: log.stable,
    },
    'log',
  );
  channel.send(roster.frame, 'log');
  for (const { frame } of log.after(index)) channel.send(frame, 'log');
}

export function restoreLog(deps: LogDeps, snapshot: MessageOf<'snapshot'>, rosterFrame: Buffer): Log {
  const { overlay, term, index, epoch, requests, settings } = snapshot;
  const roster = deps.share(`${overlay} base ${term} ${epoch}`, () => Roster.decode(rosterFrame));
  return new Log(deps, overlay, { term, index, roster, serials: new Map(requests) }, settings.survivors);
}
