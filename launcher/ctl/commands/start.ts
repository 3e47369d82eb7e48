import { accessSync, constants, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import { choice, TEXT } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { SURVIVORS } from '../../../daemon/cli/shared-options.ts';
import { newSecret } from '../../../daemon/random.ts';
import { addressesOf, type Contact, writeContact } from '../../../daemon/dvm/contact-file.ts';
import { newContactPath, register } from '../../../daemon/dvm/registry.ts';
import { messageOf } from '../../../lib/errors.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { type OverlayOptions, resolveSettings } from '../../../lib/overlay/options.ts';
import { chooseAgent } from '../../agents/choose.ts';
import { override } from '../../cli/draft.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from '../../cli/flags/daemons.ts';
import { HOST_FLAGS } from '../../cli/flags/hosts.ts';
import { MCA_FLAGS, PRTEMCA_FLAG } from '../../cli/flags/mca.ts';
import { companionAmong } from '../../daemons/companion.ts';
import { DaemonStarter } from '../../daemons/daemon-starter.ts';
import { launcherHosts } from '../../daemons/interfaces.ts';
import { startError } from '../../daemons/start-error.ts';
import { conditionAt, open } from '../../dvm-client/locate.ts';
import { LocatedClient } from '../../dvm-client/located-client.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show } from '../dvm.ts';
import { resolveHosts } from '../hosts.ts';
import { hostSettingsOf, type Reach, reachIn, startDaemons } from '../start-daemons.ts';

const OPTIONS = {
  survivors: { ...SURVIVORS, kind: choice(['majority', 'quorum']), default: 'majority' },
  logDirectory: {
    names: ['log-dir'],
    kind: TEXT,
    placeholder: 'DIR',
    help: "Also write each daemon's log to a file in DIR, on its host",
  },
} satisfies OptionTable;

export const START: Command<typeof OPTIONS> = {
  name: 'start',
  operands: '',
  summary: 'Start a DVM: daemons that stay, and run many jobs',
  details: `It returns once the DVM is ready. If a host fails, nothing is left running.

Examples:
  radixctl start --dvm my.dvm --host 'node[1-8]:4'
  radixrun --dvm my.dvm -n 8 ./solver
  radixctl stop`,
  options: OPTIONS,
  groups: [HOST_FLAGS, REACH_FLAGS, OVERLAY_FLAGS, { ...MCA_FLAGS, options: [PRTEMCA_FLAG] }],
  readsMcaEnvironment: true,
  run: start,
};

async function start(invocation: Invocation<typeof OPTIONS>): Promise<number> {
  const options = override({ ...invocation.fromMca }, invocation.options);
  const { program } = invocation;
  // Otherwise the environment may name them.
  const namesHosts = (program.hosts ?? program.hostfile ?? options.localHosts) !== undefined;
  const { hosts, resolver } = await resolveHosts(options, namesHosts ? program : options);
  const { radix, strategy, keepalive, outageMs } = options;
  const { survivors, logDirectory } = invocation.values;
  const [size, companion] = [hosts.length + 1, companionAmong(hosts)];
  const founds = { radix, strategy, keepalive, outageMs, size, survivors, companion };
  withCause('', () => resolveSettings(founds));
  const reach = reachIn({
    ...options,
    launcher: resolver.agent.name,
    logDirectory: logDirectory && resolve(logDirectory),
  });
  const starter = new DaemonStarter({ ...reach, thisMachineOnly: resolver.agent.scope === 'this-machine' });
  const path = options.dvm ?? withCause('name a place for the contact file with --dvm: ', newContactPath);
  await checkVacant(path);

  let dvm: LocatedClient | undefined;
  try {
    const contact = await startFounder(starter, founds, reach);
    dvm = await LocatedClient.connect({ path, contact });
    await dvm.call({ type: 'hold', held: true });
    const { failed } = await startDaemons(
      dvm,
      starter,
      hosts.map((host, index) => ({ rank: index + 1, host })),
      reach,
    );
    if (failed.length > 0) throw startError(failed);
    await checkVacant(path);
    const members = addressesOf(dvm.roster);
    withCause(`cannot write the contact file ${path}: `, () => writeContact(path, { ...contact, members }));
    await dvm.call({ type: 'hold', held: false });
  } catch (error) {
    // A DVM ends when the client that holds it hangs up, so this ends the daemons that did start.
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
async function startFounder(starter: DaemonStarter, founds: OverlayOptions, reach: Reach): Promise<Contact> {
  const secret = newSecret();
  const first = [{ rank: 0, host: { name: hostname(), slots: 0, local: true } }];
  const dvm = { hosts: hostSettingsOf(first), logDirectory: reach.logDirectory, founds };
  const started = await starter.start(first, { secret, contacts: [], dvm })[0];
  if (started?.state !== 'up') throw new LaunchError(started?.message);
  const addresses = chooseAgent(reach.launcher).scope === 'this-machine' ? [] : launcherHosts(reach);
  return { secret, members: [started.address], home: { name: hostname(), addresses }, reach };
}

/** Refuses a path that is in use. The only file that may be replaced is that of a DVM that has surely ended. */
async function checkVacant(path: string): Promise<void> {
  const stats = withCause(`cannot write the contact file ${path}: `, () => {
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

function announce(invocation: Invocation, path: string, { roster }: LocatedClient): void {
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

/** Turns any error of `action` into a LaunchError that has `prefix` before its cause. */
function withCause<T>(prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new LaunchError(prefix + systemCause(error));
  }
}
