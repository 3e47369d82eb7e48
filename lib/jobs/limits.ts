const KIB = 1024;
const MIB = 1024 * KIB;

export const JOB_LIMITS = {
  /** Ranks or tasks in one job. */
  maxRanks: 1_000_000,
  /** A spec as a payload: arguments, environment, placement and task list. */
  maxSpecBytes: 160 * MIB,
  /** All of a DVM's jobs, each counting its spec and `rankBytes` for each rank. A joiner gets them as one payload. */
  maxJobsBytes: 640 * MIB,
  rankBytes: 200,
  maxPreloadFiles: 10_000,
  maxPreloadBytes: 64 * 1024 * MIB,

  /** An unfinished line is let go at this length, and on a terminal after this time. */
  heldLineBytes: 64 * KIB,
  heldLineMs: 250,
  /** Unconfirmed output of one job, shared out among its hosts within the two bounds that follow. */
  outputWindowBytes: 32 * MIB,
  minHostWindowBytes: 128 * KIB,
  maxHostWindowBytes: 2 * MIB,
  /** Small batches of output in flight from one host. While they are, more output gathers into the next. */
  smallBatches: 2,
  /** A batch of this size leaves at once. With one more read it is still within one chunk of the overlay. */
  fullBatchBytes: 184 * KIB,
  /** What a chunk costs beyond its bytes, so that a window also bounds their number. */
  chunkOverheadBytes: 256,
  /** The end of a failed rank's standard error that is kept for the report. */
  stderrTailBytes: 1024,
  stderrTailLines: 5,

  /** Standard input and preloaded files travel in pieces of at most this size. */
  pieceBytes: 512 * KIB,
  /** How far the client reads ahead of the slowest rank. */
  stdinAheadBytes: 2 * MIB,
  /** Input up to this size is kept, so that a restarted rank reads it from the start. */
  stdinReplayBytes: 64 * MIB,

  /** Failures that a result lists. All are counted. */
  listedFailures: 20,
  /** The same for the tasks that failed and have not succeeded since. */
  listedTasks: 100,
  /**
   * Results kept for clients that come after their job has ended: this many of detached jobs, and of others.
   */
  keptResults: 1000,
  /** Jobs that wait for a DVM's slots. */
  maxQueuedJobs: 10_000,
  /** What is kept of an ended job's command line. */
  keptCommandCharacters: 200,
  /** How long a job waits for its client after the client's daemon died. */
  clientWaitMs: 60_000,
  /** The same for a job that its client has suspended, and that client itself is stopped. */
  suspendedClientWaitMs: 7 * 24 * 3_600_000,
  /** How long a DVM waits for all daemons to have what a client is to be told. Then a majority is enough. */
  confirmAllMs: 250,
  maxBackoffMs: 30_000,
  /** A recovery that waits for this long says what for. */
  unexplainedMs: 3000,
  /** How long a job that could grow, but not to its full size, waits for more hosts first. */
  regrowGatherMs: 3000,
  /** A machine that is lost twice within `lossMemoryMs` is not grown onto for a while, which doubles with each loss. */
  firstRegrowBackoffMs: 60_000,
  maxRegrowBackoffMs: 3_600_000,
  lossMemoryMs: 24 * 3_600_000,

  /** A host holds as many tasks in reserve as it has ended in this time, up to so many for each slot. */
  reserveMs: 300,
  reservePerSlot: 32,
  /** It gives them back once one has waited this long. */
  reserveWaitMs: 600,

  /** Inputs in one entry of the log. */
  batchInputs: 1000,
  /** How long a report that nobody waits for may be held back, so that it travels with others. */
  lazyMs: 50,
  /** The same while a host has tasks in reserve: it is about to ask for more. */
  reserveLazyMs: 200,
  /**
   * Hosts of a job that has this many send their reports to the root in parcels. It waits this long for more.
   */
  parcelHosts: 3,
  parcelBatchMs: 20,
  /** How long a host waits to see its parcel in the log before it logs the reports itself. */
  parcelWaitMs: 1000,
  /** The pause before sending again what the overlay had no room for. */
  resendMs: 100,
  /** How long a daemon that joins first waits for a copy of the jobs' state before it asks another daemon. */
  snapshotWaitMs: 2000,
  /** How long a suspend waits for the daemons, and a preempted daemon for its output to be taken. */
  suspendWaitMs: 2000,
  preemptDrainMs: 10_000,
  /** From the death of a daemon, or the end of its lease, until its ranks are surely killed or stopped. */
  supervisorMs: 500,
} as const;
