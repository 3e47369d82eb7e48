import { KeptPackets, totalOf } from './packets.ts';
import type { Packet, RingBounds, StrategyPort } from './strategy.ts';

type Ring<P extends Packet> = KeptPackets<{ readonly packet: P; readonly expiresAtMs: number }>;

/** For each neighbour, the latest packets that left for it. A ring outlives its link, which is when it is needed. */
export class LinkRings<P extends Packet> {
  readonly #clock: Pick<StrategyPort, 'now' | 'after'>;
  readonly #bounds: RingBounds;
  readonly #dropped: (kept: { readonly packet: P }) => void;
  readonly #rings = new Map<number, Ring<P>>();
  #sweeping = false;

  /** `dropped` is told of each packet that a bound pushes out. */
  constructor(clock: Pick<StrategyPort, 'now' | 'after'>, bounds: RingBounds, dropped?: (packet: P) => void) {
    this.#clock = clock;
    this.#bounds = bounds;
    this.#dropped = ({ packet }) => dropped?.(packet);
  }

  push(neighbour: number, packet: P): void {
    const { maxMessages, maxBytes, maxAgeMs } = this.#bounds;
    const ring: Ring<P> = this.#rings.get(neighbour) ?? new KeptPackets();
    this.#rings.set(neighbour, ring);
    ring.push({ packet, expiresAtMs: this.#clock.now() + maxAgeMs });
    ring.dropWhile(() => ring.messages > maxMessages || ring.bytes > maxBytes, this.#dropped);
    this.#sweepLater();
  }

  from(to: number, number: number): Packet[] {
    this.#expire();
    return [...this.#rings.values()].flatMap((ring) => ring.from(to, number));
  }

  forget(rank: number): void {
    for (const [neighbour, ring] of this.#rings) {
      const rest: Ring<P> = new KeptPackets();
      for (const kept of ring.queue) if (kept.packet.to !== rank) rest.push(kept);
      this.#rings.set(neighbour, rest);
    }
  }

  retained(): { messages: number; bytes: number } {
    return totalOf(this.#rings.values());
  }

  #expire(): void {
    const nowMs = this.#clock.now();
    for (const [neighbour, ring] of this.#rings) {
      ring.dropWhile(({ expiresAtMs }) => expiresAtMs <= nowMs, this.#dropped);
      if (ring.queue.length === 0) this.#rings.delete(neighbour);
    }
  }

  #sweepLater(): void {
    if (this.#sweeping) return;
    this.#sweeping = true;
    this.#clock.after(this.#bounds.maxAgeMs / 4, () => {
      this.#sweeping = false;
      this.#expire();
      if (this.#rings.size > 0) this.#sweepLater();
    });
  }
}
