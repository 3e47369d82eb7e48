/** Adds hosts to a running DVM, for `grow` and `tend`. */
import { hostname } from 'node:os';
import { isLoopback } from '../../daemon/transport/addresses.ts';
import { parseAddress } from '../../lib/address.ts';
import { CLIENT_LIMITS } from '../../lib/jobs/remote/limits.ts';
import type { HostStatus, Roster } from '../../lib/jobs/serving/protocol.ts';
import { chooseAgent } from '../agents/choose.ts';
import { DaemonStarter } from '../daemons/daemon-starter.ts';
import { type NewDaemon, type Reach, reachOf } from '../daemons/dvm-daemons.ts';
import type { HostFailure } from '../daemons/start-error.ts';
import type { LocatedClient } from '../dvm-client/located-client.ts';
import { LaunchError } from '../errors.ts';
import { parseHostList } from '../hosts/names.ts';
import type { Host } from '../hosts/pool.ts';
import { isThisMachine } from '../hosts/this-machine.ts';
import { type Invocation, say } from './command.ts';
import { resolveHosts } from './hosts.ts';
import { startDaemons } from './start-daemons.ts';

/** Adds the hosts that the command names and that are not up, or if it names none, all that are down. */
export async function addHosts(
  invocation: Invocation,
  dvm: LocatedClient,
  connectTimeoutMs?: number,
): Promise<{ added: string[]; failed: HostFailure[]; wereNamed: boolean }> {
  const { contact, path } = dvm.located;
  if (contact.job === 'attached')
    throw new LaunchError(`${path} is the contact file of a launcher, which finds its own hosts`);
  const reach: Reach = { ...reachOf(contact, path), ...invocation.options };
  const named = await namedHosts(invocation, reach, dvm.roster);
  const health = await settledHealth(dvm, named && new Set(named.map(({ name }) => name)));
  const daemons = withRanks(named ?? downHosts(dvm, health, reach), dvm.roster, health).map(
    ({ rank, host }) => ({
      rank,
      host: { ...host, connectTimeoutMs, local: host.local && canStartHere(dvm) },
    }),
  );
  const isAllLocal = daemons.every(({ host }) => host.local);
  if (!isAllLocal && isOnLoopback(dvm)) {
    throw new LaunchError('this DVM listens on one machine only, so no other host can join it');
  }
  const starter = new DaemonStarter({
    ...reach,
    // Daemons on this machine need no allocation.
    launcher: isAllLocal ? 'local' : reach.launcher,
    // Daemons on this machine must listen beyond loopback too, if the DVM has other hosts.
    thisMachineOnly: isOnLoopback(dvm),
  });
  const { added, failed } = await startDaemons(dvm, starter, daemons, reach).finally(() => starter.detach());
  return { added, failed, wereNamed: named !== undefined };
}

/** Returns undefined if the command names no host. A host that the DVM knows keeps the settings that are not given. */
async function namedHosts(
  { words, program, options }: Invocation,
  reach: Reach,
  roster: Roster,
): Promise<Host[] | undefined> {
  const known = new Map(roster.hosts.filter(({ slots }) => slots > 0).map((host) => [host.name, host]));
  const list = [...words, program.hosts ?? []].flat();
  const hosts = list.length > 0 ? list : undefined;
  if (hosts === undefined && program.hostfile === undefined && options.localHosts === undefined)
    return undefined;
  const { scope } = chooseAgent(reach.launcher);
  const { hosts: found, resolver } = await resolveHosts(
    { ...options, ...reach, ignoreAllocation: scope !== 'allocation' },
    { ...program, hosts },
    [...known.values()],
  );
  if (options.localHosts !== undefined) {
    const last = Math.max(0, ...[...known.keys()].map((name) => Number(/^local(\d+)$/.exec(name)?.[1] ?? 0)));
    return found.map((host, index) => ({ ...host, name: `local${last + index + 1}` }));
  }
  const isRemote = (host: Host): boolean =>
    !known.has(host.name) && !/^local\d+$/.test(host.name) && !isThisMachine(host);
  const remote = scope === 'this-machine' && options.launcher === undefined && found.find(isRemote);
  if (remote) {
    throw new LaunchError(
      `this DVM is on one machine only: for a local daemon named ${remote.name}, add --launcher local`,
    );
  }
  const entries = hosts && program.hostfile === undefined ? resolver.spell(parseHostList(hosts.join())) : [];
  const bare = new Set(entries.filter(({ slots }) => slots === undefined).map(({ name }) => name));
  return found.map((host) => {
    const before = known.get(host.name);
    if (!before) return host;
    const given = Object.entries(host).filter(
      ([key, value]) => value !== undefined && !(key === 'slots' && bare.has(host.name)),
    );
    return { ...hostOf(before, host.local), ...Object.fromEntries(given) };
  });
}

function downHosts({ roster, located }: LocatedClient, health: Health, { launcher }: Reach): Host[] {
  const { scope } = chooseAgent(launcher);
  const isHome = located.contact.home.name === hostname();
  return roster.hosts
    .filter(({ daemon, slots }) => health.get(daemon) === 'down' && (slots > 0 || isHome))
    .map((host) =>
      hostOf(
        host,
        scope === 'this-machine' || ((host.slots === 0 || scope !== 'allocation') && isThisMachine(host)),
      ),
    );
}

function hostOf(known: Roster['hosts'][number], local: boolean): Host {
  const { name, user, port, slots, maxSlots, group, preemptible, memoryBytes, gpus } = known;
  return { name, user, port, slots, maxSlots, group, preemptible, memoryBytes, gpus, local };
}

type Health = ReadonlyMap<number, HostStatus['health']>;

/**
 * Waits until the DVM knows of each named host whether it is up or down. A host that has just been rebooted is still
 * a member until the DVM finds its old daemon gone.
 */
async function settledHealth(dvm: LocatedClient, names: ReadonlySet<string> | undefined): Promise<Health> {
  const deadlineMs = performance.now() + CLIENT_LIMITS.undecidedMs;
  for (let round = 0; ; round++) {
    const { hosts } = await dvm.call({ type: 'status' });
    const undecided = hosts.filter(
      ({ host, health }) => health === 'unresponsive' && (names?.has(host) ?? true),
    );
    if (undecided.length === 0) return new Map(hosts.map(({ daemon, health }) => [daemon, health]));
    const list = undecided.map(({ host }) => host).join(', ');
    if (performance.now() > deadlineMs)
      throw new LaunchError(`the DVM has not given up the silent daemon on ${list}`);
    if (round === 1) say(`waiting for the DVM to hear from ${list}, or to give it up`);
  }
}

/** A host that was down gets its old rank, and a new one the lowest that is free. A host that is up is left out. */
function withRanks(hosts: readonly Host[], roster: Roster, health: Health): NewDaemon[] {
  let next = 1;
  return hosts.flatMap((host) => {
    const known = roster.hosts.find(
      ({ name, slots }) => name === host.name && slots > 0 === (host.slots !== 0),
    );
    if (known && health.get(known.daemon) === 'draining') {
      throw new LaunchError(`${host.name} is being drained: grow it once it has left`);
    }
    if (known) return health.get(known.daemon) === 'down' ? [{ rank: known.daemon, host }] : [];
    while (health.has(next)) next++;
    return [{ rank: next++, host }];
  });
}

/**
 * A daemon that is started without ssh advertises a loopback address. That works only on the machine where the DVM
 * was started, and only if the other daemons are there too, or were told by radixctl start what loopback stands for.
 */
function canStartHere(dvm: LocatedClient): boolean {
  const { home, reach } = dvm.located.contact;
  return home.name === hostname() && (reach !== null || isOnLoopback(dvm));
}

function isOnLoopback({ located, roster }: LocatedClient): boolean {
  return (
    located.contact.home.addresses.length === 0 &&
    roster.members.every(({ address }) => isLoopback(parseAddress(address).host))
  );
}
