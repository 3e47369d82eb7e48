import { MAX_TIMER_MS } from '../../daemon/runtime.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

/** How long a launch waits for those who read its output: for ever, until the job is told to end. */
export class Patience {
  readonly #gone: Promise<void>;
  #giveUp: () => void = () => {};
  readonly #timers: NodeJS.Timeout[] = [];
  #closed = false;

  constructor(onGone: () => void) {
    this.#gone = new Promise<void>((resolve) => (this.#giveUp = resolve)).then(onGone);
  }

  /** Of several calls, the one that ends first counts. */
  endsIn(delayMs: number): void {
    if (!this.#closed) this.#timers.push(setTimeout(this.#giveUp, Math.min(delayMs, MAX_TIMER_MS)));
  }

  /** Even when patience is gone, `work` gets the moment that a reader who is not stalled needs. */
  async awaits(work: Promise<void> | undefined): Promise<void> {
    const lastChance = (): Promise<void> =>
      new Promise((resolve) => this.#timers.push(setTimeout(resolve, LAUNCHER_LIMITS.lastWordsMs)));
    await Promise.race([work, this.#gone.then(lastChance)]);
  }

  close(): void {
    this.#closed = true;
    for (const timer of this.#timers) clearTimeout(timer);
  }
}

/** Calls `act` once a time limit has been over for `extraMs`. A limit of 0 is none. */
export function afterLimit(limitMs: number, extraMs: number, act: () => void): NodeJS.Timeout | undefined {
  return limitMs > 0 ? setTimeout(act, Math.min(limitMs + extraMs, MAX_TIMER_MS)) : undefined;
}
