/** Finds the hosts that a command line of radixctl means, by whichever names it calls them. */
import type { Roster, RosterHost } from '../../lib/jobs/serving/protocol.ts';
import type { AgentOptions } from '../agents/agent.ts';
import { LaunchError } from '../errors.ts';
import { withHostsLookedUp } from '../hosts/identity/directory.ts';
import type { HostEntry } from '../hosts/names.ts';
import { type Host, HostResolver, type PoolOptions } from '../hosts/pool.ts';
import type { ProgramHostOptions } from '../hosts/sources/source.ts';
import { withPipesRead } from '../hosts/text-file.ts';
import { say } from './command.ts';

/** Without a source of hosts it gives this machine. One of `known` keeps its name, however it is called here. */
export async function resolveHosts(
  options: PoolOptions & AgentOptions,
  program: ProgramHostOptions,
  known: readonly HostEntry[] = [],
): Promise<{ hosts: readonly Host[]; resolver: HostResolver }> {
  const files = program.hostfile === undefined ? [] : [[program.hostfile, 'hostfile'] as const];
  const readFile = await withPipesRead(files, new AbortController().signal);
  const { warnings, ...found } = await withHostsLookedUp(options, (directory) => {
    for (const host of known) directory.add(host);
    const resolver = new HostResolver({ ...options, readFile, directory }, process.env);
    const { hosts } = resolver.named(program) ?? resolver.thisMachine();
    return { hosts, resolver, warnings: resolver.warnings() };
  });
  for (const warning of warnings) say(`warning: ${warning}`);
  return found;
}

/** Each of the DVM's hosts that the entries mean, once. */
export function hostsNamed({ hosts }: Roster, entries: readonly HostEntry[]): Promise<RosterHost[]> {
  // Daemon 0 runs no ranks, and may be on the machine of a host that does. A name then means that host.
  const ordered = hosts.toSorted((a, b) => b.slots - a.slots);
  const byName = new Map(ordered.toReversed().map((host) => [host.name, host]));
  return withHostsLookedUp({}, (directory) => {
    for (const host of ordered) directory.add(host);
    const found = entries.map((entry) => {
      const host = byName.get(directory.namesOf(entry)[0] ?? '');
      if (!host) throw new LaunchError(`${entry.name} is not a host of the DVM: see radixctl status`);
      return host;
    });
    return [...new Set(found)];
  });
}
