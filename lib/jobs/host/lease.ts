import type { Settings } from '../../overlay/options.ts';
import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

export interface Membership {
  /** This daemon is sure that it has not been evicted. During a repair it may not be. */
  readonly inTouch: boolean;
  /** The longest that a repair takes. */
  readonly repairBoundMs: number;
  readonly settings: Pick<Settings, 'survivors'>;
}

/** Renewals within `repairBoundMs`. */
const RENEWALS = 8;

/**
 * It outlasts a repair that begins just before a renewal is due. Where the root can change it outlasts two,
 * since nobody is in touch while the root is silent and then its heir. Null if nobody is ever found silent.
 */
function termMs({ repairBoundMs, settings }: Membership): number | null {
  const repairs = settings.survivors === 'root' ? 1 : 2;
  return Number.isFinite(repairBoundMs) ? repairBoundMs * (repairs + 1 / RENEWALS) : null;
}

/** The longest that a daemon's ranks can live after its eviction, which its last renewal came before. */
export function leaseBoundMs(membership: Membership): number {
  return termMs(membership) ?? 0;
}

/** Keeps this daemon's ranks alive for as long as the daemon runs and is in touch with the overlay. */
export class Lease {
  readonly #overlay: Overlay;
  readonly #membership: Membership;
  readonly #machine: Machine;
  #needed = false;
  #timer: Timer | undefined;

  constructor(overlay: Overlay, membership: Membership, machine: Machine) {
    this.#overlay = overlay;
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
    this.#timer = this.#overlay.clock.after(this.#membership.repairBoundMs / RENEWALS, () =>
      this.#needed ? this.#renew(false) : this.release(),
    );
  }
}
