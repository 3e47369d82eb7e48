import type { JobService } from '../lib/jobs/service.ts';
import type { Closure } from '../lib/overlay/types.ts';
import type { Logger } from '../lib/runtime.ts';
import type { Daemon } from './daemon.ts';
import { attachJobs } from './jobs/index.ts';
import { DAEMON_LIMITS } from './limits.ts';
import { mpiExtension } from './mpi/index.ts';
import { preemptionHandler } from './preemption.ts';

/** Makes this process outlive its terminal or ssh connection. */
export function becomeDaemonProcess(): void {
  process.stdout.on('error', () => {});
  process.stderr.on('error', () => {});
  process.on('SIGHUP', () => {});
  // Node would open its inspector, through which any local user can run code.
  process.on('SIGUSR1', () => {});
  // A scheduler's warning may come before the daemon has ranks to pass it to.
  process.on('SIGUSR2', () => {});
}

/**
 * Runs jobs on a daemon that has its process to itself, until it closes and its ranks are gone.
 * `onJobs` is called at once, so that it misses nothing that happens to them.
 */
export async function serveUntilClosed(
  daemon: Daemon,
  log: Logger,
  onJobs: (jobs: JobService) => void,
): Promise<Closure> {
  const jobs = attachJobs(daemon, { log, extensions: [mpiExtension(daemon, log)], ownsProcess: true });
  onJobs(jobs);
  const leave = preemptionHandler(daemon, jobs, log, () => process.exit(130));
  process.on('SIGTERM', leave).on('SIGINT', leave);
  await jobs.closed;
  return daemon.closed;
}

/** Exits once the last frames and log lines are written, or soon in any case. */
export function exitSoon(status: number): void {
  process.exitCode = status;
  setTimeout(() => process.exit(), DAEMON_LIMITS.lingerMs).unref();
}
