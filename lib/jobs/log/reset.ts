// Beginning anew, when every daemon that had the controller's state has died.

import { type ControllerState, initialState } from '../controller/state.ts';
import { leaseBoundMs } from '../host/rank-lease.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Overlay } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';
import type { LogTime } from './log-clock.ts';

type Reset = Extract<Entry, { type: 'reset' }>;

/** Clients may still hold the numbers of jobs that are forgotten, so the new numbers begin far above them. */
const NUMBERS_PER_EPOCH = 1_000_000;

export function resetEntry(overlay: Overlay, atMs: number): Reset {
  const firstJob = overlay.view.epoch * NUMBERS_PER_EPOCH + 1;
  return { type: 'reset', atMs, firstJob, deadAfterMs: JOB_LIMITS.supervisorMs + leaseBoundMs(overlay) };
}

export function afterReset({ atMs, firstJob, deadAfterMs }: Reset): {
  state: ControllerState;
  time: LogTime;
} {
  const untilMs = atMs + deadAfterMs;
  return {
    state: { ...initialState(), nextJob: firstJob, strayHosts: [{ name: null, nextJob: firstJob, untilMs }] },
    time: { loggedMs: atMs, holds: [{ id: 'reset', untilMs, waitMs: deadAfterMs }] },
  };
}
