import { DVM_LIMITS } from '../../../daemon/dvm/limits.ts';
import type { TimedEvent } from '../../../daemon/dvm/protocol.ts';
import { counted } from '../../../lib/jobs/words.ts';
import { print } from '../../cli/report.ts';
import type { DvmClient } from '../../dvm-client/client.ts';
import { SeenEvents } from '../../dvm-client/repeats.ts';
import { formatEvent } from '../../run/event-log.ts';
import { standardOutlets } from '../../stdio/outlets.ts';
import { type Command, type Invocation, own } from '../command.ts';
import { withDvm } from './command.ts';

export const EVENTS: Command = {
  name: 'events',
  operands: '',
  summary: 'Follow what happens to hosts and jobs, as JSON lines',
  details: `It begins with the latest ${DVM_LIMITS.latestEvents} events, and ends with the DVM.`,
  options: [
    own('new', [], 'Leave out those that have happened already'),
    own('no-follow', [], 'Show only those, and exit'),
  ],
  run: (invocation) => withDvm(invocation, (dvm) => follow(invocation, dvm)),
};

function follow({ given }: Invocation, dvm: DvmClient): Promise<number> {
  const seen = new SeenEvents(DVM_LIMITS.latestEvents);
  const write = boundedWriter();
  let skipsPast = given.has('new');
  return new Promise((resolve, reject) => {
    void dvm.lost.then((loss) => (loss.hasEnded ? resolve(0) : reject(loss)));
    dvm.subscribe({
      connected: (link) => link.send({ type: 'watch' }),
      heard(news, link) {
        if (news.type !== 'events') return;
        const fresh = news.events.filter(({ event }) => seen.isNew(event, link));
        if (!skipsPast) write(fresh);
        skipsPast = false;
        if (given.has('no-follow')) resolve(0);
      },
    });
  });
}

/** The DVM waits for no watcher, so one that stalls loses events, and is told how many. */
function boundedWriter(): (events: readonly TimedEvent[]) => void {
  const { stdout } = standardOutlets();
  let dropped: number | undefined;
  return (events) => {
    if (dropped !== undefined) return void (dropped += events.length);
    print('stdout', events.map(({ event, time }) => formatEvent(event, time)).join(''));
    const room = stdout.room();
    if (!room) return;
    dropped = 0;
    void room.then(() => {
      const message = `${counted(dropped ?? 0, 'event')} came while the reader stalled, and were dropped`;
      if (dropped) print('stdout', formatEvent({ type: 'warning', message }, Date.now()));
      dropped = undefined;
    });
  };
}
