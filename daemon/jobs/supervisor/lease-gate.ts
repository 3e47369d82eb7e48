import { uptime } from 'node:os';
import type { Lease } from '../../../lib/jobs/host/machine.ts';
import { REAL_CLOCK } from '../../runtime.ts';
import { NEVER_MS } from './protocol.ts';

const UNLIMITED: Lease = { stopAtMs: NEVER_MS, killAtMs: NEVER_MS };

/** The lease on the supervisor's clock, and the starts that wait for a valid one. */
export class LeaseGate {
  #stopAtMs = Infinity;
  #offsetMs = 0;
  #sinceBoot = UNLIMITED;
  readonly #waiting = new Set<() => void>();

  get sinceBoot(): Lease {
    return this.#sinceBoot;
  }

  get isLapsed(): boolean {
    return REAL_CLOCK.now() >= this.#stopAtMs;
  }

  set(lease: Lease | null): void {
    // Read in this order, a pause between the two clocks shortens the lease, and never extends it.
    // A deadline that is only repeated keeps its meaning, even if the machine was suspended in between.
    if (lease?.stopAtMs !== this.#stopAtMs) this.#offsetMs = uptime() * 1000 - REAL_CLOCK.now();
    const convert = (atMs: number): number => Math.min(Math.floor(atMs + this.#offsetMs), NEVER_MS);
    this.#stopAtMs = lease?.stopAtMs ?? Infinity;
    this.#sinceBoot = lease
      ? { stopAtMs: convert(lease.stopAtMs), killAtMs: convert(lease.killAtMs) }
      : UNLIMITED;
    if (this.#waiting.size > 0) setImmediate(() => this.#release());
  }

  /** Calls `start` once the lease is valid and is not the one that the supervisor has found to be over. */
  whenValid(start: () => void, refused?: Lease): void {
    if (this.isLapsed || this.#sinceBoot === refused) this.#waiting.add(start);
    else start();
  }

  #release(): void {
    for (const start of this.#waiting) {
      if (this.isLapsed) return;
      this.#waiting.delete(start);
      start();
    }
  }
}
