export const PROCESS_LIMITS = {
  /** Keepers that have been asked for and have not connected yet. */
  keepersAtOnce: 32,
  /** Connections to the keepers' socket that have not given the token. Past it the oldest is closed. */
  unnamedConnections: 256,
  /** How long a rank's output pipes stay unopened. A short task that prints nothing then costs no opening. */
  unopenedMs: 15,
  /**
   * How long a rank's children may outlive it, not counting waits for a slow reader, and how much they may
   * write.
   */
  lingerMs: 1000,
  lingerBytes: 16 * 1024 * 1024,
  lingerPollMs: 20,
  /** The most that a pipe can hold. So much is read after a rank's exit, however slow the reader. */
  pipeBytes: 1024 * 1024,
  /** How long killed descendants get to vanish. One that takes longer is stuck in the kernel, or is another user's. */
  vanishMs: 5000,
  /** How long after a rank's death by SIGTERM a preemption notice still explains it. */
  noticeLagMs: 250,
  memorySampleMs: 200,
  /** A look at ranks measures their use of the processor over this time. */
  cpuSampleMs: 250,
  /** The stack traces of one host. */
  tracersAtOnce: 4,
  allTracesMs: 30_000,
  /** How long nvidia-smi or rocm-smi may take. */
  gpuToolMs: 20_000,
  /** From SIGTSTP, which a rank may handle, to SIGSTOP. */
  suspendNoticeMs: 50,
  /** The first of the doubling pauses between looks at a rank's threads, and the one that none follows. */
  firstThreadLookMs: 1000,
  lastThreadLookMs: 512_000,
  /** The largest `TORCHELASTIC_ERROR_FILE` that is read, and how much of its traceback is kept. */
  errorFileBytes: 1024 * 1024,
  tracebackBytes: 4096,
} as const;
