import type { Heartbeat } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Identity, Pulse } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import { compareViews } from './roster.ts';

export interface LeaseDeps extends Timekeeping {
  readonly log: Pick<Log, 'tip'>;
  /** A new pulse shows that the root lives. */
  heardRoot(pulse: Pulse): void;
}

export function isLaterPulse(a: Pulse, b: Pulse | null): boolean {
  return b === null || (a.term - b.term || a.atMs - b.atMs) > 0;
}

/**
 * While a daemon holds a lease, it can be sure that it has not been evicted.
 *
 * The root sends a pulse down the tree once a period. With it, each parent vouches for its child: it names a time at
 * which no eviction of the child was under way, and the child's lease runs for `leaseMs` from that time.
 * - A parent vouches for no later time than it is vouched for itself, and no later than `suspectMs` after it last
 *   heard the child.
 * - A child may answer its parent again, and be evicted all the same because the news does not reach the root. So a
 *   parent vouches for no child that the pulse lists as a suspect, and for none while it lacks the pulse's view.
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
  /** The children have been sent a pulse without the word that goes with it. */
  #owesChildren = false;

  constructor(deps: LeaseDeps) {
    this.#deps = deps;
  }

  get valid(): boolean {
    return this.#deps.loop.runtime.now() < this.untilMs;
  }

  /** On the runtime's clock. It moves back only by `forfeit`. */
  get untilMs(): number {
    const { leaseMs } = this.#deps.timing;
    return leaseMs === Infinity ? Infinity : this.#vouchedAtMs + leaseMs;
  }

  /** The newest pulse that has come down the tree. */
  get pulse(): Pulse | null {
    return this.#pulse;
  }

  /** What this daemon can pass on with its pings. */
  get heartbeat(): Heartbeat {
    return { pulse: this.#pulse, vouchedAtMs: this.#inheritedAtMs };
  }

  heartbeatFor(child: Identity): Heartbeat {
    // The link to a child outlasts the view that removes it, until the end of the turn in which that came.
    const isRemoved = !this.#deps.log.tip.has(child);
    const mayBeEvicted = isRemoved || this.#lacksView || this.#pulse?.suspects.includes(child.rank);
    return mayBeEvicted ? { pulse: this.#pulse, vouchedAtMs: null } : this.heartbeat;
  }

  /** Extends this daemon's own lease, and not its children's. */
  renew(vouchedAtMs: number | null): void {
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, vouchedAtMs ?? -Infinity);
  }

  /** For a root that steps down in order to leave. The others then replace it without waiting out its silence. */
  forfeit(): void {
    this.#vouchedAtMs = this.#inheritedAtMs = -Infinity;
  }

  /** Takes the parent's heartbeat, or at the root its own. Returns whether the children should hear of it at once. */
  inherit({ pulse, vouchedAtMs }: Heartbeat): boolean {
    const gainedMs = (vouchedAtMs ?? -Infinity) - this.#inheritedAtMs;
    if (gainedMs > 0) this.#inheritedAtMs = vouchedAtMs as number;
    this.renew(vouchedAtMs);
    const isNew = pulse !== null && isLaterPulse(pulse, this.#pulse);
    if (isNew) {
      this.#pulse = pulse;
      this.#deps.heardRoot(pulse);
    }
    this.#owesChildren = this.#lacksView;
    return isNew || gainedMs > this.#deps.timing.graceMs;
  }

  /** To be called when the log has grown. Returns true once, when the view that the pulse names has come after it. */
  catchUp(): boolean {
    if (!this.#owesChildren || this.#lacksView) return false;
    this.#owesChildren = false;
    return true;
  }

  get #lacksView(): boolean {
    return this.#pulse !== null && compareViews(this.#deps.log.tip, this.#pulse) < 0;
  }
}
