export const PROCESS_LIMITS = {
  /** How long one turn of the loop may go on starting ranks. Each start blocks it for milliseconds. */
  spawnTurnMs: 20,
  /**
   * How long a rank's children may outlive it, not counting waits for a slow reader, and how much they may
   * write.
   */
  lingerMs: 1000,
  lingerBytes: 16 * 1024 * 1024,
  lingerPollMs: 20,
  /** The most that a pipe can hold. So much is read after a rank's exit, however slow the reader. */
  pipeBytes: 1024 * 1024,
  /** Pipes that one helper process makes, and that are kept for later ranks. */
  pipesPerHelper: 128,
  sparePipes: 64,
  /** How long after a rank's death by SIGTERM a preemption notice still explains it. */
  noticeLagMs: 250,
  memorySampleMs: 200,
  /** From SIGTSTP, which a rank may handle, to SIGSTOP. */
  suspendNoticeMs: 50,
} as const;
