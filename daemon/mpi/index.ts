import { createHmac } from 'node:crypto';
import type { Logger } from '../../lib/runtime.ts';
import type { Daemon } from '../daemon.ts';
import type { JobExtension } from '../jobs/extension.ts';
import { Gate } from './gate.ts';
import { WorldService } from './service.ts';

/** Serves PMI-1, PMIx and radixrun/client to the ranks of every job on this daemon. */
export function mpiExtension(daemon: Daemon, log: Logger): JobExtension {
  const gate = new Gate(log);
  const environment = { ...process.env };
  void daemon.closed.then(() => gate.close());
  return (job, world) => {
    // All hosts of a world come to the same names without a word, and nobody who lacks the secret can.
    const digest = createHmac('sha256', daemon.secret)
      .update(`world ${job.id}.${world.attempt}`)
      .digest('hex');
    const names = { secret: `radixrun-${digest.slice(0, 32)}@1`, open: `radixrun-${digest.slice(32, 48)}` };
    return new WorldService(job, world, { gate, environment, names });
  };
}
