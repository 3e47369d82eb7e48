import type { Lock, Snapshot } from './wire.ts';

/** Tokens follow the calendar, so they go on rising after all state has been lost. This many fit in a millisecond. */
const TOKENS_PER_MS = 1000;

/** It names the replica's instance, because ranks and incarnations begin anew in each overlay. */
export function claimOf(instance: string, ticket: number): string {
  return `${instance}/${ticket}`;
}

export function isClaimOf(instance: string, claim: string): boolean {
  return claim.startsWith(`${instance}/`);
}

/** Who leads what, as a part of the replicated state. */
export class Locks {
  readonly #byName: Map<string, Lock>;
  #lastToken: number;
  #wallTimeMs: number;

  constructor(
    { lastToken, wallTimeMs, byName }: Snapshot['locks'] = { lastToken: 0, wallTimeMs: 0, byName: [] },
  ) {
    this.#lastToken = lastToken;
    this.#wallTimeMs = wallTimeMs;
    this.#byName = new Map(byName.map(([name, lock]) => [name, lock]));
  }

  get(name: string): Lock | undefined {
    return this.#byName.get(name);
  }

  claim(name: string, claim: string, wallTimeMs: number): void {
    const lock = this.#byName.get(name) ?? { claims: [], token: 0, isUnsafe: false };
    this.#wallTimeMs = Math.max(this.#wallTimeMs, wallTimeMs);
    if (!lock.claims.includes(claim)) this.#change(name, lock, [...lock.claims, claim], lock.isUnsafe);
  }

  release(name: string, claim: string, hasLed: boolean): void {
    const lock = this.#byName.get(name);
    if (lock) this.#drop(name, lock, (each) => each === claim, lock.isUnsafe && !hasLed);
  }

  /** Ends the claims of the members that are gone. Those that are `silent` may still be leading. */
  remove(isGone: (claim: string) => boolean, silent: boolean): void {
    for (const [name, lock] of this.#byName) {
      const [holder] = lock.claims;
      this.#drop(name, lock, isGone, lock.isUnsafe || (silent && holder !== undefined && isGone(holder)));
    }
  }

  save(): Snapshot['locks'] {
    return { lastToken: this.#lastToken, wallTimeMs: this.#wallTimeMs, byName: [...this.#byName] };
  }

  #drop(name: string, lock: Lock, isGone: (claim: string) => boolean, isUnsafe: boolean): void {
    this.#change(
      name,
      lock,
      lock.claims.filter((claim) => !isGone(claim)),
      isUnsafe,
    );
  }

  #change(name: string, lock: Lock, claims: readonly string[], isUnsafe: boolean): void {
    if (claims.length === 0 && !isUnsafe) return void this.#byName.delete(name);
    let { token } = lock;
    if (claims[0] !== lock.claims[0])
      token = this.#lastToken = Math.max(this.#lastToken + 1, this.#wallTimeMs * TOKENS_PER_MS);
    this.#byName.set(name, { claims, token, isUnsafe });
  }
}
