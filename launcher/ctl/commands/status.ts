import { setTimeout as sleep } from 'node:timers/promises';
import { SWITCH } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { printableLine } from '../../../daemon/cli/printable.ts';
import { type DvmClient, DvmLost } from '../../../lib/jobs/remote/client.ts';
import type { DvmStatus, HostStatus, JobStatus } from '../../../lib/jobs/serving/protocol.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { printRaw } from '../../cli/report.ts';
import { standardSinks } from '../../stdio/open-sinks.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { age, table } from '../text.ts';

const WATCH_MS = 1000;
/** A job on more hosts than this shows their count in place of their names. */
const NAMED_HOSTS = 4;

const OPTIONS = {
  watch: { names: ['w', 'watch'], kind: SWITCH, help: 'Keep it live' },
} satisfies OptionTable;

export const STATUS_COMMAND: Command<typeof OPTIONS> = {
  name: 'status',
  operands: '',
  summary: 'Draw the tree with its hosts, slots and jobs',
  details: 'Where the output is no terminal, or with --json, --watch prints the status each second.',
  options: OPTIONS,
  run: (invocation) =>
    withDvm(invocation, async (dvm) => {
      if (invocation.values.watch) return watch(invocation, dvm);
      const status = await dvm.call({ type: 'status' });
      show(invocation, status, statusLines(status).join('\n'));
      return 0;
    }),
};

async function watch(invocation: Invocation, dvm: DvmClient): Promise<number> {
  const { stdout } = standardSinks();
  const redraws = stdout.isTerminal && !invocation.json && process.env.TERM !== 'dumb';
  try {
    for (;;) {
      const status = await dvm.call({ type: 'status' });
      if (redraws) printRaw('stdout', frameOf(statusLines(status).map(printableLine)));
      else show(invocation, status, `${statusLines(status).join('\n')}\n`);
      await Promise.all([stdout.flush(), sleep(WATCH_MS)]);
    }
  } catch (error) {
    if (!(error instanceof DvmLost && error.hasEnded)) throw error;
    say(error.message);
    return 0;
  }
}

/** Draws over the last frame, cut to the window. It leaves the terminal in no mode that would need undoing. */
function frameOf(lines: readonly string[]): string {
  const room = Math.max(2, (process.stdout.rows || 24) - 1);
  const shown =
    lines.length > room
      ? [...lines.slice(0, room - 1), `… and ${lines.length - room + 1} more lines`]
      : lines;
  return `\x1b[H\x1b[?7l${shown.join('\x1b[K\n')}\x1b[?7h\x1b[J\n`;
}

function statusLines(status: DvmStatus): string[] {
  const { epoch, radix, strategy, stopping, isolated, hosts, jobs, ended } = status;
  const living = hosts.filter(({ health }) => health !== 'down');
  const sum = (key: 'slots' | 'usedSlots'): number => living.reduce((total, host) => total + host[key], 0);
  const queued = jobs.filter(({ state }) => state === 'queued').length;
  const jobRows = [
    ...ended.map(({ job, status, outcome, command }) => [
      `${job}`,
      status === 0 ? outcome : `${outcome} (${status})`,
      '',
      '',
      '',
      command,
    ]),
    ...jobs.map(jobRow),
  ].sort(([a], [b]) => Number(a) - Number(b));
  return [
    `DVM${stopping ? ' (stopping)' : ''}: epoch ${epoch}, radix ${radix}, ${strategy}; ${living.length} of ${counted(hosts.length, 'daemon')} up`,
    `${sum('usedSlots')} of ${counted(sum('slots'), 'slot')} in use; ${counted(jobs.length - queued, 'job')} running, ${queued} queued`,
    ...(isolated ? ['ISOLATED: this daemon has no majority within reach, and waits for the network'] : []),
    '',
    ...table([['HOST', 'DAEMON', 'HEALTH', 'SLOTS', 'MEMORY', 'PID'], ...treeRows(hosts)]),
    ...(jobRows.length === 0
      ? []
      : ['', ...table([['JOB', 'STATE', 'RANKS', 'AGE', 'HOSTS', 'COMMAND'], ...jobRows])]),
  ];
}

/** Returns the rows of the tree from its root, and below them the hosts that are down. */
function treeRows(hosts: readonly HostStatus[]): string[][] {
  const children = new Map<number | null, HostStatus[]>();
  for (const host of hosts) children.set(host.parent, [...(children.get(host.parent) ?? []), host]);
  const branch = (host: HostStatus, prefix: string, indent: string): string[][] => [
    hostRow(host, prefix),
    ...(children.get(host.daemon) ?? []).flatMap((child, index, all) =>
      index < all.length - 1
        ? branch(child, `${indent}├─ `, `${indent}│  `)
        : branch(child, `${indent}└─ `, `${indent}   `),
    ),
  ];
  return (children.get(null) ?? [])
    .toSorted((a, b) => Number(a.health === 'down') - Number(b.health === 'down'))
    .flatMap((host) => branch(host, '', ''));
}

function hostRow(
  { host, daemon, health, cause, slots, usedSlots, vitals, pid }: HostStatus,
  prefix: string,
): string[] {
  return [
    prefix + host,
    `${daemon}`,
    health === 'down' && cause ? `down (${cause})` : health,
    slots === 0 ? '-' : `${usedSlots}/${slots}`,
    vitals ? `${Math.round(vitals.residentBytes / 2 ** 20)} MiB` : '-',
    `${pid ?? '-'}`,
  ];
}

function jobRow({ job, state, detached, runningRanks, size, ageMs, hosts, command }: JobStatus): string[] {
  const where = hosts.length > NAMED_HOSTS ? counted(hosts.length, 'host') : hosts.join(',');
  return [
    `${job}`,
    detached ? `${state}, detached` : state,
    `${runningRanks}/${size}`,
    age(ageMs),
    where,
    command,
  ];
}
