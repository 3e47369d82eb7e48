const KIB = 1024;
const MIB = 1024 * KIB;

/** The limits of the sockets between ranks and their daemon. Those of the exchange are in lib/jobs/mpi/limits.ts. */
export const RANK_SOCKET_LIMITS = {
  /** Room for the largest value, and for the members of a fence, listed one by one. */
  maxRequestBytes: 16 * MIB,
  /** A connection's first message, which anyone on the host can send. */
  maxHelloBytes: 4 * KIB,
  helloTimeoutMs: 30_000,
  /** Connections that have not yet said who they are. One more displaces the oldest. */
  maxUnidentified: 1024,
  /** One PMI request. A spawn has many lines. */
  maxLineBytes: 64 * KIB,
  /** The requests, one for each program, that make up one spawn in PMI-1. */
  maxSpawnPrograms: 1024,
} as const;
