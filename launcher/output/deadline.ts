import { MAX_TIMER_MS } from '../../daemon/runtime.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

/**
 * Bounds how long a launch waits for the readers of its output. There is no bound until `endsIn` sets one, which
 * happens when the job is told to end. So a slow reader loses nothing, and a stalled one cannot block Ctrl-C.
 */
export class OutputDeadline {
  readonly #expired: Promise<void>;
  #expire: () => void = () => {};
  readonly #timers: NodeJS.Timeout[] = [];
  #closed = false;
  #hasExpired = false;

  constructor(onExpired: () => void) {
    this.#expired = new Promise<void>((resolve) => (this.#expire = resolve)).then(() => {
      this.#hasExpired = true;
      onExpired();
    });
  }

  /** From then on the job's output is dropped. */
  get hasExpired(): boolean {
    return this.#hasExpired;
  }

  /** If it is called more than once, the earliest deadline counts. */
  endsIn(delayMs: number): void {
    if (!this.#closed) this.#timers.push(setTimeout(this.#expire, Math.min(delayMs, MAX_TIMER_MS)));
  }

  /** Waits for `write` until the deadline, and a moment beyond it, which is enough for a reader that is not stalled. */
  async waitFor(write: Promise<void> | undefined): Promise<void> {
    const lastChance = (): Promise<void> =>
      new Promise((resolve) => this.#timers.push(setTimeout(resolve, LAUNCHER_LIMITS.finalWriteMs)));
    await Promise.race([write, this.#expired.then(lastChance)]);
  }

  close(): void {
    this.#closed = true;
    for (const timer of this.#timers) clearTimeout(timer);
  }
}
