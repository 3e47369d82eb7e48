import { setTimeout as sleep } from 'node:timers/promises';
import { DvmLost } from '../../../lib/jobs/remote/client.ts';
import { declaredFlags } from '../../cli/draft.ts';
import type { LocatedClient } from '../../dvm-client/located-client.ts';
import { LaunchError } from '../../errors.ts';
import { HOST_OPTIONS } from '../../options/declared/hosts.ts';
import { RECOVERY_LIMITS } from '../../recovery/limits.ts';
import { waitForJob } from '../any-job.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { addHosts } from '../growth.ts';

export const TEND: Command = {
  name: 'tend',
  operands: '',
  summary: 'Stay, and grow the DVM whenever a job lacks hosts',
  details: `It starts daemons again on the hosts that are down, or with --hostfile on all that the
file lists at the time. It ends with the DVM.`,
  flags: declaredFlags({ hostfile: HOST_OPTIONS.hostfile, exclude: HOST_OPTIONS.exclude }),
  run: (invocation) =>
    withDvm(invocation, async (dvm) => {
      // The daemons of a detached job may have no way to its contact file, and this command has.
      const ending = dvm.located.contact.job
        ? waitForJob(dvm, 1)
        : dvm.lost.then((loss) => Promise.reject(loss));
      await Promise.race([ending, tend(invocation, dvm)]).catch((error: unknown) => {
        if (!(error instanceof DvmLost && error.hasEnded)) throw error;
      });
      return 0;
    }),
};

async function tend(invocation: Invocation, dvm: LocatedClient): Promise<never> {
  const { regrowSearchMs, regrowConnectMs } = RECOVERY_LIMITS;
  const said = new Set<string>();
  for (;;) {
    const { jobs } = await dvm.call({ type: 'status' });
    let problems: string[] = [];
    if (jobs.some(({ lacksHosts }) => lacksHosts)) {
      try {
        const { added, failed } = await addHosts(invocation, dvm, regrowConnectMs);
        if (added.length > 0) show(invocation, { added, failed }, `Added ${added.join(', ')}`);
        problems = failed.map(({ message }) => message);
      } catch (error) {
        if (!(error instanceof LaunchError) || error instanceof DvmLost) throw error;
        problems = [error.message];
      }
    }
    for (const problem of problems) if (!said.has(problem)) say(`warning: ${problem}`);
    said.clear();
    for (const problem of problems) said.add(problem);
    await (problems.length > 0 ? sleep(regrowSearchMs) : untilChance(invocation, dvm));
  }
}

/** A status asks every daemon, so none is taken while there can be no host to add. */
async function untilChance({ program }: Invocation, dvm: LocatedClient): Promise<void> {
  await sleep(RECOVERY_LIMITS.searchMs);
  if (program.hostfile === undefined)
    await dvm.until(({ hosts }) => hosts.some(({ state }) => state === 'down'));
}
