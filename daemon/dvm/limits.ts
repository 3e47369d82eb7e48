const KIB = 1024;
const MIB = 1024 * KIB;

/** The limits of a DVM's logs and contact file. Those of serving its clients are in lib/jobs/serving/limits.ts. */
export const DVM_FILE_LIMITS = {
  /** A daemon's log in memory, one line of it, and each of its two files under `--log-dir`. */
  logBytes: 256 * KIB,
  logLineCharacters: 8 * KIB,
  logFileBytes: 8 * MIB,

  contactFileBytes: MIB,
  /** Room for a whole backlog, in base64. */
  resultFileBytes: 16 * MIB,
  /** Ended jobs whose files are kept in the list, for want of `--contact`. */
  listedEndedJobs: 20,
  /** The members that a contact file lists. */
  contactMembers: 64,
} as const;
