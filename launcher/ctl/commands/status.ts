import { setTimeout as sleep } from 'node:timers/promises';
import { SWITCH } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { printableLine } from '../../../daemon/cli/printable.ts';
import type { StoredJob } from '../../../daemon/dvm/result-file.ts';
import { type DvmClient, DvmLost } from '../../../lib/jobs/remote/client.ts';
import type { DvmStatus, HostStatus, JobStatus } from '../../../lib/jobs/serving/protocol.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { printRaw } from '../../cli/report.ts';
import { standardSinks } from '../../stdio/open-sinks.ts';
import { withAnyJob } from '../any-job.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show } from '../dvm.ts';
import { rankLines } from '../rank-table.ts';
import { age, mebibytes, table } from '../text.ts';

const WATCH_MS = 1000;
/** A job on more hosts than this shows their count in place of their names. */
const NAMED_HOSTS = 4;

const OPTIONS = {
  watch: { names: ['w', 'watch'], kind: SWITCH, help: 'Keep it live' },
  ranks: { names: ['ranks'], kind: SWITCH, help: 'Add a row for each rank, with what it is doing' },
} satisfies OptionTable;

export const STATUS_COMMAND: Command<typeof OPTIONS> = {
  name: 'status',
  operands: '',
  summary: 'Draw the tree with its hosts, slots and jobs',
  details: 'Where the output is no terminal, or with --json, --watch prints the status each second.',
  options: OPTIONS,
  run: (invocation) =>
    withAnyJob(invocation, undefined, {
      async live(dvm) {
        if (invocation.values.watch) return watch(invocation, dvm);
        const status = await dvm.call({ type: 'status', ranks: invocation.values.ranks });
        show(invocation, status, statusLines(status).join('\n'));
        return 0;
      },
      ended(stored) {
        const status = statusOfEnded(stored);
        show(invocation, status, jobLines(status).join('\n'));
        return 0;
      },
    }),
};

/** Of a job whose daemons have gone. */
function statusOfEnded({ result: { job, status, outcome, message }, command }: StoredJob): DvmStatus {
  const nothing = {
    epoch: 0,
    root: 0,
    radix: 0,
    strategy: '',
    stopping: true,
    isolated: false,
    hosts: [],
    jobs: [],
  };
  return { ...nothing, ended: [{ job, status, outcome, message, command }], outcomes: { [outcome]: 1 } };
}

async function watch(invocation: Invocation<typeof OPTIONS>, dvm: DvmClient): Promise<number> {
  const { stdout } = standardSinks();
  const redraws = stdout.isTerminal && !invocation.json && process.env.TERM !== 'dumb';
  try {
    for (;;) {
      const status = await dvm.call({ type: 'status', ranks: invocation.values.ranks });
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
  const { launcher, epoch, radix, strategy, stopping, isolated, hosts, jobs } = status;
  const living = hosts.filter(({ health }) => health !== 'down');
  const sum = (key: 'slots' | 'usedSlots' | 'gpus' | 'usedGpus'): number =>
    living.reduce((total, host) => total + host[key], 0);
  const queued = jobs.filter(({ state }) => state === 'queued').length;
  const hasGpus = hosts.some(({ gpus }) => gpus > 0);
  const gpus = hasGpus ? ` and ${sum('usedGpus')} of ${counted(sum('gpus'), 'GPU')}` : '';
  const head = ['HOST', 'DAEMON', 'HEALTH', 'SLOTS', 'GPUS', 'MEMORY', 'PID'];
  // A launcher knows nothing of its daemons' processes.
  const isShown = (_: string, column: number): boolean =>
    head[column] === 'GPUS' ? hasGpus : !launcher || column < head.indexOf('MEMORY');
  const jobTable = jobLines(status);
  return [
    launcher
      ? `Launcher: pid ${launcher.pid} on ${launcher.host}; ${living.length} of ${counted(hosts.length, 'host')} up`
      : `DVM${stopping ? ' (stopping)' : ''}: epoch ${epoch}, radix ${radix}, ${strategy}; ${living.length} of ${counted(hosts.length, 'daemon')} up`,
    `${sum('usedSlots')} of ${counted(sum('slots'), 'slot')}${gpus} in use; ${counted(jobs.length - queued, 'job')} running, ${queued} queued`,
    ...(isolated ? ['ISOLATED: this daemon has no majority within reach, and waits for the network'] : []),
    '',
    ...table([head, ...treeRows(hosts)].map((row) => row.filter(isShown))),
    ...(jobTable.length === 0 ? [] : ['', ...jobTable]),
    ...rankLines(jobs),
  ];
}

function jobLines({ jobs, ended }: DvmStatus): string[] {
  const rows = [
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
  return rows.length === 0 ? [] : table([['JOB', 'STATE', 'RANKS', 'AGE', 'HOSTS', 'COMMAND'], ...rows]);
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
  { host, daemon, health, cause, slots, usedSlots, gpus, usedGpus, vitals, pid }: HostStatus,
  prefix: string,
): string[] {
  return [
    prefix + host,
    `${daemon}`,
    health === 'down' && cause ? `down (${cause})` : health,
    slots === 0 ? '-' : `${usedSlots}/${slots}`,
    gpus === 0 ? '-' : `${usedGpus}/${gpus}`,
    vitals ? mebibytes(vitals.residentBytes) : '-',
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
