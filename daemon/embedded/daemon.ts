import { setTimeout as sleep } from 'node:timers/promises';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { JobService } from '../../lib/jobs/service.ts';
import { deferred } from '../../lib/promises.ts';
import type { Logger } from '../../lib/runtime.ts';
import { PROCESS_LIMITS } from '../jobs/limits.ts';
import { RealMachine } from '../jobs/machine.ts';
import { mpiExtension } from '../mpi/index.ts';
import { preemptionHandler } from '../preemption.ts';
import { REAL_CLOCK } from '../runtime.ts';
import { EmbeddedMember } from './member.ts';
import type { MemoryNetwork } from './network.ts';

/** A daemon that shares its root's process runs whenever the root does, so nothing can replace it behind its back. */
class EmbeddedMachine extends RealMachine {
  override lease(): void {}

  override crash(): void {
    this.supervisor.kill();
  }
}

export interface EmbeddedDaemonOptions {
  readonly network: MemoryNetwork;
  /** The root's address. */
  readonly contact: string;
  readonly rank: number;
  /** The same for all daemons of the overlay. */
  readonly secret: string;
  readonly log: Logger;
}

/**
 * A daemon that runs jobs from within the launcher's process. Its supervisor stands in for the process that it lacks:
 * SIGTERM or SIGINT to that is a preemption notice, and the daemon dies with it.
 */
export class EmbeddedDaemon {
  /** Resolves once the daemon serves jobs. The pid is its supervisor's. */
  readonly up: Promise<{ readonly pid: number; readonly address: string }>;
  /** Resolves once the daemon has closed and nothing is left of its ranks. */
  readonly ended: Promise<void>;
  readonly #member: EmbeddedMember;
  readonly #machine: EmbeddedMachine;
  #onNotice: (signal: NodeJS.Signals) => void = () => {};

  constructor({ network, contact, rank, secret, log }: EmbeddedDaemonOptions) {
    const member = (this.#member = new EmbeddedMember(network, log));
    const machine = (this.#machine = new EmbeddedMachine({
      address: () => Promise.resolve('127.0.0.1'),
      log,
      extensions: [mpiExtension({ secret, closed: member.closed }, log)],
    }));
    const pid = deferred<number>();
    machine.supervisor.standIn({
      ready: (ready) => pid.resolve(ready),
      signalled: (signal) => this.#onNotice(signal),
      lost: (wasReady) => member.kill(`its supervisor ${wasReady ? 'was killed' : 'did not start'}`),
    });
    const serving = member.join({ contacts: [contact], rank }).then(() => this.#serve(log));
    const closed = member.closed.then(({ error }) => Promise.reject(error ?? new Error('it was closed')));
    this.up = Promise.race([
      serving.then(async () => ({ pid: await pid.promise, address: member.address })),
      closed,
    ]);
    this.ended = member.closed.then(() => machine.close());
  }

  kill(): void {
    this.#machine.crash();
  }

  /** Call it once the root has closed. */
  close(): Promise<void> {
    // By then the root's bye has ended a member. What is left is still joining.
    setImmediate(() => this.#member.kill('the overlay has ended'));
    return this.ended;
  }

  /** Call it once a job is suspended. It resolves when the ranks will stop even if this process runs no further. */
  async ranksStopped(): Promise<void> {
    const deadlineMs = performance.now() + JOB_LIMITS.suspendWaitMs;
    do await sleep(PROCESS_LIMITS.suspendNoticeMs);
    while (this.#machine.supervisor.suspending.size > 0 && performance.now() < deadlineMs);
  }

  #serve(log: Logger): Promise<void> {
    const jobs = new JobService(overlayOf(this.#member, REAL_CLOCK), this.#machine, log);
    this.#onNotice = preemptionHandler(this.#member, jobs, log, () => this.kill());
    return jobs.ready;
  }
}
