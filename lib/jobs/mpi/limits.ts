const KIB = 1024;
const MIB = 1024 * KIB;

export const MPI_LIMITS = {
  /** One value, one rank's data in a fence, or one PMIx commit. */
  maxValueBytes: 4 * MIB,
  /** What every host holds for one attempt of a job: all values, and the data of its open fences. */
  maxWorldBytes: 256 * MIB,
  /** Charged against `maxWorldBytes` for each value, on top of its bytes and those of its key. */
  entryBytes: 128,
  maxFenceBytes: 64 * MIB,
  maxOpenFences: 4096,
  /** Requests of one connection that wait for an answer. */
  maxOpenRequests: 65_536,
  /** A host reads no further request while this much of a job's data is on its way into the log. */
  windowBytes: MIB,
  /** A message among a job's hosts takes no further batch once it has this much. */
  roundBytes: MIB,
  /** A host waits this long before it checks that its messages have arrived, and as long for the answer. */
  wayPatienceMs: 250,
  /** The answer gets longer for the data that may be ahead of the check, as if the network carried only this much. */
  slowestBytesPerSecond: 10 * MIB,

  /** Of one attempt. Open MPI has 16 bits for a spawn's number. */
  maxSpawns: 65_000,
  /** How long a spawn waits for earlier spawned ranks to end and free their slots. */
  slotWaitMs: 5000,
  /** A spawn's commands, arguments and variables, which every daemon gets. */
  maxSpawnBytes: MIB,
  /** What a rank sends through the job log as it meets ranks of another world. */
  maxCardBytes: 64 * KIB,
  /** The names that one job has published at a time, and their keys and values together. */
  maxNames: 10_000,
  maxNameBytes: 16 * MIB,
} as const;
