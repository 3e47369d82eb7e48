import type { Identity } from '../wire/messages.ts';
import type { Timekeeping } from './timekeeping.ts';

/** A link dials once a grace period at the least. After this many without a refusal, the next one starts a new run. */
const MAX_GAP_GRACES = 3;

export interface DeathsDeps extends Timekeeping {
  holdsLease(): boolean;
  /** Whether this daemon has been removed so surely that no majority will count it again. */
  isForgotten(daemon: Identity): boolean;
}

/** An unbroken run of refused dials, on the listening clock. */
interface Refusals {
  readonly daemon: Identity;
  readonly sinceMs: number;
  readonly beganUnderLease: boolean;
  readonly lastMs: number;
}

/**
 * The evidence of other daemons' deaths that outlasts any one link.
 *
 * A refused dial proves nothing by itself, since a firewall refuses for the living too. A death is _witnessed_ by a
 * neighbour whose lifeline has closed (see lifelines.ts), and the witness tells those who decide.
 */
export class Deaths {
  readonly #deps: DeathsDeps;
  readonly #witnessed = new Map<string, { readonly daemon: Identity; readonly underLease: boolean }>();
  readonly #refusals = new Map<string, Refusals>();
  #toShare: Identity[] = [];

  constructor(deps: DeathsDeps) {
    this.#deps = deps;
  }

  /** The witnessed deaths. It stays the same array until they change. */
  get toShare(): Identity[] {
    return this.#toShare;
  }

  /** Whether some daemon that still counts was seen to die while this one held a lease. */
  get sawKillUnderLease(): boolean {
    return [...this.#witnessed.values()].some(({ underLease }) => underLease);
  }

  witness({ rank, incarnation, nonce }: Identity): void {
    const deps = this.#deps;
    const daemon = { rank, incarnation, nonce };
    if (this.#witnessed.has(nonce) || deps.isForgotten(daemon)) return;
    this.#witnessed.set(nonce, { daemon, underLease: deps.holdsLease() });
    this.#toShare = [...this.#toShare, daemon];
    deps.loop.wake();
  }

  /** Undefined unless the death was witnessed. `underLease` is whether this daemon held a lease when it learnt of it. */
  witnessed({ nonce }: Identity): { readonly underLease: boolean } | undefined {
    return this.#witnessed.get(nonce);
  }

  refused(daemon: Identity): void {
    const deps = this.#deps;
    const nowMs = deps.clock.now();
    const run = this.refusals(daemon) ?? { daemon, sinceMs: nowMs, beganUnderLease: deps.holdsLease() };
    this.#refusals.set(daemon.nonce, { ...run, lastMs: nowMs });
  }

  answered({ nonce }: Identity): void {
    this.#refusals.delete(nonce);
  }

  /** Undefined unless dials to this daemon are being refused. */
  refusals({ nonce }: Identity): Refusals | undefined {
    const { clock, timing } = this.#deps;
    const run = this.#refusals.get(nonce);
    return run && clock.now() - run.lastMs < MAX_GAP_GRACES * timing.graceMs ? run : undefined;
  }

  prune(): void {
    const deps = this.#deps;
    for (const evidence of [this.#witnessed, this.#refusals]) {
      for (const [nonce, { daemon }] of evidence) if (deps.isForgotten(daemon)) evidence.delete(nonce);
    }
    if (this.#toShare.length > this.#witnessed.size)
      this.#toShare = Array.from(this.#witnessed.values(), ({ daemon }) => daemon);
  }
}
