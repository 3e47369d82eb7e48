import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

type LeaseTiming = Pick<Overlay, 'clock' | 'endsWithRoot' | 'inTouch' | 'repairBoundMs'>;

/** How many times the lease is renewed within `repairBoundMs`. */
const RENEWALS = 8;

/**
 * The length of a lease. A daemon is not in touch during a repair, so the lease must outlast one that begins
 * just before a renewal is due. Where the root can change it outlasts two, since the root's heir may be
 * silent too. Null if no daemon is ever declared silent.
 */
function termMs({ repairBoundMs, endsWithRoot }: LeaseTiming): number | null {
  const repairs = endsWithRoot ? 1 : 2;
  return Number.isFinite(repairBoundMs) ? repairBoundMs * (repairs + 1 / RENEWALS) : null;
}

/** The longest that a daemon's ranks can live after its eviction, since its last renewal came before that. */
export function leaseBoundMs(timing: LeaseTiming): number {
  return termMs(timing) ?? 0;
}

/**
 * The machine kills this daemon's ranks when their lease runs out, so that they can safely start again
 * elsewhere. This renews it for as long as the daemon runs and is in touch with the overlay.
 */
export class RankLease {
  readonly #timing: LeaseTiming;
  readonly #machine: Pick<Machine, 'lease'>;
  #needed = false;
  #timer: Timer | undefined;

  constructor(timing: LeaseTiming, machine: Pick<Machine, 'lease'>) {
    this.#timing = timing;
    this.#machine = machine;
  }

  /**
   * A lease that is no longer needed lasts until its renewal is due, so that a run of short jobs shares it.
   */
  setNeeded(needed: boolean): void {
    this.#needed = needed;
    if (needed && !this.#timer && termMs(this.#timing) !== null) this.#renew(true);
  }

  /** Lets the ranks live without a lease, from now on. */
  release(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    this.#machine.lease(null);
  }

  #renew(first: boolean): void {
    const endMs = this.#timing.clock.now() + (termMs(this.#timing) ?? Infinity);
    if (first || this.#timing.inTouch) this.#machine.lease({ stopAtMs: endMs, killAtMs: endMs });
    this.#timer = this.#timing.clock.after(this.#timing.repairBoundMs / RENEWALS, () =>
      this.#needed ? this.#renew(false) : this.release(),
    );
  }
}
