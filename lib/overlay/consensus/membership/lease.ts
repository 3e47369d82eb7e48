import type { Heartbeat } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Pulse } from '../../wire/messages.ts';

export interface LeaseDeps extends Timekeeping {
  /** A new pulse shows that the root lives. */
  heardRoot(): void;
}

function isLater(a: Pulse, b: Pulse): boolean {
  return (a[0] - b[0] || a[1] - b[1]) > 0;
}

/**
 * While a daemon holds a lease, it can be sure that it has not been evicted.
 *
 * The root sends a pulse down the tree once a period. With it, each parent vouches for its child: it names a time at
 * which no eviction of the child was under way, and the child's lease runs for `leaseMs` from that time.
 * - A parent vouches for no later time than it is vouched for itself, and no later than `suspectMs` after it last
 *   heard the child.
 * - The root vouches for no later than `suspectMs` after a majority last answered a pulse.
 * Nobody is evicted before a whole timeout of silence, and that is longer than `suspectMs + leaseMs`.
 *
 * A daemon without a lease may have slept through its eviction, and everyone that it knew may have been replaced.
 * So it must not conclude from refused connections that it is the last one left.
 */
export class Lease {
  readonly #deps: LeaseDeps;
  #pulse: Pulse | null = null;
  /** The latest time at which this daemon is known not to have been under eviction, on the runtime's clock. */
  #vouchedAtMs = -Infinity;
  /** The same, by the parent's word alone. Only this is passed on: the root's direct pings say nothing of the children. */
  #inheritedAtMs = -Infinity;

  constructor(deps: LeaseDeps) {
    this.#deps = deps;
  }

  get valid(): boolean {
    const { loop, timing } = this.#deps;
    if (timing.leaseMs === Infinity) return true;
    return loop.runtime.now() < this.#vouchedAtMs + timing.leaseMs;
  }

  /** The newest pulse that has come down the tree. */
  get pulse(): Pulse | null {
    return this.#pulse;
  }

  /** What this daemon passes on with its pings. */
  get heartbeat(): Heartbeat {
    return { pulse: this.#pulse, vouchedAtMs: this.#inheritedAtMs };
  }

  /** Extends this daemon's own lease, and not its children's. */
  renew(vouchedAtMs: number | null): void {
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, vouchedAtMs ?? -Infinity);
  }

  /** Takes the parent's heartbeat, or at the root its own. Returns whether the children should hear of it at once. */
  inherit({ pulse, vouchedAtMs }: Heartbeat): boolean {
    const gainedMs = (vouchedAtMs ?? -Infinity) - this.#inheritedAtMs;
    if (gainedMs > 0) this.#inheritedAtMs = vouchedAtMs as number;
    this.renew(vouchedAtMs);
    const isNew = pulse !== null && (this.#pulse === null || isLater(pulse, this.#pulse));
    if (isNew) {
      this.#pulse = pulse;
      this.#deps.heardRoot();
    }
    return isNew || gainedMs > this.#deps.timing.graceMs;
  }
}
