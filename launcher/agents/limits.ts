/** The defaults and limits of starting daemons. docs/hosts.md lists them. */
export const AGENT_LIMITS = {
  defaultConcurrency: 64,
  defaultLaunchTimeoutMs: 60_000,
  /** Tries after the first, for an sshd that turns connections away because too many are logging in. */
  busyRetries: 10,
  firstBusyDelayMs: 100,
  maxBusyDelayMs: 3000,
  /** A login that has not run the boot script by then gets all its input unasked, and the end of it. */
  holdInputMs: 5000,
  /** How long `close` lets daemons clean up and exit by themselves. */
  exitWaitMs: 5000,
  /** From SIGTERM to SIGKILL, for an ssh or srun that is no longer wanted. */
  killWaitMs: 1000,
  /** How long output is read after an exit, while something else, such as an ssh control master, holds the pipe. */
  lastWordsMs: 100,
  /** What a host prints while it starts is kept up to this length. The end is kept, since errors come last. */
  maxOutputCharacters: 64 * 1024,
  maxLineCharacters: 64 * 1024,
  /** Hosts whose failure to start is told in full. The rest are named. */
  shownFailures: 8,
  /** How long a Slurm task's output may trail behind the news of its end. */
  taskOutputMs: 2000,
} as const;
