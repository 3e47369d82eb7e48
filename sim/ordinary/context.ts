// Which part of a simulation some ordinary code belongs to. That follows the code through its promises and timers.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Timer } from '../../lib/runtime.ts';

/** What the scenario, or the process of one daemon, has in place of the real clocks. */
export interface Surroundings {
  after(delayMs: number, run: () => void): Timer;
  /** As `setImmediate`. */
  defer(run: () => void): void;
  /** As `performance.now`. */
  now(): number;
  /** As `Date.now`. */
  calendarMs(): number;
  random(): number;
  /** The code has begun something real, which the simulation would not wait for. */
  escaped(what: string): void;
}

export const surroundings = new AsyncLocalStorage<Surroundings | undefined>();

/** Runs code as no part of any simulation. */
export function outside<T>(run: () => T): T {
  return surroundings.getStore() ? surroundings.run(undefined, run) : run();
}
