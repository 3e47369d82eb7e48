import type { Dialling, Logger, Runtime, Timer } from '../lib/runtime.ts';
import { wakingClock } from './waking-clock.ts';

/** Node runs a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const SILENT_LOG: Logger = { debug() {}, info() {}, warn() {}, error() {} };

/** Never early by `performance.now()`, unlike `setTimeout`, which counts from the start of the loop's turn. */
export function after(delayMs: number, run: () => void): Timer {
  const dueMs = performance.now() + delayMs;
  const arm = (ms: number): NodeJS.Timeout =>
    setTimeout(check, Math.min(Math.max(1, Math.ceil(ms)), MAX_TIMER_MS));
  const check = (): void => {
    const leftMs = dueMs - performance.now();
    if (leftMs > 0) timeout = arm(leftMs);
    else run();
  };
  let timeout = arm(delayMs);
  return { cancel: () => clearTimeout(timeout) };
}

export const REAL_CLOCK: Pick<Runtime, 'now' | 'after' | 'defer'> = {
  now: wakingClock(),
  after,
  defer: (run) => void setImmediate(run),
};

/** The protocol's outside world, made of real sockets and timers. */
export function socketRuntime(dialer: Dialling, log: Logger): Runtime {
  return {
    ...REAL_CLOCK,
    stopwatch: () => performance.now(),
    dial: (address, listener) => dialer.dial(address, listener),
    ...(dialer.dialCheaply && { dialCheaply: dialer.dialCheaply.bind(dialer) }),
    log,
  };
}
