import { resolve } from 'node:path';
import { choice, TEXT } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { SURVIVORS } from '../../../daemon/cli/shared-options.ts';
import { addressesOf } from '../../../daemon/dvm/contact-file.ts';
import { newContactPath, register } from '../../../daemon/dvm/registry.ts';
import { messageOf } from '../../../lib/errors.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { override } from '../../cli/draft.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from '../../cli/flags/daemons.ts';
import { HOST_FLAGS } from '../../cli/flags/hosts.ts';
import { MCA_FLAGS, PRTEMCA_FLAG } from '../../cli/flags/mca.ts';
import { foundDvm, reachIn } from '../../daemons/dvm-daemons.ts';
import { startError } from '../../daemons/start-error.ts';
import type { LocatedClient } from '../../dvm-client/located-client.ts';
import { checkVacant, occupy } from '../../dvm-client/vacancy.ts';
import { withCause } from '../../errors.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show } from '../dvm.ts';
import { resolveHosts } from '../hosts.ts';
import { startDaemons } from '../start-daemons.ts';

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
  const { survivors, logDirectory } = invocation.values;
  const reach = reachIn({
    ...options,
    launcher: resolver.agent.name,
    logDirectory: logDirectory && resolve(logDirectory),
  });
  const path = options.dvm ?? withCause('name a place for the contact file with --dvm: ', newContactPath);
  await checkVacant(path);

  const { dvm, starter } = await foundDvm({ path, hosts, overlay: { ...options, survivors }, reach });
  try {
    const { failed } = await startDaemons(
      dvm,
      starter,
      hosts.map((host, index) => ({ rank: index + 1, host })),
      reach,
    );
    if (failed.length > 0) throw startError(failed);
    await checkVacant(path);
    occupy(path, { ...dvm.located.contact, members: addressesOf(dvm.roster) });
    await dvm.call({ type: 'hold', held: false });
  } catch (error) {
    // A DVM ends when the client that holds it hangs up, so this ends the daemons that did start.
    dvm.close();
    await starter.close();
    throw error;
  }
  starter.detach();
  dvm.close();
  announce(invocation, path, dvm);
  return 0;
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
