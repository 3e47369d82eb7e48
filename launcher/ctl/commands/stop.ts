import { removeContact } from '../../../daemon/dvm/registry.ts';
import type { LinkEnd } from '../../../lib/jobs/remote/dvm-link.ts';
import { DVM_PROTOCOL_VERSION, type Welcome } from '../../../lib/jobs/serving/protocol.ts';
import { dialerFor } from '../../dvm-client/dialer.ts';
import { conditionOf, type Located, locate, unreachable } from '../../dvm-client/locate.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show } from '../dvm.ts';

export const STOP: Command = {
  name: 'stop',
  operands: '',
  summary: 'End all jobs, and then the DVM',
  details: `Ranks get SIGTERM, and SIGKILL after their job's grace time. It returns once the daemons
have ended, and removes the contact file. A daemon that is out of reach ends by itself.`,
  run: stop,
};

/** How the attempt to stop one daemon went. `ended` means that it was told to stop, and its connection then closed. */
type StopResult = 'ended' | LinkEnd;

async function stop(invocation: Invocation): Promise<number> {
  const located = await locate(invocation.options.dvm);
  const { results, names } = await stopAll(located);
  const ends = [...results.values()];
  const silent = [...results].flatMap(([address, result]) =>
    result === 'silent' || result === 'broken' ? [names.get(address) ?? address] : [],
  );
  const ended = ends.filter((result) => result === 'ended').length;
  if (ended === 0 && conditionOf(ends as LinkEnd[]) !== 'stale')
    throw unreachable(located, ends as LinkEnd[]);
  if (silent.length > ended) {
    throw new LaunchError(
      `most of the DVM is out of reach, and may still run: ${silent.join(', ')}. Its contact file is kept`,
    );
  }
  try {
    removeContact(located.path);
  } catch (error) {
    throw new LaunchError(`the DVM has ended, but ${located.path} cannot be removed: ${systemCause(error)}`);
  }
  if (ended === 0) say(`the contact file ${located.path} was stale, and is removed: its DVM was not running`);
  if (silent.length > 0)
    say(`warning: no answer from ${silent.join(', ')}; a daemon that still runs there ends by itself`);
  show(invocation, { stopped: ended, unreachable: silent }, ended === 0 ? '' : 'DVM stopped');
  return 0;
}

/**
 * Tells every member to stop, because only the end of its own connection shows that a daemon has ended. Both maps
 * are by the daemons' addresses.
 */
async function stopAll({
  contact,
}: Located): Promise<{ results: Map<string, StopResult>; names: Map<string, string> }> {
  const dialer = dialerFor(contact);
  const visits = new Map<string, Promise<StopResult>>();
  const names = new Map<string, string>();
  const addMembers = ({ version, roster }: Welcome): void => {
    if (version !== DVM_PROTOCOL_VERSION || names.size > 0) return;
    const hosts = new Map(roster.hosts.map(({ daemon, name }) => [daemon, name]));
    for (const { daemon, address } of roster.members) {
      names.set(address, hosts.get(daemon) ?? address);
      if (!visits.has(address)) visits.set(address, visit(address));
    }
  };
  const visit = async (address: string): Promise<StopResult> => {
    let found = await dialer.first([address]);
    // A daemon that another has told to stop hangs up on a handshake. Its closed port then shows that it has ended.
    if (Array.isArray(found) && found.includes('broken')) found = await dialer.first([address]);
    if (Array.isArray(found)) return found.find((end) => end === 'refused' || end === 'denied') ?? 'silent';
    addMembers(found.welcome);
    found.link.listen(() => {});
    found.link.send({ type: 'call', id: 0, request: { type: 'stop' } });
    return (await found.link.ended) === 'silent' ? 'silent' : 'ended';
  };
  for (const address of contact.members) visits.set(address, visit(address));
  const results = new Map<string, StopResult>();
  for (const [address, result] of visits) results.set(address, await result);
  // The contact file can list daemons that the DVM has since evicted, and those do not count.
  if (names.size > 0) for (const address of results.keys()) if (!names.has(address)) results.delete(address);
  return { results, names };
}
