import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

type LeaseTiming = Pick<Overlay, 'clock' | 'endsWithRoot' | 'leasedUntilMs' | 'outageMs' | 'repairBoundMs'>;

export interface RankLeaseDeps {
  readonly machine: Pick<Machine, 'lease'>;
  /**
   * Has the root call `vouchedFor` with this time, if the daemon is still a member. Only a root that cannot be
   * replaced can say so by itself. It is far quicker than waiting for the next pulse.
   */
  askRoot(atMs: number): void;
}

/** The overlay assumes that no daemon's clock runs faster than another's by more than this. */
const MAX_CLOCK_RATIO = 1.06;
/** While the daemon has no lease of its own, a renewal is tried after this time, and then ever less often. */
const FIRST_RETRY_MS = 2;
const RETRIES_PER_MARGIN = 4;
/** Stopped ranks outlast the outage limit by this many repairs, since a root's heir may be silent too. */
const REPAIRS = 2;

/**
 * How long ranks run on after their daemon's own lease has ended: an eighth of the keepalive timeout. A longer margin
 * would spare ranks a pause during more repairs, and would delay every restart after a silent death by as much.
 */
function marginMs({ repairBoundMs }: LeaseTiming): number {
  return repairBoundMs / 10;
}

/** The longest that a daemon's ranks can execute after its eviction, since its own lease had ended before that. */
export function leaseBoundMs(timing: LeaseTiming): number {
  return Number.isFinite(timing.repairBoundMs) ? Math.ceil(marginMs(timing) * MAX_CLOCK_RATIO) : 0;
}

/**
 * The machine stops this daemon's ranks when their lease runs out, so that they can safely start again elsewhere.
 * That lease follows the daemon's own, and so runs out while the overlay is still deciding on the daemon's death.
 * A renewal continues the ranks.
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
  #wasValid = false;
  #lapsedAtMs = -Infinity;

  constructor(timing: LeaseTiming, deps: RankLeaseDeps) {
    this.#timing = timing;
    this.#deps = deps;
  }

  /** The latest time at which ranks that had started were stopped for want of a lease. */
  get lapsedAtMs(): number {
    const nowMs = this.#timing.clock.now();
    return this.#wasValid && nowMs >= this.#stopAtMs ? nowMs : this.#lapsedAtMs;
  }

  /**
   * A lease that is no longer needed lasts until its renewal is due, so that a run of short jobs shares it.
   */
  setNeeded(needed: boolean): void {
    this.#needed = needed;
    if (!needed || this.#timer || this.#timing.repairBoundMs === Infinity) return;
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

  /** The daemon is not evicted before this time on its own clock. */
  vouchedFor(untilMs: number): void {
    if (!this.#timer) return;
    this.#lapsedAtMs = this.lapsedAtMs;
    this.#wasValid = true;
    this.#stopAtMs = Math.max(this.#stopAtMs, untilMs + marginMs(this.#timing));
    this.#tellMachine();
  }

  /** Call it only when no rank is left. */
  release(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    this.#wasValid = false;
    this.#deps.machine.lease(null);
  }

  /** Returns whether it could. Either way it sets the time of the next try. */
  #renew(): boolean {
    const { clock, endsWithRoot, leasedUntilMs } = this.#timing;
    const nowMs = clock.now();
    const inTouch = nowMs < leasedUntilMs;
    const periodMs = marginMs(this.#timing);
    const isUrgent = !inTouch && !this.#suspended;
    const nextRetryMs = Math.min(Math.max(2 * this.#retryMs, FIRST_RETRY_MS), periodMs / RETRIES_PER_MARGIN);
    this.#retryMs = isUrgent ? nextRetryMs : 0;
    // The next look comes before the ranks would be stopped, also if the daemon's lease is about to end.
    const calmMs = inTouch ? Math.min(periodMs, leasedUntilMs - nowMs + nextRetryMs) : periodMs;
    this.#timer?.cancel();
    this.#timer = clock.after(this.#retryMs || calmMs, () => (this.#needed ? this.#renew() : this.release()));
    if (inTouch) this.vouchedFor(leasedUntilMs);
    else if (this.#suspended) this.#keepFrom(nowMs);
    else if (endsWithRoot) this.#deps.askRoot(nowMs);
    return inTouch;
  }

  #keepFrom(atMs: number): void {
    this.#keptFromMs = atMs;
    this.#tellMachine();
  }

  #tellMachine(): void {
    const stopAtMs = this.#stopAtMs;
    const keptMs = this.#timing.outageMs + REPAIRS * this.#timing.repairBoundMs;
    this.#deps.machine.lease({ stopAtMs, killAtMs: Math.max(stopAtMs, this.#keptFromMs) + keptMs });
  }
}
