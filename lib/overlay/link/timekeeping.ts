import type { ListeningClock } from './listening-clock.ts';
import type { PartLoop } from './loop.ts';
import type { Timing } from './timing.ts';

/** What a part needs in order to set timers and to measure silence. One daemon's parts all share one of each. */
export interface Timekeeping {
  readonly loop: PartLoop;
  readonly clock: ListeningClock;
  readonly timing: Timing;
}
