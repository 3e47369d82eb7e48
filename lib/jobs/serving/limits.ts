const KIB = 1024;
const MIB = 1024 * KIB;

export const DVM_LIMITS = {
  /** The latest output of one job that is kept for `attach`. */
  backlogBytes: 4 * MIB,
  /** The backlogs of ended jobs that one daemon keeps. */
  endedBacklogs: 1000,
  endedBacklogBytes: 64 * MIB,
  /** Output goes to a client in messages of about this size. */
  outputMessageBytes: MIB,

  /** Events kept for clients that come back: those of one job, those of all ended jobs, and the DVM's latest. */
  jobEvents: 100_000,
  endedJobEvents: 100_000,
  latestEvents: 4096,
  /** A client that has this much unsent is dropped. It catches up when it comes back. */
  unsentBytes: 128 * MIB,
  /** Clients of one daemon. */
  maxSessions: 16_384,

  /** How long a job waits for a client whose connection was closed, in case that client is alive. */
  comebackMs: 1000,
  /** The same after a reset of a connection from another machine. */
  resetComebackMs: 10_000,
  /** A client that says nothing for this many checks is dead, unless it has suspended its job. */
  silentChecks: 12,
  checkMs: 5000,
  /** How long the root waits before it takes over a detached job whose relay has died. A reader may do so first. */
  adoptMs: 3000,
  /** How long `status` and `logs` wait for the daemons' answers. */
  askMs: 2000,

  /** How long the daemons of one detached job keep its result, if they can store it nowhere and no client asks. */
  unclaimedResultMs: 7 * 24 * 3_600_000,

  /** Beyond their grace time, how long `stop` and `kill` let jobs deliver their last output. */
  lastOutputMs: 2000,
  /** How long a stopping daemon waits for the others, on top of the time that it takes to find one of them dead. */
  stopMs: 60_000,
  /** How long it may then take to leave the overlay. */
  leaveMs: 1000,
} as const;
