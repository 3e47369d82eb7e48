import { setTimeout as sleep } from 'node:timers/promises';
import { OverlayError } from '../lib/errors.ts';
import { JOB_LIMITS } from '../lib/jobs/limits.ts';
import type { LocalDaemon } from '../lib/jobs/local-overlay.ts';
import { JobService } from '../lib/jobs/service.ts';
import { deferred } from '../lib/promises.ts';
import type { Logger } from '../lib/runtime.ts';
import { PROCESS_LIMITS } from './jobs/limits.ts';
import { RealMachine } from './jobs/machine.ts';
import { mpiExtension } from './mpi/index.ts';
import { preemptionHandler } from './preemption.ts';
import { MAX_TIMER_MS } from './runtime.ts';
import { readOrEmpty } from './system-files.ts';

/** How many times a supervisor is looked at within a keepalive timeout. */
const LOOKS = 4;

export interface EmbeddedOptions {
  /** The same for all daemons of the overlay. */
  readonly secret: string;
  /** The keepalive timeout, or Infinity. */
  readonly timeoutMs: number;
  readonly log: Logger;
}

class EmbeddedMachine extends RealMachine {
  override crash(): void {
    this.supervisor.kill();
  }
}

/**
 * A daemon that runs jobs from within the launcher's process. Its supervisor stands in for the process that it lacks:
 * SIGTERM or SIGINT to that is a preemption notice, and the daemon dies with it, or when it stays stopped.
 */
export class EmbeddedDaemon {
  /** Resolves to the supervisor's pid once the daemon serves jobs. Rejects if it ends first. */
  readonly up: Promise<number>;
  /** Resolves once the daemon has closed and nothing is left of its ranks. */
  readonly ended: Promise<void>;
  readonly #machine: EmbeddedMachine;

  constructor(member: LocalDaemon, { secret, timeoutMs, log }: EmbeddedOptions) {
    const machine = (this.#machine = new EmbeddedMachine({
      address: () => Promise.resolve('127.0.0.1'),
      log,
      extensions: [mpiExtension({ secret, closed: member.closed }, log)],
    }));
    const up = deferred<number>();
    machine.supervisor.standIn({
      ready: (pid) => void jobs.ready.then(() => up.resolve(pid)),
      signalled: (signal) => leave(signal),
      lost: (wasReady) =>
        member.fail(
          new OverlayError('CLOSED', `its supervisor ${wasReady ? 'was killed' : 'did not start'}`),
        ),
    });
    const jobs = new JobService(member, machine, log);
    const leave = preemptionHandler(member, jobs, log, () => this.kill());
    void member.closed.then(({ error }) => up.reject(error ?? new Error('it was told to leave')));
    this.up = up.promise;
    this.ended = jobs.closed;
    if (timeoutMs < Infinity)
      void this.up.then(
        (pid) => this.#watch(pid, timeoutMs),
        () => {},
      );
  }

  kill(): void {
    this.#machine.crash();
  }

  /** Call it once a job is suspended. It resolves when the ranks will stop even if this process runs no further. */
  async ranksStopped(): Promise<void> {
    const deadlineMs = performance.now() + JOB_LIMITS.suspendWaitMs;
    while (this.#machine.supervisor.suspending.size > 0 && performance.now() < deadlineMs)
      await sleep(PROCESS_LIMITS.suspendNoticeMs);
  }

  /** A stopped supervisor can start and kill nothing, so it is given up as a silent daemon would be. */
  #watch(pid: number, timeoutMs: number): void {
    let stoppedLooks = 0;
    const look = (): void => {
      const stat = readOrEmpty(`/proc/${pid}/stat`);
      stoppedLooks = stat[stat.lastIndexOf(')') + 2] === 'T' ? stoppedLooks + 1 : 0;
      if (stoppedLooks > LOOKS) this.kill();
    };
    const timer = setInterval(look, Math.min(timeoutMs / LOOKS, MAX_TIMER_MS));
    void this.ended.then(() => clearInterval(timer));
  }
}
