import { printableLine } from '../../../daemon/cli/printable.ts';
import { LaunchError } from '../../errors.ts';
import { parseHostList } from '../../hosts/names.ts';
import { type Command, say } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { hostsNamed } from '../hosts.ts';
import type { LogEntry } from '../json.ts';

export const LOGS: Command = {
  name: 'logs',
  operands: '[HOST...]',
  summary: "Show the daemons' latest log lines, in order of time",
  details: 'Each daemon keeps its own, in memory. For logs that outlast it, see radixctl start --log-dir.',
  run: (invocation) =>
    withDvm(invocation, async (dvm) => {
      const { words } = invocation;
      const named =
        words.length === 0 ? undefined : await hostsNamed(dvm.roster, parseHostList(words.join()));
      const daemons = named?.map(({ daemon }) => daemon) ?? null;
      const hostOf = new Map(dvm.roster.hosts.map(({ daemon, name }) => [daemon, name]));
      const logs = await dvm.call({ type: 'logs', daemons });
      const entries = logs
        .flatMap(({ daemon, lines }) =>
          (lines ?? []).map((line) => ({ entry: JSON.parse(line) as LogEntry, daemon })),
        )
        .sort((a, b) => a.entry.time - b.entry.time);
      for (const { entry, daemon } of entries) {
        const host = hostOf.get(daemon) ?? `daemon ${daemon}`;
        show(invocation, { ...entry, from: host }, asText(entry, host));
      }
      const silent = logs
        .filter(({ lines }) => lines === null)
        .map(({ daemon }) => hostOf.get(daemon) ?? daemon);
      if (silent.length === logs.length) throw new LaunchError(`no daemon answers on ${silent.join(', ')}`);
      if (silent.length > 0) say(`warning: no daemon answers on ${silent.join(', ')}`);
      return 0;
    }),
};

const LEVEL_NAMES: Readonly<Record<number, string>> = { 20: 'debug', 30: 'info', 40: 'warn', 50: 'error' };

function asText(
  { level, time, msg, pid: _pid, hostname: _hostname, ...fields }: LogEntry,
  host: string,
): string {
  const details = Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return printableLine(
    [new Date(time).toISOString(), host, `${LEVEL_NAMES[level]}:`, msg, ...details].join(' '),
  );
}
