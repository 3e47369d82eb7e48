import { SWITCH } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import type { DvmClient } from '../../../lib/jobs/remote/client.ts';
import { EventDeduplicator } from '../../../lib/jobs/remote/deduplicate.ts';
import { DVM_LIMITS } from '../../../lib/jobs/serving/limits.ts';
import type { TimedEvent } from '../../../lib/jobs/serving/protocol.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { print } from '../../cli/report.ts';
import { formatEvent } from '../../run/event-log.ts';
import { standardSinks } from '../../stdio/open-sinks.ts';
import { type Command, type Invocation } from '../command.ts';
import { withDvm } from '../dvm.ts';

const OPTIONS = {
  onlyNew: { names: ['new'], kind: SWITCH, help: 'Leave out those that have happened already' },
  onlyPast: { names: ['no-follow'], kind: SWITCH, help: 'Show only those, and exit' },
} satisfies OptionTable;

export const EVENTS: Command<typeof OPTIONS> = {
  name: 'events',
  operands: '',
  summary: 'Follow what happens to hosts and jobs, as JSON lines',
  details: `It begins with the latest ${DVM_LIMITS.latestEvents} events, and ends with the DVM.`,
  options: OPTIONS,
  run: (invocation) => withDvm(invocation, (dvm) => follow(invocation, dvm)),
};

function follow({ values }: Invocation<typeof OPTIONS>, dvm: DvmClient): Promise<number> {
  const seen = new EventDeduplicator(DVM_LIMITS.latestEvents);
  const write = boundedWriter();
  let skipsPast = values.onlyNew;
  return new Promise((resolve, reject) => {
    void dvm.lost.then((loss) => (loss.hasEnded ? resolve(0) : reject(loss)));
    dvm.subscribe({
      connected: (link) => link.send({ type: 'watch' }),
      heard(news, link) {
        if (news.type !== 'events') return;
        const fresh = news.events.filter(({ event }) => seen.isNew(event, link));
        if (!skipsPast) write(fresh);
        skipsPast = false;
        if (values.onlyPast) resolve(0);
      },
    });
  });
}

/** The DVM does not wait for a slow reader. Events that come while the reader stalls are dropped, and counted. */
function boundedWriter(): (events: readonly TimedEvent[]) => void {
  const { stdout } = standardSinks();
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
