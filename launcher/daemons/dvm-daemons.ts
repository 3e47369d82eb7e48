// Starts a DVM's daemons: for `radixctl start` and `grow`, and for a detached job that has no DVM.
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { TEXT } from '../../daemon/cli/kinds.ts';
import { checkOptions } from '../../daemon/cli/option.ts';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import type { DvmOrder } from '../../daemon/launched/order.ts';
import { newSecret } from '../../daemon/random.ts';
import { messageOf } from '../../lib/errors.ts';
import { CLIENT_LIMITS } from '../../lib/jobs/remote/limits.ts';
import { type OverlayOptions, resolveSettings } from '../../lib/overlay/options.ts';
import { chooseAgent } from '../agents/choose.ts';
import type { StartFailure, TargetHost } from '../agents/shared/types.ts';
import type { Located } from '../dvm-client/locate.ts';
import { LocatedClient } from '../dvm-client/located-client.ts';
import { LaunchError, withCause, within } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import { LOG_OPTIONS, REACH_OPTIONS } from '../options/declared/daemons.ts';
import { withLaunchErrors } from '../options/values.ts';
import type { Emit } from '../run/events.ts';
import type { HostStart } from './cluster.ts';
import { companionAmong } from './companion.ts';
import { DaemonStarter, type HostAccess } from './daemon-starter.ts';
import { launcherHosts } from './interfaces.ts';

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
  readonly host: Host & TargetHost;
}

export interface DvmPlan {
  /** Where its contact file will be. */
  readonly path: string;
  /** Each gets a rank reserved, from 1 on. */
  readonly hosts: readonly Host[];
  readonly overlay: Pick<OverlayOptions, 'radix' | 'strategy' | 'keepalive' | 'outageMs' | 'survivors'>;
  readonly reach: Reach;
  readonly job?: Contact['job'];
}

/**
 * Starts daemon 0, which runs no ranks. The DVM ends when `dvm` is closed, unless the call `hold` has released it
 * first. `starter` must then be detached or closed.
 */
export async function foundDvm({
  path,
  hosts,
  overlay,
  reach,
  job,
}: DvmPlan): Promise<{ dvm: LocatedClient; starter: DaemonStarter }> {
  const { radix, strategy, keepalive, outageMs, survivors = 'majority' } = overlay;
  const [size, companion] = [hosts.length + 1, companionAmong(hosts)];
  const founds = { radix, strategy, keepalive, outageMs, size, survivors, companion };
  withCause('', () => resolveSettings(founds));
  const thisMachineOnly = chooseAgent(reach.launcher).scope === 'this-machine';
  const starter = new DaemonStarter({ ...reach, thisMachineOnly });
  const secret = newSecret();
  const first = [{ rank: 0, host: { name: hostname(), slots: 0, local: true } }];
  let dvm: LocatedClient | undefined;
  try {
    const order = { ...orderFor(first, reach, { path, contact: { job } }), founds };
    const started = await starter.start(first, { secret, contacts: [], dvm: order })[0];
    if (started?.state !== 'up') throw new LaunchError(started?.message);
    const home = { name: hostname(), addresses: thisMachineOnly ? [] : launcherHosts(reach) };
    dvm = await LocatedClient.connect({
      path,
      contact: { secret, members: [started.address], home, reach, job },
    });
    await dvm.call({ type: 'hold', held: true });
    return { dvm, starter };
  } catch (error) {
    dvm?.close();
    await starter.close();
    throw error;
  }
}

/** Gives a promise for each daemon, which resolves once its host is in the DVM's pool or has failed. None rejects. */
export function startInDvm(
  dvm: LocatedClient,
  starter: DaemonStarter,
  daemons: readonly NewDaemon[],
  { reach, emit, signal }: { reach: Reach; emit: Emit; signal?: AbortSignal | undefined },
): Promise<HostStart>[] {
  const { secret, home } = dvm.located.contact;
  const contacts = dvm.roster.members.slice(0, CLIENT_LIMITS.joinContacts).map(({ address }) => address);
  const rendezvous = {
    secret,
    contacts,
    launcherHosts: home.addresses,
    dvm: orderFor(daemons, reach, dvm.located),
  };
  const starts = starter.start(daemons, rendezvous, signal, ({ rank, host }, bytes, totalBytes) =>
    emit({ type: 'send-node', daemon: rank, host: host.name, bytes, totalBytes }),
  );
  return daemons.map(async (daemon, index): Promise<HostStart> => {
    const who = { daemon: daemon.rank, host: daemon.host.name };
    const fail = (failure: StartFailure): StartFailure => {
      emit({ type: 'host-failed', ...who, message: failure.message });
      return failure;
    };
    emit({ type: 'daemon-start', ...who });
    const start = await (starts[index] as (typeof starts)[number]);
    if (start.state !== 'up') return fail(start);
    const message = await untilInPool(dvm, daemon, start.pid).catch(messageOf);
    if (message !== undefined) return fail({ state: 'failed', kind: 'other', message, output: '' });
    emit({ type: 'daemon-up', ...who, pid: start.pid });
    return { state: 'up', daemon: daemon.rank };
  });
}

function orderFor(
  daemons: readonly NewDaemon[],
  { logDirectory }: Reach,
  { path, contact }: Pick<Located, 'path'> & { contact: Pick<Contact, 'job'> },
): DvmOrder {
  return {
    hosts: Object.fromEntries(
      daemons.map(({ rank, host: { local: _local, connectTimeoutMs: _limit, ...host } }) => [rank, host]),
    ),
    logDirectory,
    resultBeside: contact.job && resolve(path),
  };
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
