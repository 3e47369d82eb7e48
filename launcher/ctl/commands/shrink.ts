import type { Roster, RosterHost } from '../../../daemon/dvm/protocol.ts';
import type { DvmClient } from '../../dvm-client/client.ts';
import { LaunchError } from '../../errors.ts';
import { parseHostList } from '../../hosts/names.ts';
import { parseDurationMs } from '../../options/values.ts';
import { HOST_FLAGS } from '../../cli/flags/hosts.ts';
import { readHostfile } from '../../hosts/hostfile.ts';
import { type Command, type Invocation, own, say } from '../command.ts';
import { show, withDvm } from './command.ts';

/** A drain that is over sooner says nothing. */
const QUIET_MS = 1000;

export const SHRINK: Command = {
  name: 'shrink',
  operands: '[HOST...]',
  summary: 'Drain hosts, and remove them',
  details: `A host gets no new rank, and leaves when those that it has are done. That goes on
if you interrupt this command. A host that is down is forgotten.
A preempted rank gets SIGTERM and its grace time, and its job's policy decides the rest.`,
  options: [
    own('now', [], 'Preempt their ranks'),
    own('timeout', ['D'], 'Preempt the ranks that still run after this time'),
    ...HOST_FLAGS.options.filter(({ names }) => names.includes('host') || names.includes('hostfile')),
  ],
  run: shrink,
};

async function shrink(invocation: Invocation): Promise<number> {
  const { words, program, given } = invocation;
  const timeoutMs = patienceMs(given);
  const list = [...words, program.hosts ?? []].flat();
  const entries = [
    list.length > 0 ? parseHostList(list.join()) : [],
    program.hostfile ? readHostfile(program.hostfile) : [],
  ].flat();
  const names = [...new Set(entries.map(({ name }) => name))];
  if (names.length === 0) throw new LaunchError('shrink needs the hosts to remove');
  await withDvm(invocation, (dvm) => drain(dvm, hostsNamed(dvm.roster, names), timeoutMs));
  show(invocation, { removed: names }, `Removed ${names.join(', ')}`);
  return 0;
}

/** How long the ranks may go on. Undefined is for ever. */
function patienceMs(given: Invocation['given']): number | undefined {
  if (given.has('now')) return 0;
  const timeout = given.get('timeout');
  return timeout === undefined ? undefined : parseDurationMs(timeout, '--timeout');
}

/** Where the machine of daemon 0 is a host too, its name means the host. */
export function hostsNamed({ hosts }: Roster, names: readonly string[]): RosterHost[] {
  const byName = new Map(hosts.toSorted((a, b) => a.slots - b.slots).map((host) => [host.name, host]));
  return names.map((name) => {
    const host = byName.get(name);
    if (!host) throw new LaunchError(`${name} is not a host of the DVM: see radixctl status`);
    return host;
  });
}

async function drain(
  dvm: DvmClient,
  hosts: readonly RosterHost[],
  timeoutMs: number | undefined,
): Promise<void> {
  const daemons = hosts.map(({ daemon }) => daemon);
  if (dvm.roster.members.every(({ daemon }) => daemons.includes(daemon))) {
    throw new LaunchError('that would leave the DVM without a daemon: use radixctl stop');
  }
  const staying = (): RosterHost[] =>
    hosts.filter(({ daemon }) =>
      [...dvm.roster.hosts, ...dvm.roster.members].some((each) => each.daemon === daemon),
    );
  const tell = (): void => {
    const names = staying().map(({ name }) => name);
    say(`waiting for the ranks on ${names.join(', ')} to end`);
  };
  const preempt = (): void => {
    const request = {
      type: 'drain',
      daemons: staying().map(({ daemon }) => daemon),
      preempts: true,
    } as const;
    // It fails only if the DVM is out of reach, which the wait below reports.
    dvm.call(request).catch(() => {});
  };
  const timers = [setTimeout(tell, QUIET_MS), timeoutMs ? setTimeout(preempt, timeoutMs) : undefined];
  try {
    await dvm.call({ type: 'drain', daemons, preempts: timeoutMs === 0 });
    await dvm.until(() => staying().length === 0);
  } finally {
    timers.forEach(clearTimeout);
  }
}
