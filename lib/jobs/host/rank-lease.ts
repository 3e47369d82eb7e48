import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

type LeaseTiming = Pick<Overlay, 'clock' | 'endsWithRoot' | 'inTouch' | 'outageMs' | 'repairBoundMs'>;

export interface RankLeaseDeps {
  readonly machine: Pick<Machine, 'lease'>;
  /**
   * Has the root call `vouchedFor` with this time, if the daemon is still a member. Only a root that cannot be
   * replaced can say so by itself. It is far quicker than waiting for the next pulse.
   */
  askRoot(atMs: number): void;
}

/** How many times the lease is renewed within `repairBoundMs`. */
const RENEWALS = 8;
/** The overlay assumes that no daemon's clock runs faster than another's by more than this. */
const MAX_CLOCK_RATIO = 1.06;
/** While ranks wait for a renewal, it is tried after this time, and then ever less often. */
const FIRST_RETRY_MS = 2;

/**
 * The length of a lease. A daemon is not in touch during a repair, so the lease must outlast one that begins
 * just before a renewal is due. Where the root can change it outlasts two, since the root's heir may be
 * silent too. Null if no daemon is ever declared silent.
 */
function termMs({ repairBoundMs, endsWithRoot }: LeaseTiming): number | null {
  const repairs = endsWithRoot ? 1 : 2;
  return Number.isFinite(repairBoundMs) ? repairBoundMs * (repairs + 1 / RENEWALS) : null;
}

/** The longest that a daemon's ranks can execute after its eviction, since its last renewal came before that. */
export function leaseBoundMs(timing: LeaseTiming): number {
  return Math.ceil((termMs(timing) ?? 0) * MAX_CLOCK_RATIO);
}

/**
 * The machine stops this daemon's ranks when their lease runs out, so that they can safely start again elsewhere.
 * This renews it for as long as the daemon can be sure that it has not been evicted, which also continues them.
 */
export class RankLease {
  readonly #timing: LeaseTiming;
  readonly #deps: RankLeaseDeps;
  #needed = false;
  #suspended = false;
  /** Runs for as long as the machine has a lease. */
  #timer: Timer | undefined;
  #stopAtMs = -Infinity;
  /** When the overlay was last known to be suspended. Time before that does not count towards killing stopped ranks. */
  #keptFromMs = -Infinity;
  #retryMs = 0;

  constructor(timing: LeaseTiming, deps: RankLeaseDeps) {
    this.#timing = timing;
    this.#deps = deps;
  }

  /**
   * A lease that is no longer needed lasts until its renewal is due, so that a run of short jobs shares it.
   */
  setNeeded(needed: boolean): void {
    this.#needed = needed;
    if (!needed || this.#timer || termMs(this.#timing) === null) return;
    // No rank may start before the first renewal: the daemon may have just woken from a long pause.
    this.#stopAtMs = this.#timing.clock.now();
    this.#retryMs = 0;
    if (!this.#renew()) this.#tellMachine();
  }

  /** While the whole overlay is suspended nobody can renew a lease, so the ranks are kept for as long as the daemon runs. */
  setSuspended(suspended: boolean): void {
    this.#suspended = suspended;
    if (!this.#timer) return;
    this.#keepFrom(this.#timing.clock.now());
    this.#retryMs = 0;
    this.#renew();
  }

  /** The daemon had not been evicted at this time on its own clock. */
  vouchedFor(atMs: number): void {
    if (!this.#timer) return;
    this.#stopAtMs = Math.max(this.#stopAtMs, atMs + (termMs(this.#timing) ?? 0));
    this.#tellMachine();
  }

  /** Call it only when no rank is left. */
  release(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    this.#deps.machine.lease(null);
  }

  /** Returns whether it could. Either way it sets the time of the next try. */
  #renew(): boolean {
    const { clock, repairBoundMs, endsWithRoot } = this.#timing;
    // The clock is read first, because the process may be paused between the two.
    const nowMs = clock.now();
    const { inTouch } = this.#timing;
    const periodMs = repairBoundMs / RENEWALS;
    const isUrgent = !inTouch && !this.#suspended && this.#stopAtMs < nowMs + periodMs;
    this.#retryMs = isUrgent ? Math.min(Math.max(2 * this.#retryMs, FIRST_RETRY_MS), periodMs) : 0;
    this.#timer?.cancel();
    this.#timer = clock.after(this.#retryMs || periodMs, () =>
      this.#needed ? this.#renew() : this.release(),
    );
    if (inTouch) this.vouchedFor(nowMs);
    else if (this.#suspended) this.#keepFrom(nowMs);
    else if (isUrgent && endsWithRoot) this.#deps.askRoot(nowMs);
    return inTouch;
  }

  #keepFrom(atMs: number): void {
    this.#keptFromMs = atMs;
    this.#tellMachine();
  }

  #tellMachine(): void {
    const stopAtMs = this.#stopAtMs;
    const keptMs = Math.max(this.#timing.outageMs, this.#timing.repairBoundMs);
    this.#deps.machine.lease({ stopAtMs, killAtMs: Math.max(stopAtMs, this.#keptFromMs) + keptMs });
  }
}
