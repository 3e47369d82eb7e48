import type { Hello } from '../wire/messages.ts';
import type { Channel } from './channel.ts';
import { Dialer } from './dialer.ts';
import type { Timekeeping } from './timekeeping.ts';

/** Finds out whether a joiner can be dialled at the address that it gave. */
export class AddressProbe {
  readonly #time: Timekeeping;
  readonly #dialer: Dialer;
  readonly #startedAtMs: number;
  #channel: Channel | undefined;
  #reached: boolean | undefined;

  constructor(time: Timekeeping, address: string, hello: Hello) {
    this.#time = time;
    this.#startedAtMs = time.clock.now();
    this.#dialer = new Dialer(time, address, {
      opened: (channel) => this.#greet(channel, hello),
      failed: (cause) => {
        if (cause === 'vacant' || cause === 'denied') this.#settle(false);
      },
    });
    this.#dialer.start();
  }

  /** Undefined while it is still trying, which it does for one timeout. */
  get reached(): boolean | undefined {
    const { clock, timing } = this.#time;
    return this.#reached ?? (clock.now() - this.#startedAtMs < timing.timeoutMs ? undefined : false);
  }

  close(): void {
    this.#dialer.stop();
    this.#channel?.abort();
  }

  #greet(channel: Channel, hello: Hello): void {
    this.#channel?.abort();
    this.#channel = channel;
    // The joiner answers `blank`, and any other daemon at its address says bye.
    channel.handOver({ message: ({ type }) => this.#settle(type === 'blank'), ended: () => {} });
    channel.tell(hello);
  }

  #settle(reached: boolean): void {
    this.#reached = reached;
    this.close();
    this.#time.loop.wake();
  }
}
