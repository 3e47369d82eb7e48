import { Queue } from '../../../queue.ts';
import type { Packet, StrategyInstance } from './strategy.ts';

/** Packets in the order that they were sent, with their totals. */
export class KeptPackets<T extends { readonly packet: Packet }> {
  readonly queue = new Queue<T>();
  messages = 0;
  bytes = 0;

  push(kept: T): void {
    this.queue.push(kept);
    this.messages += kept.packet.messages;
    this.bytes += kept.packet.sizeBytes;
  }

  /** Drops the oldest for as long as `test` holds. */
  dropWhile(test: (oldest: T) => boolean, dropped?: (kept: T) => void): void {
    for (const kept of this.queue.shiftWhile(test)) {
      this.messages -= kept.packet.messages;
      this.bytes -= kept.packet.sizeBytes;
      dropped?.(kept);
    }
  }

  from(to: number, number: number): Packet[] {
    return Array.from(this.queue, ({ packet }) => packet).filter(
      (packet) => packet.to === to && packet.number >= number,
    );
  }
}

export function totalOf(
  all: Iterable<{ readonly messages: number; readonly bytes: number }>,
): ReturnType<StrategyInstance['retained']> {
  const total = { messages: 0, bytes: 0 };
  for (const { messages, bytes } of all) {
    total.messages += messages;
    total.bytes += bytes;
  }
  return total;
}
