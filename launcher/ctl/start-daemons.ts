/** Starts a DVM's daemons, for `start` and `grow`. */
import { TEXT } from '../../daemon/cli/kinds.ts';
import { checkOptions } from '../../daemon/cli/option.ts';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import { CLIENT_LIMITS } from '../../lib/jobs/remote/limits.ts';
import type { HostSettings } from '../../lib/jobs/serving/membership.ts';
import { LaunchProgress } from '../cli/progress.ts';
import type { DaemonStarter, HostAccess } from '../daemons/daemon-starter.ts';
import type { HostFailure } from '../daemons/start-error.ts';
import type { LocatedClient } from '../dvm-client/located-client.ts';
import { within } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import { LOG_OPTIONS, REACH_OPTIONS } from '../options/declared/daemons.ts';
import { withLaunchErrors } from '../options/values.ts';
import { standardSinks } from '../stdio/open-sinks.ts';

/** How the hosts are reached. The contact file keeps it, so that `grow` need not be told again. */
export interface Reach extends HostAccess {
  readonly logDirectory?: string | undefined;
}

const REACH_FIELDS = { ...REACH_OPTIONS, ...LOG_OPTIONS, logDirectory: { kind: TEXT } };

/** Picks the fields of a `Reach` from a larger object of options. */
export function reachIn(options: Reach): Reach {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(REACH_FIELDS, name)));
}

/** Checks and returns the `Reach` that the contact file at `path` holds. */
export function reachOf({ reach }: Contact, path: string): Reach {
  within(path, () => withLaunchErrors(() => checkOptions(REACH_FIELDS, reach ?? {}, 'its "reach"')));
  return reach ?? {};
}

/** A daemon to start: its rank in the overlay, and its host. */
export interface NewDaemon {
  readonly rank: number;
  readonly host: Host;
}

export function hostSettingsOf(daemons: readonly NewDaemon[]): Record<number, HostSettings> {
  return Object.fromEntries(daemons.map(({ rank, host: { local: _local, ...host } }) => [rank, host]));
}

/** Resolves once each daemon's host is in the DVM's pool of hosts, or has failed to start. */
export async function startDaemons(
  dvm: LocatedClient,
  starter: DaemonStarter,
  daemons: readonly NewDaemon[],
  { logDirectory }: Reach,
): Promise<{ added: string[]; failed: HostFailure[] }> {
  const { secret, home } = dvm.located.contact;
  const contacts = dvm.roster.members.slice(0, CLIENT_LIMITS.joinContacts).map(({ address }) => address);
  const order = { hosts: hostSettingsOf(daemons), logDirectory };
  const progress = new LaunchProgress(standardSinks().stderr, 'radixctl');
  const failures = new Map<NewDaemon, HostFailure>();
  const starts = starter.start(
    daemons,
    { secret, contacts, launcherHosts: home.addresses, dvm: order },
    undefined,
    ({ rank, host }, bytes, totalBytes) =>
      progress.update({ type: 'send-node', daemon: rank, host: host.name, bytes, totalBytes }),
  );
  await Promise.all(
    daemons.map(async (daemon, index) => {
      const who = { daemon: daemon.rank, host: daemon.host.name };
      progress.update({ type: 'daemon-start', ...who });
      const start = await starts[index];
      const failure = start?.state === 'up' ? await untilInPool(dvm, daemon, start.pid) : start?.message;
      if (failure === undefined) return progress.update({ type: 'daemon-up', ...who, pid: 0 });
      failures.set(daemon, { host: who.host, message: failure });
      progress.update({ type: 'host-failed', ...who, message: failure });
    }),
  ).finally(() => progress.update({ type: 'map', ranks: [] }));
  const added = daemons.filter((daemon) => !failures.has(daemon)).map(({ host }) => host.name);
  return { added, failed: [...failures.values()] };
}

/**
 * A daemon says that it is up as it joins, a moment before its host is in the pool. Resolves to the reason if the
 * daemon dies in between.
 */
async function untilInPool(
  dvm: LocatedClient,
  { rank, host }: NewDaemon,
  pid: number,
): Promise<string | undefined> {
  const isInPool = (): boolean => dvm.roster.hosts.some((each) => each.daemon === rank && each.pid === pid);
  const isMember = (): boolean => dvm.roster.members.some(({ daemon }) => daemon === rank);
  // After the sync, the roster is no older than the view that admitted it.
  if (!isInPool() && !isMember()) await dvm.call({ type: 'sync' });
  await dvm.until(() => isInPool() || !isMember());
  return isInPool() ? undefined : `the daemon on ${host.name} died as it started`;
}
