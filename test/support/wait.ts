import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;
/** Below the test timeout, so that a hang is reported with what was awaited. */
const GIVE_UP_MS = 90_000;

/** Waits until `probe` gives a truthy value, and returns it. `what` may be lazy, to show the last state. */
export async function until<T>(probe: () => T | Promise<T>, what: string | (() => string) = String(probe)) {
  const deadline = performance.now() + GIVE_UP_MS;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) {
      throw new Error(`gave up waiting for ${typeof what === 'string' ? what : what()}`);
    }
    await sleep(POLL_MS);
  }
}
