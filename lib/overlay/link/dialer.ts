import type { Core } from '../core.ts';
import type { Timer } from '../../runtime.ts';
import { Channel, type ChannelEnd } from './channel.ts';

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
  readonly #core: Core;
  readonly #address: string;
  readonly #owner: DialerOwner;
  #dials: { readonly channel: Channel; readonly startedAtMs: number }[] = [];
  #timer: Timer | undefined;
  #failures = 0;

  constructor(core: Core, address: string, owner: DialerOwner) {
    this.#core = core;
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

  retry(): void {
    this.#failures++;
    this.#timer?.cancel();
    this.#timer = undefined;
    this.start();
  }

  #dialAfter(delayMs: number): void {
    this.#timer = this.#core.loop.after(Math.min(delayMs, this.#core.timing.graceMs), () => this.#dial());
  }

  #dial(): void {
    const { loop, clock, timing } = this.#core;
    const nowMs = clock.now();
    const [patient] = this.#dials.filter(({ startedAtMs }) => nowMs - startedAtMs < timing.timeoutMs);
    for (const dial of this.#dials) if (dial !== patient) dial.channel.abort();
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
    this.#dials = [...(patient ? [patient] : []), { channel, startedAtMs: nowMs }];
    this.#dialAfter(timing.graceMs);
  }
}
