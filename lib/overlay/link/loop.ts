import type { Mark } from '../../marks.ts';
import type { Logger, Runtime, Timer } from '../../runtime.ts';

/** What the loop needs of a channel. */
export interface Flushable {
  flush(): void;
  close(): void;
}

/** `onlyTraffic` is true if nothing but `wakeForTraffic` has asked for this turn. */
export type Turn = (onlyTraffic: boolean) => void;

export interface TrafficTotals {
  readonly framesSent: number;
  readonly framesReceived: number;
  readonly bytesSent: number;
  readonly bytesReceived: number;
}

/**
 * One daemon's use of its runtime. Frames, timers and calls only change state and `wake` the loop; one
 * `turn` then does all that follows from them, so that what happens together is sent together.
 */
export class Loop {
  readonly runtime: Runtime;
  readonly log: Logger;
  readonly #traffic = { framesSent: 0, framesReceived: 0, bytesSent: 0, bytesReceived: 0 };
  readonly #channels = new Set<Flushable>();
  readonly #fail: (error: unknown) => void;
  readonly #timers = new Set<Timer>();
  readonly #unflushed = new Set<Flushable>();
  #turn: Turn = () => {};
  #state: 'idle' | 'woken' | 'turning' | 'turning-woken' = 'idle';
  #onlyTraffic = true;

  /** `fail` gets whatever the protocol's own code throws. */
  constructor(runtime: Runtime, fail: (error: unknown) => void) {
    this.runtime = runtime;
    this.log = runtime.log;
    this.#fail = fail;
  }

  get traffic(): TrafficTotals {
    return this.#traffic;
  }

  get openChannels(): number {
    return this.#channels.size;
  }

  /** Sets the work of a turn, until `clear`. */
  drive(turn: Turn): void {
    this.#turn = turn;
  }

  /** Every entry into the protocol from outside goes through this, so that a bug closes the daemon and not the process. */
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

  /** Asks for a light turn, which only moves messages. Most of a busy daemon's turns need no look at the log. */
  wakeForTraffic(): void {
    if (this.#state === 'turning') this.#state = 'turning-woken';
    if (this.#state !== 'idle') return;
    this.#state = 'woken';
    this.runtime.defer(this.#run);
  }

  channelOpened(channel: Flushable): void {
    this.#channels.add(channel);
  }

  channelClosed(channel: Flushable): void {
    this.#channels.delete(channel);
  }

  countSent(frames: number, bytes: number): void {
    this.#traffic.framesSent += frames;
    this.#traffic.bytesSent += bytes;
  }

  countReceived(frames: number, bytes: number): void {
    this.#traffic.framesReceived += frames;
    this.#traffic.bytesReceived += bytes;
  }

  /** Flushes the channel at the end of this turn, or of the next if none is running. */
  flushSoon(channel: Flushable): void {
    this.#unflushed.add(channel);
    if (this.#state === 'idle') this.wakeForTraffic();
  }

  /** Ends every timer and connection. */
  clear(): void {
    this.#turn = () => {};
    for (const timer of this.#timers) timer.cancel();
    this.#timers.clear();
    for (const channel of this.#channels) channel.close();
  }

  readonly #run = (): void => {
    const onlyTraffic = this.#onlyTraffic;
    this.#onlyTraffic = true;
    this.#state = 'turning';
    this.guard(() => {
      this.#turn(onlyTraffic);
      for (const channel of this.#unflushed) channel.flush();
    });
    this.#unflushed.clear();
    const again = this.#state !== 'turning';
    this.#state = 'idle';
    if (again) this.wakeForTraffic();
  };
}

/** The loop as the parts get it. Only its owner sets the turn or ends it. */
export type PartLoop = Omit<Loop, 'drive' | 'clear'>;
