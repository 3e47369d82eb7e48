import type { Channel } from './channel.ts';
import type { Mark } from '../../marks.ts';
import type { Logger, Runtime, Timer } from '../../runtime.ts';

/**
 * One daemon's use of its runtime. Frames, timers and calls only change state and `wake` the loop; one
 * `turn` then does all that follows from them, so that what happens together is sent together.
 */
export class Loop {
  readonly runtime: Runtime;
  readonly log: Logger;
  readonly traffic = { framesSent: 0, framesReceived: 0, bytesSent: 0, bytesReceived: 0 };
  readonly channels = new Set<Channel>();
  /** `onlyTraffic` says that nothing but `wakeForTraffic` has asked for this turn. */
  turn: (onlyTraffic: boolean) => void = () => {};
  readonly #fail: (error: unknown) => void;
  readonly #timers = new Set<Timer>();
  readonly #unflushed = new Set<Channel>();
  #state: 'idle' | 'woken' | 'turning' | 'turning-woken' = 'idle';
  #onlyTraffic = true;

  /** `fail` gets whatever the protocol's own code throws. */
  constructor(runtime: Runtime, fail: (error: unknown) => void) {
    this.runtime = runtime;
    this.log = runtime.log;
    this.#fail = fail;
  }

  guard(run: () => void): void {
    try {
      run();
    } catch (error) {
      this.#fail(error);
    }
  }

  mark(mark: Mark): void {
    this.runtime.mark?.(mark);
  }

  share<T>(key: string, make: () => T): T {
    return this.runtime.share ? this.runtime.share(key, make) : make();
  }

  after(delayMs: number, run: () => void): Timer {
    const timer = this.runtime.after(delayMs, () => {
      this.#timers.delete(timer);
      this.guard(run);
    });
    this.#timers.add(timer);
    return {
      cancel: () => {
        this.#timers.delete(timer);
        timer.cancel();
      },
    };
  }

  /** Asks for a turn. During one, it asks for another. */
  wake(): void {
    this.#onlyTraffic = false;
    this.wakeForTraffic();
  }

  /** Asks for a turn that need not look at the log or the membership, as most turns of a busy daemon. */
  wakeForTraffic(): void {
    if (this.#state === 'turning') this.#state = 'turning-woken';
    if (this.#state !== 'idle') return;
    this.#state = 'woken';
    this.runtime.defer(this.#run);
  }

  flushSoon(channel: Channel): void {
    this.#unflushed.add(channel);
    if (this.#state === 'idle') this.wakeForTraffic();
  }

  /** Ends every timer and connection. */
  clear(): void {
    this.turn = () => {};
    for (const timer of this.#timers) timer.cancel();
    this.#timers.clear();
    for (const channel of this.channels) channel.close();
  }

  readonly #run = (): void => {
    const onlyTraffic = this.#onlyTraffic;
    this.#onlyTraffic = true;
    this.#state = 'turning';
    this.guard(() => {
      this.turn(onlyTraffic);
      for (const channel of this.#unflushed) channel.flush();
    });
    this.#unflushed.clear();
    const again = this.#state !== 'turning';
    this.#state = 'idle';
    if (again) this.wakeForTraffic();
  };
}
