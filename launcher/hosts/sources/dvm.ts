import { LaunchError } from '../../errors.ts';
import type { JobHostSource } from './source.ts';

/** The hosts of the DVM that a job is submitted to. */
export const dvmSource: JobHostSource = {
  name: 'dvm',
  scope: 'job',
  precedence: 10,
  // The daemons run already, so the job starts none.
  fixesAgent: true,
  read({ dvmHosts }) {
    if (dvmHosts === undefined) return undefined;
    if (dvmHosts.length === 0) throw new LaunchError('the DVM has no host that is up: see radixctl grow');
    return { entries: dvmHosts, description: "the DVM's hosts that are up (see radixctl status)" };
  },
};
