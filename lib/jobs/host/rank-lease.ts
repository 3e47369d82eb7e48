import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

type Membership = Pick<Overlay, 'clock' | 'endsWithRoot' | 'inTouch' | 'repairBoundMs'>;

/** Renewals within `repairBoundMs`. */
const RENEWALS = 8;

/**
 * It outlasts a repair that begins just before a renewal is due. Where the root can change it outlasts two,
 * since nobody is in touch while the root is silent and then its heir. Null if nobody is ever found silent.
 */
function termMs({ repairBoundMs, endsWithRoot }: Membership): number | null {
  const repairs = endsWithRoot ? 1 : 2;
  return Number.isFinite(repairBoundMs) ? repairBoundMs * (repairs + 1 / RENEWALS) : null;
}

/** The longest that a daemon's ranks can live after its eviction, which its last renewal came before. */
export function leaseBoundMs(membership: Membership): number {
  return termMs(membership) ?? 0;
}

/** Keeps this daemon's ranks alive for as long as the daemon runs and is in touch with the overlay. */
export class RankLease {
  readonly #membership: Membership;
  readonly #machine: Machine;
  #needed = false;
  #timer: Timer | undefined;

  constructor(membership: Membership, machine: Machine) {
    this.#membership = membership;
    this.#machine = machine;
  }

  /** One that is no longer needed lasts until its renewal is due, so that a run of short jobs shares it. */
  setNeeded(needed: boolean): void {
    this.#needed = needed;
    if (needed && !this.#timer && termMs(this.#membership) !== null) this.#renew(true);
  }

  /** Lets the ranks live without one, from now on. */
  release(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    this.#machine.lease(null);
  }

  #renew(first: boolean): void {
    if (first || this.#membership.inTouch) this.#machine.lease(termMs(this.#membership));
    this.#timer = this.#membership.clock.after(this.#membership.repairBoundMs / RENEWALS, () =>
      this.#needed ? this.#renew(false) : this.release(),
    );
  }
}
