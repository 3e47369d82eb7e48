import type { Timer } from '../../runtime.ts';
import type { Overlay } from '../overlay.ts';
import type { Machine } from './machine.ts';

export interface Membership {
  /** This daemon may believe that it is still a member. */
  readonly inTouch: boolean;
  /** The longest that this belief can be wrong, and the longest that a repair takes. */
  readonly repairBoundMs: number;
}

/** Renewals within `repairBoundMs`. */
const RENEWALS = 8;

/** It outlasts a repair that begins just before a renewal is due. Null if nobody is ever found silent. */
function termMs({ repairBoundMs }: Membership): number | null {
  return Number.isFinite(repairBoundMs) ? repairBoundMs * (1 + 1 / RENEWALS) : null;
}

/** The longest that a silent daemon's ranks can live after it is declared dead. */
export function leaseBoundMs(membership: Membership): number {
  const term = termMs(membership);
  return term === null ? 0 : membership.repairBoundMs + term;
}

/** Keeps this daemon's ranks alive for as long as the daemon runs and is in touch with the overlay. */
export class Lease {
  readonly #overlay: Overlay;
  readonly #membership: Membership;
  readonly #machine: Machine;
  #timer: Timer | undefined;

  constructor(overlay: Overlay, membership: Membership, machine: Machine) {
    this.#overlay = overlay;
    this.#membership = membership;
    this.#machine = machine;
  }

  /** No lease is needed without ranks, and none may lapse while the whole overlay is suspended. */
  setNeeded(needed: boolean): void {
    if (termMs(this.#membership) === null || needed === (this.#timer !== undefined)) return;
    if (needed) return this.#renew(true);
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#machine.lease(null);
  }

  #renew(first: boolean): void {
    if (first || this.#membership.inTouch) this.#machine.lease(termMs(this.#membership));
    this.#timer = this.#overlay.clock.after(this.#membership.repairBoundMs / RENEWALS, () =>
      this.#renew(false),
    );
  }
}
