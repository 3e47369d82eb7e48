// Gives lib/jobs/serving a real daemon's clock, port and machine.

import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import type { ServedJobs } from '../../lib/jobs/serving/context.ts';
import type { HostSettings } from '../../lib/jobs/serving/membership.ts';
import { servingOverlayOf } from '../../lib/jobs/serving/overlay-adapter.ts';
import { DVM_PATH, type Roster } from '../../lib/jobs/serving/protocol.ts';
import { DvmServer } from '../../lib/jobs/serving/server.ts';
import type { ResultStore } from '../../lib/jobs/serving/sole-job.ts';
import { rosterOf } from '../../lib/jobs/serving/status.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { type Daemon, listenerOf } from '../daemon.ts';
import { REAL_CLOCK } from '../runtime.ts';
import type { DaemonLog } from './log.ts';
import { servingMachine } from './machine.ts';

/** The longest message of a client submits a job: its spec, with the input that the job has yet to read. */
const MAX_CLIENT_MESSAGE_BYTES = JOB_LIMITS.maxSpecBytes + LIMITS.maxBatchBytes;

/** A daemon that has its process to itself, and runs jobs. */
export interface DvmDaemon {
  readonly daemon: Daemon;
  readonly jobs: ServedJobs;
  readonly log: DaemonLog;
}

/** Serves a DVM's clients on the daemon's own port. */
export class SocketDvmServer extends DvmServer {
  constructor({ daemon, jobs, log }: DvmDaemon, host: HostSettings, store?: ResultStore) {
    const clock = { ...REAL_CLOCK, wallTimeMs: Date.now };
    super(
      { overlay: servingOverlayOf(daemon, clock), jobs, machine: servingMachine(log), clock, log },
      host,
      store,
    );
    listenerOf(daemon).serve(DVM_PATH, (connection) => this.accept(connection), MAX_CLIENT_MESSAGE_BYTES);
  }
}

/** The roster that the daemon would give a client now. */
export function currentRoster({ daemon, jobs }: DvmDaemon): Roster {
  return rosterOf({ overlay: servingOverlayOf(daemon, REAL_CLOCK), jobs });
}
