// A joiner starts from the base of its caller's log, and gets every entry since: the view that admits it
// is among them, and so is all that a lagging child may need from it.
import type { Core } from '../../core.ts';
import type { Channel } from '../../link/channel.ts';
import type { Loop } from '../../link/loop.ts';
import { Roster } from '../membership/roster.ts';
import type { MessageOf } from '../../wire/messages.ts';
import { Log } from './log.ts';

export function sendSnapshot({ log, settings }: Core, channel: Channel): void {
  const { term, index, roster, requests } = log.base;
  const { name, parameters = null } = settings.strategy;
  channel.tell(
    {
      type: 'snapshot',
      overlay: log.overlay,
      settings: { ...settings, strategy: { name, parameters } },
      term,
      index,
      epoch: roster.epoch,
      requests: [...requests],
      stable: log.stable,
    },
    'log',
  );
  channel.send(roster.frame, 'log');
  for (const { frame } of log.after(index)) channel.send(frame, 'log');
}

export function restoreLog(loop: Loop, snapshot: MessageOf<'snapshot'>, rosterFrame: Buffer): Log {
  const { overlay, term, index, epoch, requests, settings } = snapshot;
  const roster = loop.share(`${overlay} base ${term} ${epoch}`, () => Roster.decode(rosterFrame));
  return new Log(
    loop,
    overlay,
    { term, index, roster, requests: new Map(requests) },
    settings.survivors === 'majority',
  );
}
