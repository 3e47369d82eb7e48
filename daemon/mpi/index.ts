import { createHmac } from 'node:crypto';
import type { Logger } from '../../lib/runtime.ts';
import type { Daemon } from '../daemon.ts';
import type { JobExtension } from '../jobs/extension.ts';
import { RankListener } from './listener.ts';
import { MpiServers } from './servers.ts';

/** Serves PMI-1, PMIx and radixrun/client to the ranks of every job on this daemon. */
export function mpiExtension(daemon: Pick<Daemon, 'secret' | 'closed'>, log: Logger): JobExtension {
  const listener = new RankListener(log);
  const environment = { ...process.env };
  void daemon.closed.then(() => listener.close());
  return (job, world) => {
    // Every host derives the same names, so none has to be sent, and nobody can guess them without the secret.
    const digest = createHmac('sha256', daemon.secret)
      .update(`world ${job.id}.${world.attempt}`)
      .digest('hex');
    const names = { secret: `radixrun-${digest.slice(0, 32)}@1`, open: `radixrun-${digest.slice(32, 48)}` };
    return new MpiServers(job, world, { listener, environment, names });
  };
}
