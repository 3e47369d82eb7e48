import { messageOf } from '../lib/errors.ts';
import type { JobService } from '../lib/jobs/service.ts';
import type { Closure } from '../lib/overlay/types.ts';
import type { Logger } from '../lib/runtime.ts';
import type { Daemon } from './daemon.ts';
import { attachJobs } from './jobs/index.ts';
import { DAEMON_LIMITS } from './limits.ts';
import { mpiExtension } from './mpi/index.ts';

/** Makes this process outlive its terminal or ssh connection. */
export function becomeDaemonProcess(): void {
  process.stdout.on('error', () => {});
  process.stderr.on('error', () => {});
  process.on('SIGHUP', () => {});
  // Node would open its inspector, through which any local user can run code.
  process.on('SIGUSR1', () => {});
}

/**
 * Runs jobs on a daemon that has its process to itself, until it closes and its ranks are gone.
 * SIGTERM or SIGINT is a preemption notice: the ranks get their grace time, and the daemon leaves.
 * `onJobs` is called at once, so that it misses nothing that happens to them.
 */
export async function serveUntilClosed(
  daemon: Daemon,
  log: Logger,
  onJobs: (jobs: JobService) => void,
): Promise<Closure> {
  const jobs = attachJobs(daemon, { log, extensions: [mpiExtension(daemon, log)] });
  onJobs(jobs);
  let leaving = false;
  const leave = (signal: NodeJS.Signals): void => {
    // A second Ctrl-C exits at once, and the process that watches this daemon ends the ranks. A second SIGTERM does
    // not, because schedulers repeat it as a matter of course.
    if (leaving && signal === 'SIGINT') process.exit(130);
    if (leaving) return;
    leaving = true;
    log.info({ signal }, 'leaving');
    jobs
      .preempt()
      .finally(() => daemon.close())
      .catch((error: unknown) => log.error({ reason: messageOf(error) }, 'could not leave in good order'));
  };
  process.on('SIGTERM', leave).on('SIGINT', leave);
  await jobs.closed;
  return daemon.closed;
}

/** Exits once the last frames and log lines are written, or soon in any case. */
export function exitSoon(status: number): void {
  process.exitCode = status;
  setTimeout(() => process.exit(), DAEMON_LIMITS.lingerMs).unref();
}
