import { KeptPackets, totalOf } from './packets.ts';
import type { Packet, Strategy, StrategyInstance, StrategyPort } from './strategy.ts';

type Signal = readonly [kind: 'ack' | 'ack-ack', number: number];

/**
 * MSG, ACK, ACK-ACK. The source keeps a packet until the ACK, and the destination keeps the ACK until the
 * ACK-ACK. Both are cumulative, and there are no timers: only a repair makes either end repeat itself.
 */
class Ack implements StrategyInstance {
  readonly #port: StrategyPort;
  readonly #unacknowledged = new Map<number, KeptPackets<{ packet: Packet }>>();
  /** For each source, the last ACK that it has not answered. */
  readonly #unconfirmed = new Map<number, number>();

  constructor(port: StrategyPort) {
    this.#port = port;
  }

  sent(packet: Packet): void {
    let kept = this.#unacknowledged.get(packet.to);
    if (!kept) this.#unacknowledged.set(packet.to, (kept = new KeptPackets()));
    kept.push({ packet });
  }

  replay(to: number, number: number): Packet[] {
    return this.#unacknowledged.get(to)?.from(to, number) ?? [];
  }

  arrived(from: number, number: number): void {
    this.#unconfirmed.set(from, number);
    this.#port.signal(from, ['ack', number] satisfies Signal);
  }

  repaired(from: number): void {
    const number = this.#unconfirmed.get(from);
    if (number !== undefined) this.arrived(from, number);
  }

  signalled(from: number, payload: unknown): void {
    const [kind, number] = payload as Signal;
    if (kind === 'ack') this.#acknowledged(from, number);
    else if (this.#unconfirmed.get(from) === number) this.#unconfirmed.delete(from);
  }

  forget(rank: number): void {
    this.#unacknowledged.delete(rank);
    this.#unconfirmed.delete(rank);
  }

  retained(): { messages: number; bytes: number } {
    const { messages, bytes } = totalOf(this.#unacknowledged.values());
    return { messages: messages + this.#unconfirmed.size, bytes };
  }

  #acknowledged(to: number, number: number): void {
    const kept = this.#unacknowledged.get(to);
    kept?.dropWhile(({ packet }) => packet.number <= number);
    if (kept?.queue.length === 0) this.#unacknowledged.delete(to);
    this.#port.settle(to, number);
    // Also for packets long forgotten: the first ACK-ACK may have been lost.
    this.#port.signal(to, ['ack-ack', number] satisfies Signal);
  }
}

export const ackStrategy: Strategy = { name: 'ack', lossless: true, create: (port) => new Ack(port) };
