import type { Timer } from '../../runtime.ts';
import { Channel, type ChannelEnd } from './channel.ts';
import type { Timekeeping } from './timekeeping.ts';

const FIRST_BACKOFF_MS = 4;

export interface DialerOwner {
  /** Takes the channel over. */
  opened(channel: Channel): void;
  failed(cause: ChannelEnd, detail: string): void;
}

/**
 * Dials one address for as long as it is running. A dial that hangs may be slow or may be lost, so the
 * oldest is given a whole timeout, and a fresh one is tried beside it after each grace period.
 */
export class Dialer {
  readonly #time: Timekeeping;
  readonly #address: string;
  readonly #owner: DialerOwner;
  #dials: { readonly channel: Channel; readonly startedAtMs: number }[] = [];
  #timer: Timer | undefined;
  #failures = 0;

  constructor(time: Timekeeping, address: string, owner: DialerOwner) {
    this.#time = time;
    this.#address = address;
    this.#owner = owner;
  }

  /** Dials now, or after a wait that grows with the failures since the last `succeeded`. */
  start(): void {
    if (this.#timer) return;
    if (this.#failures === 0) this.#dial();
    else this.#dialAfter(FIRST_BACKOFF_MS * 2 ** (this.#failures - 1));
  }

  stop(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const { channel } of this.#dials.splice(0)) channel.abort();
  }

  succeeded(): void {
    this.#failures = 0;
    this.stop();
  }

  /** Counts a failure, and dials again after the longer wait. */
  retry(): void {
    this.#failures++;
    this.#timer?.cancel();
    this.#timer = undefined;
    this.start();
  }

  #dialAfter(delayMs: number): void {
    this.#timer = this.#time.loop.after(Math.min(delayMs, this.#time.timing.graceMs), () => this.#dial());
  }

  #dial(): void {
    const { loop, clock, timing } = this.#time;
    const nowMs = clock.now();
    const [oldest] = this.#dials.filter(({ startedAtMs }) => nowMs - startedAtMs < timing.timeoutMs);
    for (const dial of this.#dials) if (dial !== oldest) dial.channel.abort();
    const forget = (): void => {
      this.#dials = this.#dials.filter((dial) => dial.channel !== channel);
    };
    const channel: Channel = new Channel(loop, this.#address, {
      opened: () => {
        forget();
        this.#owner.opened(channel);
      },
      message: () => {},
      ended: (cause, detail) => {
        forget();
        this.retry();
        this.#owner.failed(cause, detail);
      },
    });
    this.#dials = [...(oldest ? [oldest] : []), { channel, startedAtMs: nowMs }];
    this.#dialAfter(timing.graceMs);
  }
}
