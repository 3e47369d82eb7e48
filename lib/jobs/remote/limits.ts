export const CLIENT_LIMITS = {
  /** How long the first member has before the second is dialled too. Twice as many follow each `waveMs`. */
  staggerMs: 200,
  waveMs: 1000,
  /** A member has this many ticks of `connectTickMs` to answer. */
  connectTicks: 20,
  connectTickMs: 500,
  /** A daemon that is silent for the DVM's keepalive timeout is given up, within these bounds. */
  minSilenceMs: 1000,
  maxSilenceMs: 25_000,
  pingsInSilence: 5,
  /** Unless the DVM was stopping or is on one machine, refusals must last this long to show that the DVM has ended. */
  refusedMs: 10_000,
  /** How long a client looks for another member, beyond the DVM's outage limit, and how long it waits between two rounds of dials. */
  reconnectMs: 60_000,
  restMs: 100,
  /** How long a cancelled job's client waits for a DVM that does not answer. */
  giveUpMs: 2000,
  /** How long `grow` waits for the DVM to decide on a host that does not answer. */
  undecidedMs: 120_000,
  /** The members that a new daemon is given to join through. */
  joinContacts: 8,
} as const;
