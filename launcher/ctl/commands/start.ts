import { accessSync, constants, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import { newSecret } from '../../../daemon/daemon.ts';
import { addressesOf, type Contact, writeContact } from '../../../daemon/dvm/contact-file.ts';
import { newContactPath, register } from '../../../daemon/dvm/registry.ts';
import { messageOf } from '../../../lib/errors.ts';
import { counted } from '../../../lib/jobs/words.ts';
import { type OverlayOptions, resolveSettings } from '../../../lib/overlay/options.ts';
import { createStarter, type DaemonStarter, startError } from '../../agents/index.ts';
import { launcherHosts } from '../../agents/interfaces.ts';
import { HOST_FLAGS } from '../../cli/flags/hosts.ts';
import { MCA_FLAGS, overlay } from '../../cli/flags/mca.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from '../../cli/flags/overlay.ts';
import { DvmClient } from '../../dvm-client/client.ts';
import { conditionAt, open } from '../../dvm-client/locate.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { HostSource } from '../../hosts/pool.ts';
import { type Command, type Invocation, own, say } from '../command.ts';
import { show } from './command.ts';
import { enlist, ordersFor, type Reach, reachIn } from './daemons.ts';

export const START: Command = {
  name: 'start',
  operands: '',
  summary: 'Start a DVM: daemons that stay, and run many jobs',
  details: `It returns once the DVM is ready. If a host fails, nothing is left running.

Examples:
  radixctl start --dvm my.dvm --host 'node[1-8]:4'
  radixrun --dvm my.dvm -n 8 ./solver
  radixctl stop`,
  options: [own('log-dir', ['DIR'], "Also write each daemon's log to a file in DIR, on its host")],
  groups: [HOST_FLAGS, REACH_FLAGS, OVERLAY_FLAGS, { ...MCA_FLAGS, options: MCA_FLAGS.options.slice(0, 1) }],
  run: start,
};

async function start(invocation: Invocation): Promise<number> {
  const options = overlay({ ...invocation.defaults }, invocation.options);
  const source = new HostSource(options, process.env);
  const { hosts } = source.named(invocation.program) ?? source.thisMachine();
  const { radix, strategy, keepalive } = options;
  const founds = { radix, strategy, keepalive, size: hosts.length + 1, survivors: 'majority' } as const;
  explained('', () => resolveSettings(founds));
  const logDirectory = invocation.given.get('log-dir');
  const reach = reachIn({
    ...options,
    launcher: source.launcher,
    logDirectory: logDirectory && resolve(logDirectory),
  });
  const starter = createStarter({ ...reach, thisMachineOnly: source.launcher === 'local' });
  const path = options.dvm ?? explained('name a place for the contact file with --dvm: ', newContactPath);
  await checkVacant(path);

  let dvm: DvmClient | undefined;
  try {
    const contact = await found(starter, founds, reach);
    dvm = await DvmClient.connect({ path, contact });
    await dvm.call({ type: 'hold', held: true });
    const { failed } = await enlist(
      dvm,
      starter,
      hosts.map((host, index) => ({ rank: index + 1, host })),
      reach,
    );
    if (failed.length > 0) throw startError(failed);
    await checkVacant(path);
    const members = addressesOf(dvm.roster);
    explained(`cannot write the contact file ${path}: `, () => writeContact(path, { ...contact, members }));
    await dvm.call({ type: 'hold', held: false });
  } catch (error) {
    // The hold ends the daemons that did start.
    dvm?.close();
    await starter.close();
    throw error;
  }
  starter.detach();
  dvm.close();
  announce(invocation, path, dvm);
  return 0;
}

/** Starts daemon 0, which runs no ranks. */
async function found(starter: DaemonStarter, founds: OverlayOptions, reach: Reach): Promise<Contact> {
  const secret = newSecret();
  const first = [{ rank: 0, host: { name: hostname(), slots: 0, local: true } }];
  const dvm = { hosts: ordersFor(first), logDirectory: reach.logDirectory, founds };
  const started = await starter.start(first, { secret, contacts: [], dvm })[0];
  if (started?.state !== 'up') throw new LaunchError(started?.message);
  const addresses = reach.launcher === 'local' ? [] : launcherHosts(reach);
  return { secret, members: [started.address], home: { name: hostname(), addresses }, reach };
}

/** Only the contact file of a DVM that has surely ended is replaced. */
async function checkVacant(path: string): Promise<void> {
  const stats = explained(`cannot write the contact file ${path}: `, () => {
    accessSync(dirname(resolve(path)), constants.W_OK);
    return statSync(path, { throwIfNoEntry: false });
  });
  if (!stats || (stats.isFile() && stats.size === 0)) return;
  open(path);
  const condition = await conditionAt(path);
  if (condition === 'stale') return;
  throw new LaunchError(
    condition === 'running'
      ? `the DVM in ${path} is running: end it with radixctl stop, or name another file`
      : `the DVM in ${path} may still be running, but cannot be asked: remove the file, or name another`,
  );
}

function announce(invocation: Invocation, path: string, { roster }: DvmClient): void {
  try {
    register(path);
  } catch (error) {
    say(`warning: the DVM could not be listed (${messageOf(error)}), so each command needs --dvm`);
  }
  const hosts = roster.hosts.filter(({ slots }) => slots > 0);
  const slots = hosts.reduce((sum, host) => sum + host.slots, 0);
  show(
    invocation,
    { dvm: resolve(path), slots, hosts: hosts.map(({ name }) => name) },
    `DVM ready: ${counted(slots, 'slot')} on ${counted(hosts.length, 'host')}; its contact file is ${path}`,
  );
}

function explained<T>(prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new LaunchError(prefix + systemCause(error));
  }
}
