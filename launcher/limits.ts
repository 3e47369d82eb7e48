const MIB = 1024 * 1024;

export const LAUNCHER_LIMITS = {
  /** Any count that a user types: ranks, slots, restarts. */
  maxCount: 1_000_000,
  /** It stays below 2^31 ms, because a timer with a longer delay fires at once. */
  maxDurationMs: 24 * 86_400_000,
  /** Mentions of hosts in one list or file, once its ranges are written out. */
  maxHostEntries: 1_000_000,
  maxHostWordLength: 64 * 1024,
  /** DNS allows 253. */
  maxHostNameLength: 255,
  /** A hostfile or rankfile. */
  maxTextFileBytes: 64 * MIB,
  maxTextFileLines: 4_000_000,
  /** A file of --app or --tune. */
  maxWordFileLines: 100_000,
  maxTextLineLength: 1_000_000,
  /** Output that waits for one reader before the ranks are slowed. */
  maxQueuedOutputBytes: MIB,
  /** After a host fails to start, how long the others have to report their own failure. */
  gatherFailuresMs: 300,
  /** How long a job that was told to end waits for a stalled reader, beyond the grace time. */
  lastOutputMs: 1000,
  /** After that wait, how long each of the launcher's remaining writes may take. */
  finalWriteMs: 250,
  /** The most that `gpus=` may give a host. */
  maxGpus: 1024,
} as const;
