import * as v from '../../../valibot.ts';
import { checked, milliseconds, optionsObject, wholeNumber } from '../../../validation.ts';
import { KeptPackets, totalOf } from './packets.ts';
import type { Packet, Strategy, StrategyInstance, StrategyPort } from './strategy.ts';

/** The bounds of each link's ring. A ring that holds the windows of all busy topics loses nothing. */
export interface RingOptions {
  /** 65,536 by default. */
  readonly maxMessages?: number | undefined;
  /** 32 MiB by default. */
  readonly maxBytes?: number | undefined;
  /** By default a minute, or four silence timeouts if that is longer. Below one, a silent death loses messages. */
  readonly maxAgeMs?: number | undefined;
}

const MIN_DEFAULT_AGE_MS = 60_000;
const AGE_WITHOUT_KEEPALIVES_MS = 3_600_000;
/** A ring drops whole packets, so a packet holds at most this fraction of it. */
const PACKETS_PER_RING = 16;

type Ring = KeptPackets<{ readonly packet: Packet; readonly expiresAtMs: number }>;

/** There are no acknowledgements. The source keeps the latest packets that left by each link, and older ones can be lost. */
class Rings implements StrategyInstance {
  readonly #port: StrategyPort;
  readonly #maxMessages: number;
  readonly #maxBytes: number;
  readonly #maxAgeMs: number;
  /** By neighbour. A ring outlives its link, which is when it is needed. */
  readonly #rings = new Map<number, Ring>();
  #sweeping = false;

  constructor(port: StrategyPort, maxMessages: number, maxBytes: number, maxAgeMs: number | undefined) {
    const repairMs = port.silenceTimeoutMs < Infinity ? 4 * port.silenceTimeoutMs : AGE_WITHOUT_KEEPALIVES_MS;
    this.#port = port;
    this.#maxMessages = maxMessages;
    this.#maxBytes = maxBytes;
    this.#maxAgeMs = maxAgeMs ?? Math.max(MIN_DEFAULT_AGE_MS, repairMs);
  }

  sent(packet: Packet): void {
    const neighbour = this.#port.nextHop(packet.to);
    const ring: Ring = this.#rings.get(neighbour) ?? new KeptPackets();
    this.#rings.set(neighbour, ring);
    ring.push({ packet, expiresAtMs: this.#port.now() + this.#maxAgeMs });
    ring.dropWhile(() => ring.messages > this.#maxMessages || ring.bytes > this.#maxBytes);
    this.#port.settle(packet.to, packet.number);
    this.#sweepLater();
  }

  replay(to: number, number: number): Packet[] {
    this.#expire();
    return [...this.#rings.values()].flatMap((ring) => ring.from(to, number));
  }

  forget(rank: number): void {
    for (const [neighbour, ring] of this.#rings) {
      const rest: Ring = new KeptPackets();
      for (const kept of ring.queue) if (kept.packet.to !== rank) rest.push(kept);
      this.#rings.set(neighbour, rest);
    }
  }

  retained(): { messages: number; bytes: number } {
    return totalOf(this.#rings.values());
  }

  #expire(): void {
    const nowMs = this.#port.now();
    for (const [neighbour, ring] of this.#rings) {
      ring.dropWhile(({ expiresAtMs }) => expiresAtMs <= nowMs);
      if (ring.queue.length === 0) this.#rings.delete(neighbour);
    }
  }

  #sweepLater(): void {
    if (this.#sweeping) return;
    this.#sweeping = true;
    this.#port.after(this.#maxAgeMs / 4, () => {
      this.#sweeping = false;
      this.#expire();
      if (this.#rings.size > 0) this.#sweepLater();
    });
  }
}

const ringOptions = optionsObject({
  maxMessages: v.nullish(wholeNumber(1, 2 ** 31), 65_536),
  maxBytes: v.nullish(wholeNumber(1, 2 ** 40), 32 * 1024 * 1024),
  maxAgeMs: v.optional(milliseconds(1)),
});

/** The ring strategy with other bounds than `strategy: 'ring'` has. Joiners get them from the overlay. */
export function ringStrategy(options: RingOptions = {}): Strategy {
  const { maxMessages, maxBytes, maxAgeMs } = checked('ringStrategy', ringOptions, options);
  return {
    name: 'ring',
    maxPacketMessages: Math.ceil(maxMessages / PACKETS_PER_RING),
    parameters: { maxMessages, maxBytes, ...(maxAgeMs === undefined ? {} : { maxAgeMs }) },
    create: (port) => new Rings(port, maxMessages, maxBytes, maxAgeMs),
  };
}
