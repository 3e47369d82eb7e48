import type { Daemon } from '../../../daemon/daemon.ts';
import { DaemonLog } from '../../../daemon/dvm/log.ts';
import { SocketDvmServer } from '../../../daemon/dvm/server.ts';
import { attachJobs } from '../../../daemon/jobs/index.ts';
import { mpiExtension } from '../../../daemon/mpi/index.ts';
import { REAL_CLOCK } from '../../../daemon/runtime.ts';
import type { JobService } from '../../../lib/jobs/service.ts';
import type { Logger } from '../../../lib/runtime.ts';
import type { Application } from '../../../sim/history/driver.ts';
import { hostNameOf } from '../../../sim/jobs/observation.ts';
import { gpusOn, type JobPlan, SLOTS } from '../../../sim/jobs/plan/plan.ts';
import { ClientProgram, type JobServer } from '../../../sim/jobs/programs/client.ts';
import { poisonFor } from '../../../sim/jobs/programs/poison.ts';
import { launchServer } from '../../../sim/jobs/programs/servers.ts';
import type { JobOrderLine } from './orders.ts';
import { recorderTo } from './record.ts';

/** Makes a real daemon of a chaos run a host of jobs. The root of a launch is its client too. */
export class JobApplication implements Application {
  readonly #daemon: Daemon;
  readonly #jobs: JobService;
  #client: ClientProgram | undefined;

  constructor(daemon: Daemon, { on }: JobPlan, logger: Logger) {
    const log = new DaemonLog({ level: 'info', also: logger });
    const jobs = attachJobs(daemon, { log, extensions: [mpiExtension(daemon, log)] });
    this.#daemon = daemon;
    this.#jobs = jobs;
    if (on === 'launch') return;
    const server = new SocketDvmServer(
      { daemon, jobs, log },
      { name: hostNameOf(daemon), slots: SLOTS, gpus: gpusOn(daemon.rank) },
    );
    void jobs.closed.then(() => server.hangUp());
  }

  execute(): void {}

  beforeLeaving(): Promise<void> {
    return this.#jobs.preempt();
  }

  obey(line: JobOrderLine): void {
    if (line.type === 'poison') return void this.#jobs.put(poisonFor(line.job));
    if (line.type === 'signal') return this.#client?.signal(line.signal);
    const connect = async (): Promise<JobServer> => launchServer(this.#daemon, this.#jobs.client);
    this.#client = new ClientProgram(line.order, {
      clock: REAL_CLOCK,
      connect,
      record: recorderTo(line.file),
    });
  }
}
