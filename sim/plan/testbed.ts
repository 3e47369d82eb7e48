import type { Instruction } from '../history/driver.ts';
import type { DaemonObservation, Harm, Life } from '../history/observation.ts';

/** How a daemon enters the overlay. */
export interface StartRequest {
  /** None for the daemon that founds the overlay. */
  readonly contacts: readonly string[];
  readonly rank?: number | undefined;
  /** The earlier daemon on whose host it is to run. By default it gets a new host. */
  readonly hostOf?: Life | undefined;
}

/** Where a plan runs: on simulated daemons, or on real processes. */
export interface Testbed {
  now(): number;
  sleep(delayMs: number): Promise<void>;
  launch(life: Life, request: StartRequest, report: (seen: DaemonObservation, atMs: number) => void): void;
  tell(life: Life, instruction: Instruction): void;
  /** Causes a fault. Returns the function that ends it, or undefined if this testbed cannot cause it. */
  inflict(harm: Harm): (() => void) | undefined;
  /**
   * Waits until the event has happened `count` times, and resolves to the daemon at which it happened last.
   * After `withinMs` it resolves to undefined.
   */
  next(event: 'dial' | 'mark' | 'frame', count: number, withinMs: number): Promise<Life | undefined>;
}
