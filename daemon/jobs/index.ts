import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { JobService } from '../../lib/jobs/service.ts';
import type { Member } from '../../lib/overlay/member.ts';
import type { Logger } from '../../lib/runtime.ts';
import { REAL_CLOCK, SILENT_LOG } from '../runtime.ts';
import { addressForRanks } from './endpoint.ts';
import type { JobExtension } from './extension.ts';
import { RealMachine } from './machine.ts';
import { USER_SIGNALS } from './user-signals.ts';

export interface JobOptions {
  readonly log?: Logger;
  readonly extensions?: readonly JobExtension[];
  /** The daemon has its process to itself, so SIGUSR1 and SIGUSR2 to that are meant for its ranks. */
  readonly ownsProcess?: boolean;
}

/** Makes a daemon run jobs. Call it in the turn in which the daemon started or joined. */
export function attachJobs(
  daemon: Member,
  { log = SILENT_LOG, extensions = [], ownsProcess }: JobOptions = {},
): JobService {
  const machine = new RealMachine({ address: () => addressForRanks(daemon), log, extensions });
  for (const name of ownsProcess ? USER_SIGNALS : [])
    process.on(name, () => machine.supervisor.userSignals.reachedDaemon(name));
  return new JobService(overlayOf(daemon, REAL_CLOCK), machine, log);
}
