/** The limits of the tunnels that carry links inside ssh connections. */
export const TUNNEL_LIMITS = {
  /** A dial that no machine has answered for this long is tried through the tunnel too. TCP repeats it after 1 s. */
  detourMs: 2000,
  /** A link with this much on its way through the tunnels asks its sender to wait. */
  inFlightBytes: 512 * 1024,
  /** After this many beats in a row have not come, the launcher logs in again. */
  missedBeats: 4,
  /** How long a new login may take to reach the host, and then again to reach the daemon. */
  reloginMs: 10_000,
  firstReloginDelayMs: 100,
  maxReloginDelayMs: 2000,
  /** How long the logins may take that tell daemons that their launcher has ended. */
  farewellMs: 10_000,
} as const;
