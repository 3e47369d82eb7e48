/** Starting a DVM's daemons, for `start` and `grow`. */
import type { Contact } from '../../../daemon/dvm/contact-file.ts';
import type { HostOrder } from '../../../daemon/dvm/server.ts';
import type { DaemonStarter, HostAccess, HostFailure } from '../../agents/index.ts';
import { OVERLAY_CHECKS } from '../../options/check-options.ts';
import * as is from '../../options/checks.ts';
import { LaunchProgress } from '../../cli/progress.ts';
import type { DvmClient } from '../../dvm-client/client.ts';
import { CLIENT_LIMITS } from '../../dvm-client/limits.ts';
import { within } from '../../errors.ts';
import type { Host } from '../../hosts/pool.ts';
import { standardOutlets } from '../../stdio/outlets.ts';

/** How the hosts are reached. The contact file keeps it, so that `grow` need not be told again. */
export interface Reach extends HostAccess {
  readonly logDirectory?: string | undefined;
}

const {
  radix: _radix,
  strategy: _strategy,
  keepalive: _keepalive,
  ...REACH_CHECKS
} = { ...OVERLAY_CHECKS, logDirectory: is.word };

export function reachIn(options: Reach): Reach {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(REACH_CHECKS, name)));
}

export interface Recruit {
  readonly rank: number;
  readonly host: Host;
}

export function reachOf({ reach }: Contact, path: string): Reach {
  within(path, () => is.checkFields(reach ?? {}, REACH_CHECKS, 'its "reach"'));
  return reach ?? {};
}

export function ordersFor(recruits: readonly Recruit[]): Record<number, HostOrder> {
  return Object.fromEntries(recruits.map(({ rank, host: { local: _local, ...host } }) => [rank, host]));
}

/** Resolves once each is in the DVM's pool or has failed. */
export async function enlist(
  dvm: DvmClient,
  starter: DaemonStarter,
  recruits: readonly Recruit[],
  { logDirectory }: Reach,
): Promise<{ added: string[]; failed: HostFailure[] }> {
  const { secret, home } = dvm.located.contact;
  const contacts = dvm.roster.members.slice(0, CLIENT_LIMITS.joinContacts).map(({ address }) => address);
  const order = { hosts: ordersFor(recruits), logDirectory };
  const progress = new LaunchProgress(standardOutlets().stderr, 'radixctl');
  const failures = new Map<Recruit, HostFailure>();
  const starts = starter.start(recruits, { secret, contacts, launcherHosts: home.addresses, dvm: order });
  await Promise.all(
    recruits.map(async (recruit, index) => {
      const who = { daemon: recruit.rank, host: recruit.host.name };
      progress.update({ type: 'daemon-start', ...who });
      const start = await starts[index];
      const failure = start?.state === 'up' ? await untilEnlisted(dvm, recruit, start.pid) : start?.message;
      if (failure === undefined) return progress.update({ type: 'daemon-up', ...who, pid: 0 });
      failures.set(recruit, { host: who.host, message: failure });
      progress.update({ type: 'host-failed', ...who, message: failure });
    }),
  ).finally(() => progress.update({ type: 'map', ranks: [] }));
  const added = recruits.filter((recruit) => !failures.has(recruit)).map(({ host }) => host.name);
  return { added, failed: [...failures.values()] };
}

/** A daemon says that it is up as it joins, a moment before it has a place in the pool. */
async function untilEnlisted(
  dvm: DvmClient,
  { rank, host }: Recruit,
  pid: number,
): Promise<string | undefined> {
  const isEnlisted = (): boolean => dvm.roster.hosts.some((each) => each.daemon === rank && each.pid === pid);
  const isMember = (): boolean => dvm.roster.members.some(({ daemon }) => daemon === rank);
  // After the sync, the roster is no older than the view that admitted it.
  if (!isEnlisted() && !isMember()) await dvm.call({ type: 'sync' });
  await dvm.until(() => isEnlisted() || !isMember());
  return isEnlisted() ? undefined : `the daemon on ${host.name} died as it started`;
}
