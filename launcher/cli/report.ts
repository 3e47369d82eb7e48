/** What the command says about a job. All of it goes to standard error, but for the map of --do-not-launch. */
import { printable } from '../../daemon/cli/printable.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { LossCause } from '../../lib/jobs/events.ts';
import { counted, numbered } from '../../lib/jobs/text.ts';
import { nounOf } from '../recovery/policy.ts';
import { recoveryMessage } from '../recovery/report.ts';
import type { LaunchEvent, MappedRank } from '../run/events.ts';
import { standardSinks } from '../stdio/open-sinks.ts';
import type { CommandLine } from './command-line.ts';
import { newsText } from './job-news.ts';
import { bindingsAsText, hostsAsJson, hostsAsText, mapAsJson, mapAsText } from './map-text.ts';

const NOTICED: Readonly<Record<LossCause, string>> = {
  gone: 'gone (a connection to it was refused)',
  silent: 'silent (it answered no keepalive)',
  preempted: 'preempted (it was told to leave)',
};

export function print(stream: 'stdout' | 'stderr', text: string): void {
  printRaw(stream, printable(text));
}

/** For data that must arrive unchanged, and for a command's own terminal codes. */
export function printRaw(stream: 'stdout' | 'stderr', text: string | Uint8Array): void {
  standardSinks()[stream].write('radixrun', Buffer.from(text));
}

export function say(message: string): void {
  print('stderr', `radixrun: ${message}\n`);
}

export function report(event: LaunchEvent, line: CommandLine): void {
  if (event.type === 'job-end' && event.outcome === 'detached') {
    const { job, contactFile: dvm } = event;
    if (dvm !== undefined && line.options.contactFile === undefined && !line.json)
      say(`the job's contact file is ${dvm}`);
    return print('stdout', `${line.json ? JSON.stringify({ job, dvm }) : job}\n`);
  }
  switch (event.type) {
    case 'job-queued':
      return standardSinks().stderr.isTerminal ? say(queueLine(event)) : undefined;
    case 'host-lost':
      return say(lossLine(event, nounOf(line.options)));
    case 'hang':
    case 'state-report':
    case 'regrow':
    case 'waiting':
      return say(newsText(event, nounOf(line.options)));
    case 'warning':
      return say(`warning: ${event.message}`);
    case 'isolated':
      return say(
        `all hosts fell silent at once, so the fault may be in this machine's network; waiting up to ${formatDuration(event.outageMs)} (--outage-limit)`,
      );
    case 'log':
      return print('stderr', `[${event.host}] ${event.line}\n`);
    case 'hosts':
      return print(
        line.options.doNotLaunch ? 'stdout' : 'stderr',
        line.json ? hostsAsJson(event) : hostsAsText(event),
      );
    case 'map':
      return showMap(event.ranks, line);
    case 'tasks':
    case 'restart':
    case 'job-end': {
      const message = recoveryMessage(event, line.options);
      return message === '' ? undefined : say(message);
    }
    default:
      return undefined;
  }
}

function queueLine({ job, ahead }: Extract<LaunchEvent, { type: 'job-queued' }>): string {
  return `job ${job} waits for slots${ahead === 0 ? '' : `, behind ${counted(ahead, 'other job')}`}`;
}

function lossLine(
  { host, daemon, cause, ranks, heir, heirHost }: Extract<LaunchEvent, { type: 'host-lost' }>,
  noun: string,
): string {
  const gone = ranks.length === 0 ? `no ${noun}` : numbered(noun, ranks);
  const seat =
    heir === null
      ? 'it had no children, so nobody took its place'
      : `${heirHost} (daemon ${heir}) took its place`;
  return `lost ${host}: daemon ${daemon} is ${NOTICED[cause]}; ${gone} went with it; ${seat}`;
}

function showMap(ranks: readonly MappedRank[], { options, display, json }: CommandLine): void {
  if (!options.doNotLaunch && !display) return;
  const stream = options.doNotLaunch ? 'stdout' : 'stderr';
  const commands = (options.programs ?? []).map(({ command }) => command?.[0] ?? '');
  if (json) print(stream, mapAsJson(ranks, options.gpusPerRank));
  else
    print(
      stream,
      display === 'bindings' ? bindingsAsText(ranks) : mapAsText(ranks, commands, options.gpusPerRank),
    );
}
