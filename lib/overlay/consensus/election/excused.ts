/** The most that a vote request lists. A voter that misses some counts them against itself if it stands later. */
const MAX_SHARED = 64;

/**
 * The daemons that count for no side in an election, by nonce: see membership/quorum.ts. Each was found dead or leaving
 * by this daemon, or by a candidate that passed the news on, while this daemon held a lease. That is never taken back.
 */
export class Excused {
  readonly #nonces = new Set<string>();

  add(nonce: string): void {
    this.#nonces.add(nonce);
  }

  has(nonce: string): boolean {
    return this.#nonces.has(nonce);
  }

  /** What a candidate passes on to its voters. */
  toShare(): string[] {
    return [...this.#nonces].slice(0, MAX_SHARED);
  }
}
