import { existsSync } from 'node:fs';
import { BaseSequencer } from 'vitest/node';

/**
 * The files that take longest, in the order in which they start. One that starts late would run alone at the end. Those
 * that wait out timeouts alternate with those that compute, so that the cores are neither idle nor swamped.
 */
const LONG_FILES = `
  launcher/ssh-faults package/install
  dvm/ssh             sim/histories
  recovery/ssh        sim/simulation
  agents/slurm        sim/jobs
  agents/only-ssh     agents/send-node
  dvm/own-contact     package/executable
  launcher/host-names mpi/dynamic
  daemon/guarantees   mpi/ssh
  agents/hosts        launcher/output
  sim/chaos           jobs/faults
  cluster/real        sim/command
  launcher/stopped    released/programs
  dvm/failover        dvm/jobs
  mpi/client          sim/model
  launcher/signals    cluster/histories
  daemon/radixd       launcher/ssh-hosts
  dvm/outage          mpi/failures
  daemon/bad-input    mpi/ulfm
  agents/grid-engine  agents/allocations
  mpi/clients         sim/tunnel
  sim/planted         docs/examples
  sim/scenarios       jobs/supervisor
  mpi/simulated       jobs/jobs
  bench/bench         dvm/control`
  .trim()
  .split(/\s+/)
  .map((name) => `test/${name}.test.ts`);

/** Vitest goes by the times of its last run, which a fresh checkout lacks. */
export class LongFilesFirst extends BaseSequencer {
  async sort(files) {
    const paths = LONG_FILES.map((file) => `${this.ctx.config.root}/${file}`);
    const missing = paths.find((path) => !existsSync(path));
    if (missing) throw new Error(`${missing} is gone: update test/support/sequencer.js`);
    const placeOf = ({ moduleId }) => (paths.includes(moduleId) ? paths.indexOf(moduleId) : paths.length);
    return (await super.sort(files)).toSorted((a, b) => placeOf(a) - placeOf(b));
  }
}
