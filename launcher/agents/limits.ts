/** The defaults and limits of starting daemons. */
export const AGENT_LIMITS = {
  defaultConcurrency: 64,
  defaultLaunchTimeoutMs: 60_000,
  /** How often a login is tried again when sshd turns it away because too many are under way. */
  busyRetries: 10,
  /** The same when ssh fails without a word. */
  silentRetries: 5,
  firstBusyDelayMs: 100,
  maxBusyDelayMs: 3000,
  /** A login that has not run the boot script after this long is sent the rest of its input, and then EOF. */
  holdInputMs: 5000,
  /** How long `close` lets daemons clean up and exit by themselves. */
  exitWaitMs: 5000,
  /** From SIGTERM to SIGKILL, for an agent's process that is no longer wanted. */
  killWaitMs: 1000,
  /** How long output is read after an exit, while something else, such as an ssh control master, holds the pipe. */
  outputAfterExitMs: 100,
  /** What a host prints while it starts is kept up to this length. The end is kept, since errors come last. */
  maxOutputCharacters: 64 * 1024,
  maxLineCharacters: 64 * 1024,
  /** How many hosts' failures an error describes in full. It only names the other hosts. */
  shownFailures: 8,
  /** How long to wait for a Slurm task's output after srun has reported that the task ended. */
  taskOutputMs: 2000,
  /** How long Slurm has to say which GPUs the job has on each node. */
  scontrolMs: 10_000,
  /** How often the reports of a task of PBS, LSF or Grid Engine are read while it starts. */
  reportPollMs: 50,
  /** How often such a task is asked for on a host that has run one before, and the pause in between. */
  taskTries: 10,
  taskRetryMs: 500,
} as const;
