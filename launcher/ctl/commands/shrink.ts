import { SWITCH } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import type { DvmClient } from '../../../lib/jobs/remote/client.ts';
import type { RosterHost } from '../../../lib/jobs/serving/protocol.ts';
import { declaredFlags } from '../../cli/draft.ts';
import { LaunchError } from '../../errors.ts';
import { parseHostList } from '../../hosts/names.ts';
import { HOST_OPTIONS } from '../../options/declared/hosts.ts';
import { DURATION } from '../../options/values.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { hostsNamed, resolveHosts } from '../hosts.ts';

/** The command says what it waits for only if the drain takes longer than this. */
const QUIET_MS = 1000;

const OPTIONS = {
  now: { names: ['now'], kind: SWITCH, help: 'Preempt their ranks' },
  timeoutMs: { names: ['timeout'], kind: DURATION, help: 'Preempt the ranks that still run after this time' },
} satisfies OptionTable;

export const SHRINK: Command<typeof OPTIONS> = {
  name: 'shrink',
  operands: '[HOST...]',
  summary: 'Drain hosts, and remove them',
  details: `A host gets no new rank, and leaves when those that it has are done. That goes on
if you interrupt this command. A host that is down is forgotten.
A preempted rank gets SIGTERM and its grace time, and its job's policy decides the rest.`,
  options: OPTIONS,
  flags: declaredFlags({ hosts: HOST_OPTIONS.hosts, hostfile: HOST_OPTIONS.hostfile }),
  run: shrink,
};

async function shrink(invocation: Invocation<typeof OPTIONS>): Promise<number> {
  const { words, program, values } = invocation;
  const timeoutMs = values.now ? 0 : values.timeoutMs;
  const list = [...words, program.hosts ?? []].flat();
  const { hostfile } = program;
  const entries = [
    list.length > 0 ? parseHostList(list.join()) : [],
    hostfile === undefined
      ? []
      : (await resolveHosts({ ignoreAllocation: true, launcher: 'local' }, { hostfile })).hosts,
  ].flat();
  if (entries.length === 0) throw new LaunchError('shrink needs the hosts to remove');
  let names: string[] = [];
  await withDvm(invocation, async (dvm) => {
    const hosts = await hostsNamed(dvm.roster, entries);
    names = hosts.map(({ name }) => name);
    await drain(dvm, hosts, timeoutMs);
  });
  show(invocation, { removed: names }, `Removed ${names.join(', ')}`);
  return 0;
}

/** The ranks that still run after `timeoutMs` are preempted. Without it, they may run for ever. */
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
  const sayWaiting = (): void => {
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
  const timers = [setTimeout(sayWaiting, QUIET_MS), timeoutMs ? setTimeout(preempt, timeoutMs) : undefined];
  try {
    await dvm.call({ type: 'drain', daemons, preempts: timeoutMs === 0 });
    await dvm.until(() => staying().length === 0);
  } finally {
    timers.forEach(clearTimeout);
  }
}
