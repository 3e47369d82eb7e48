import { REACH_FLAGS } from '../../cli/flags/daemons.ts';
import { HOST_FLAGS } from '../../cli/flags/hosts.ts';
import { startError } from '../../daemons/start-error.ts';
import type { LocatedClient } from '../../dvm-client/located-client.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { addHosts } from '../growth.ts';

export const GROW: Command = {
  name: 'grow',
  operands: '[HOST...]',
  summary: 'Add hosts, or bring back those that are down',
  details: `Hosts are reached as radixctl start reached them, unless you say otherwise.
Those that start stay in the DVM, also if others fail.

Examples:
  radixctl grow node9:4 node10:4   Two more hosts
  radixctl grow node3              One that was down, with the slots that it had
  radixctl grow                    All that are down`,
  groups: [HOST_FLAGS, REACH_FLAGS],
  run: (invocation) => withDvm(invocation, (dvm) => grow(invocation, dvm)),
};

async function grow(invocation: Invocation, dvm: LocatedClient): Promise<number> {
  const { added, failed, wereNamed } = await addHosts(invocation, dvm);
  if (added.length + failed.length === 0) say(wereNamed ? 'those hosts are up already' : 'no host is down');
  show(invocation, { added, failed }, added.length === 0 ? '' : `Added ${added.join(', ')}`);
  if (failed.length > 0) throw startError(failed);
  return 0;
}
