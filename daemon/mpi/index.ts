import type { Logger } from '../../lib/runtime.ts';
import type { Daemon } from '../daemon.ts';
import type { JobExtension } from '../jobs/extension.ts';
import { RankListener } from './listener.ts';
import { WorldNames } from './names.ts';
import { MpiServers } from './servers.ts';

/** Serves PMI, PMIx and radixrun/client to the ranks of every job on this daemon. */
export function mpiExtension(daemon: Pick<Daemon, 'secret' | 'closed'>, log: Logger): JobExtension {
  const listener = new RankListener(log);
  const context = { listener, environment: { ...process.env }, names: new WorldNames(daemon.secret) };
  void daemon.closed.then(() => listener.close());
  return (job, world) => new MpiServers(job, world, context);
}
