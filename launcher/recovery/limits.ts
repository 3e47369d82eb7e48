const MIB = 1024 * 1024;

export const RECOVERY_LIMITS = {
  /** How long a host that failed is passed over, while there are others. */
  badHostMs: 300_000,
  /** How often a job that waits for hosts reads its hostfile again and tries what is left. */
  searchMs: 1000,
  /** The same for a job that runs and could regrow. */
  regrowSearchMs: 3000,
  /** How long a new try at a host that has failed waits for ssh to connect. */
  regrowConnectMs: 5000,
  /** After this, a daemon that is still starting is no longer counted on, and the next host is tried too. */
  slowStartMs: 5000,
  /** How long a choice waits for a daemon's report of its load. */
  reportMs: 2000,
  /** The launch timeout of a task list. It is short, because the list can run without a host that is down. */
  taskLaunchMs: 20_000,
  /** How long a journal's record may wait to reach the disk. It reaches the kernel at once. */
  journalSyncMs: 1000,
  maxJournalLineBytes: 64 * MIB,
  /** A million lines of 134 bytes. A job's spec has room for this, even if it does not compress. */
  maxTaskListBytes: 128 * MIB,
  /** A line is one argument of its shell, and Linux passes none of more than 128 KiB. */
  maxTaskBytes: 131_000,
  /** How much of a failed task's line the closing table shows. */
  shownTaskCharacters: 120,
} as const;
