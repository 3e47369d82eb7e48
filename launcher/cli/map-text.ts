import { counted, runsOf } from '../../lib/jobs/text.ts';
import type { LaunchEvents, MappedRank } from '../run/events.ts';

type HostsEvent = LaunchEvents['hosts'][0];

export function hostsAsJson({ hosts }: HostsEvent): string {
  return `${JSON.stringify({ hosts })}\n`;
}

/** The hosts are written as the lines of a hostfile. */
export function hostsAsText({ hosts }: HostsEvent): string {
  const lines = hosts.map(({ name, slots, maxSlots }) => {
    const size = slots === undefined ? '# a slot for each core' : `slots=${slots}`;
    return `  ${name} ${size}${maxSlots === undefined ? '' : ` max_slots=${maxSlots}`}\n`;
  });
  return `${counted(hosts.length, 'host')} to run on\n${lines.join('')}`;
}

export function mapAsJson(ranks: readonly MappedRank[], gpus?: number): string {
  return `${JSON.stringify({ ranks: ranks.map(({ rank, host, cpus }) => ({ rank, host, cpus, gpus })) })}\n`;
}

/** Lists the ranks under their hosts. `commands` are the job's programs, and each rank has `gpus` GPUs. */
export function mapAsText(ranks: readonly MappedRank[], commands: readonly string[], gpus?: number): string {
  const withGpus = gpus ? `, with ${counted(gpus, 'GPU')}` : '';
  const byHost = new Map<string, string[]>();
  for (const { rank, host, program, cpus } of ranks) {
    const lines = byHost.get(host) ?? [];
    byHost.set(host, lines);
    lines.push(
      `  rank ${rank}: ${commands[program]}${cpus ? `, on CPUs ${cpuList(cpus)}` : ''}${withGpus}\n`,
    );
  }
  const sections = [...byHost].map(
    ([host, lines]) => `${host}: ${counted(lines.length, 'rank')}\n${lines.join('')}`,
  );
  return `${counted(ranks.length, 'rank')} on ${counted(byHost.size, 'host')}\n${sections.join('')}`;
}

export function bindingsAsText(ranks: readonly MappedRank[]): string {
  const line = ({ rank, host, cpus }: MappedRank): string =>
    `rank ${rank} on ${host} is ${cpus ? `bound to CPUs ${cpuList(cpus)}` : 'not bound'}\n`;
  return ranks.map(line).join('');
}

/** Writes the CPUs as taskset does: `0-3,8`. */
function cpuList(cpus: readonly number[]): string {
  return runsOf(cpus).join(',');
}
