import type { Harm, Life, Sight } from '../history/observation.ts';
import type { Order } from '../history/participant.ts';

export interface Entrance {
  /** None for the daemon that founds the overlay. */
  readonly contacts: readonly string[];
  readonly rank?: number | undefined;
  /** It listens where this life did. */
  readonly hostOf?: Life | undefined;
}

/** Where a plan is played: on simulated daemons, or on real processes. */
export interface Stage {
  now(): number;
  sleep(delayMs: number): Promise<void>;
  launch(life: Life, entrance: Entrance, report: (sight: Sight, atMs: number) => void): void;
  tell(life: Life, order: Order): void;
  /** Returns what ends a harm that lasts, or undefined if this stage cannot cause it. */
  inflict(harm: Harm): (() => void) | undefined;
  /** Resolves when this has happened `count` times, with the daemon that it last happened at, or gives up. */
  next(event: 'dial' | 'mark' | 'frame', count: number, withinMs: number): Promise<Life | undefined>;
}
