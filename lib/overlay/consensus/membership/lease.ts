import type { Core } from '../../core.ts';
import type { MessageOf } from '../../wire/messages.ts';

type Pulse = NonNullable<MessageOf<'ping'>['pulse']>;

/**
 * What a daemon knows of its root, and whether it can be sure that it has not been evicted.
 *
 * The root sends a pulse down the tree once a period. With it each parent vouches for its child up to a
 * time: no later than it is vouched for itself, and no later than `suspectMs` after it last heard the
 * child. The root vouches no later than `suspectMs` after a majority last answered a pulse. Nobody is
 * evicted before a whole timeout of silence, which is after `leaseMs` from such a time.
 *
 * Without a lease a daemon may have slept through its eviction, and all that it knew may have been replaced.
 * It must then not conclude from refused connections that it is the last one left.
 */
export class Lease {
  /** The newest pulse from the parent. */
  pulse: Pulse | null = null;
  /** The parent's word alone. The root's own word to this daemon says nothing about those below it. */
  inheritedAtMs = -Infinity;
  /** The latest sign of life from the root, on the listening clock. */
  rootHeardAtMs: number;
  readonly #core: Core;
  #vouchedAtMs = -Infinity;

  constructor(core: Core) {
    this.#core = core;
    this.rootHeardAtMs = core.clock.now();
  }

  get valid(): boolean {
    const { loop, timing, clock } = this.#core;
    if (timing.leaseMs === Infinity || clock.suspended) return true;
    return loop.runtime.now() < this.#vouchedAtMs + timing.leaseMs;
  }

  get rootQuietMs(): number {
    return this.#core.clock.now() - this.rootHeardAtMs;
  }

  heardRoot(): void {
    this.rootHeardAtMs = this.#core.clock.now();
  }

  renew(vouchedAtMs: number | null): void {
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, vouchedAtMs ?? -Infinity);
  }

  /** Takes the parent's heartbeat. Returns whether the children need to hear of it. */
  inherit(pulse: Pulse | null, vouchedAtMs: number | null): boolean {
    const gainedMs = (vouchedAtMs ?? -Infinity) - this.inheritedAtMs;
    if (gainedMs > 0) this.inheritedAtMs = vouchedAtMs as number;
    this.renew(vouchedAtMs);
    const isNew =
      pulse !== null && (this.pulse === null || (pulse[0] - this.pulse[0] || pulse[1] - this.pulse[1]) > 0);
    if (isNew) {
      this.pulse = pulse;
      this.heardRoot();
    }
    return isNew || gainedMs > this.#core.timing.graceMs;
  }
}
