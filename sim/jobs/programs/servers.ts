// The two ways in which a client reaches daemons.

import type { JobClient } from '../../../lib/jobs/client/handle.ts';
import { DvmClient } from '../../../lib/jobs/remote/client.ts';
import type { DvmDialer } from '../../../lib/jobs/remote/dialer.ts';
import { readJob } from '../../../lib/jobs/remote/reader.ts';
import { RemoteJob } from '../../../lib/jobs/remote/remote-job.ts';
import type { Member } from '../../../lib/overlay/member.ts';
import { hostNameOf } from '../observation.ts';
import type { JobServer } from './client.ts';

/** A launcher is the root of its own overlay, which it closes when its job has ended. */
export function launchServer(root: Member, jobs: JobClient): JobServer {
  return {
    isShared: false,
    hosts: () =>
      root.view.members
        .filter((rank) => rank !== root.rank)
        .map((rank) => ({
          name: hostNameOf({ rank, incarnation: root.peer(rank)!.incarnation }),
          daemon: rank,
        })),
    submit: (token, spec, listener) => jobs.submit(spec, listener, token),
    run: (command) => Promise.reject(new Error(`${command} needs a DVM`)),
    rankStates: () => Promise.reject(new Error('status needs a DVM')),
    close: () => void root.close(),
  };
}

export async function dvmServer(dialer: DvmDialer, members: readonly string[]): Promise<JobServer> {
  const first = await dialer.first(members);
  if (Array.isArray(first)) throw new Error('no daemon of the DVM answers');
  const dvm = new DvmClient(dialer, first);
  return {
    isShared: true,
    hosts: () =>
      dvm.roster.hosts.filter(({ state }) => state === 'up').map(({ name, daemon }) => ({ name, daemon })),
    submit: (token, spec, listener) => new RemoteJob(dvm, token, spec, listener),
    async run(command, job, listener) {
      if (command === 'wait' || command === 'status') return dvm.call({ type: 'wait', job });
      if (command === 'kill') return dvm.call({ type: 'kill', job, signal: 'SIGTERM' });
      const { token } = await dvm.call({ type: 'find', job });
      return readJob(dvm, token, { ...listener, dropped() {} });
    },
    async rankStates(job) {
      const { jobs } = await dvm.call({ type: 'status', ranks: true });
      return jobs.find((each) => each.job === job)?.rankStates ?? [];
    },
    close: () => dvm.close(),
  };
}
