import { assert } from '../../errors.ts';
import { Queue } from '../../queue.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import { type FlowLimits, LIMITS } from '../limits.ts';
import type { Loop } from '../link/loop.ts';
import type { Loss } from '../types.ts';
import type { BorrowedPayload } from '../wire/payload.ts';
import { PieceWriter } from '../wire/piece.ts';
import { encodeProbe, type Holding } from '../wire/probe.ts';
import { PACKET_HEADROOM, type Report } from '../wire/report.ts';
import { ROUTED_HEADER_BYTES, RoutedKind } from '../wire/routed.ts';
import { RPC_TOPIC } from '../wire/rpc.ts';
import type { Backlog } from './backlog.ts';
import type { MessageCounters } from './counters.ts';
import { type Draft, Outbox, type SendQueue } from './outbox.ts';
import type { Packet, Strategy, StrategyInstance } from './reliable/strategy.ts';
import type { Router } from './router.ts';

export interface OutboundStreamDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly self: { readonly rank: number };
  readonly router: Pick<Router, 'send' | 'sendFrame'>;
  readonly backlog: Backlog;
  readonly counters: Pick<MessageCounters, 'sent' | 'replayed'>;
  readonly strategy: Pick<Strategy, 'lossless' | 'maxPacketMessages'>;
  readonly limits: FlowLimits;
  readonly countersStartAt: number;
  /** Messages that this daemon sent cannot be replayed. */
  lost(loss: Loss): void;
}

interface FramedPacket extends Packet {
  readonly frame: Buffer;
}

/** What the source knows of a packet until a report covers it. The data is kept by the strategy, or not at all. */
interface SentPacket {
  readonly number: number;
  readonly queue: SendQueue;
  readonly messages: number;
  readonly bytes: number;
  /** The number of its first message within the topic. */
  readonly first: number;
  readonly message: Draft['message'];
  /** Set once the packet has been declared lost: how many messages the destination is to report in its place. */
  lostCount?: number;
}

/** The sends that end in one packet, whose promise the strategy has yet to resolve. */
interface UnsettledPacket extends Pick<Draft, 'settlement' | 'costBytes'> {
  readonly number: number;
  readonly messages: number;
}

/**
 * The source's end of the stream to one daemon. After a repair of the path it starts a new round: it holds new packets
 * back, sends a probe, and learns from the report exactly which packets are missing. Each is replayed by the relay
 * nearest to the destination that holds it, or else by the strategy. The rest are declared lost.
 */
export class OutboundStream {
  readonly peer: MemberRecord;
  readonly #deps: OutboundStreamDeps;
  readonly #strategy: Pick<StrategyInstance, 'sent' | 'replay'>;
  readonly #outbox: Outbox;
  readonly #unreported = new Queue<SentPacket>();
  readonly #unsettled = new Queue<UnsettledPacket>();
  /** By topic, the messages sent so far. They are counted only under a strategy that can lose some. */
  readonly #counts = new Map<string, number>();
  #next: number;
  #round = 0;
  #repairing = false;
  /** The last packet of this round's recalls, until it has arrived. New packets could push the source's own copies out. */
  #recalledUpTo: number | undefined;
  #reportSerial = 0;
  /** A probe has been sent behind the packets below this number. */
  #probedBelow = 0;

  constructor(
    deps: OutboundStreamDeps,
    peer: MemberRecord,
    strategy: Pick<StrategyInstance, 'sent' | 'replay'>,
  ) {
    this.#deps = deps;
    this.peer = peer;
    this.#strategy = strategy;
    this.#outbox = new Outbox(deps.limits, deps.backlog, deps.strategy.maxPacketMessages);
    this.#next = deps.countersStartAt;
  }

  /** Queues a message for the next `flush`. The overlay's own messages are not `limited` by the backlog. */
  add(topic: string, payload: BorrowedPayload, limited: boolean): Promise<void> {
    return this.#outbox.add(topic, payload, limited);
  }

  flush(): void {
    if (this.#repairing || this.#recalledUpTo !== undefined) return;
    for (const draft of this.#outbox.release()) this.#transmit(draft);
  }

  /** Resolves the sends in all packets up to and including `number`. */
  settle(number: number): void {
    for (const packet of this.#unsettled.shiftWhile((each) => each.number <= number)) {
      this.#deps.backlog.remove(packet.messages, packet.costBytes);
      packet.settlement?.resolve();
    }
  }

  repair(): void {
    this.#round++;
    this.#repairing = true;
    this.#recalledUpTo = undefined;
    this.#probe();
  }

  /** Returns whether everything has arrived. If that is not known, it asks the destination for a report. */
  drain(): boolean {
    if (!this.#outbox.drafts().next().done) return false;
    if (this.#unreported.length > 0 && this.#probedBelow < this.#next) this.#probe();
    return this.#unreported.length === 0 && this.#unsettled.length === 0;
  }

  reported({ serial, round, expected, unhandled, holdings = [], stalled }: Report): void {
    if (serial <= this.#reportSerial) return;
    this.#reportSerial = serial;
    for (const { queue, messages, bytes } of this.#unreported.shiftWhile(({ number }) => number < expected))
      this.#outbox.arrived(queue, messages, bytes);
    this.#outbox.credit(unhandled);
    if (round !== this.#round) return;
    if (stalled) {
      this.#deps.loop.mark('recall-stalled');
      this.repair();
    } else if (this.#repairing) {
      this.#repairing = false;
      if (this.#unreported.length > 0) this.#replay(expected, holdings);
    } else if (expected > (this.#recalledUpTo ?? Infinity)) this.#recalledUpTo = undefined;
  }

  resend(packet: Packet): void {
    const sent = this.#unreported.at(packet.number - (this.#unreported.first?.number ?? Infinity));
    if (sent && sent.lostCount === undefined && !this.#repairing) this.#sendCopy(packet);
  }

  /** How many of the user's messages are not known to have arrived. Only a lossless strategy settles none before that. */
  get undelivered(): number {
    const firstOpen = this.#deps.strategy.lossless ? (this.#unsettled.first?.number ?? Infinity) : 0;
    const sent = [...this.#unreported].filter(({ number }) => number >= firstOpen);
    const waiting = Array.from(this.#outbox.drafts(), ({ queue, writer }) => ({
      queue,
      messages: writer.messages,
    }));
    return [...sent, ...waiting].reduce(
      (sum, { queue, messages }) => sum + (queue.topic === RPC_TOPIC ? 0 : messages),
      0,
    );
  }

  /** The size of each packet that waits for credit. */
  *queued(): Generator<{ messages: number; bytes: number }> {
    for (const { writer } of this.#outbox.drafts())
      yield { messages: writer.messages, bytes: writer.sizeBytes };
  }

  /** Rejects every send that has not settled. The stream must not be used again. */
  fail(error: unknown): void {
    const drafts = Array.from(this.#outbox.drafts(), (draft) => ({
      ...draft,
      messages: draft.writer.messages,
    }));
    for (const { settlement, messages, costBytes } of [...this.#unsettled, ...drafts]) {
      this.#deps.backlog.remove(messages, costBytes);
      settlement?.reject(error);
    }
  }

  #probe(): void {
    this.#probedBelow = this.#next;
    this.#deps.router.send(this.peer, RoutedKind.PROBE, encodeProbe({ round: this.#round, holdings: [] }));
  }

  #transmit({ queue, writer, settlement, message, costBytes }: Draft): void {
    const { messages, sizeBytes } = writer;
    const number = this.#next++;
    const packet: FramedPacket = { to: this.peer.rank, number, messages, sizeBytes, frame: writer.finish() };
    const first = this.#count(queue.topic, messages);
    this.#unreported.push({ number, queue, messages, bytes: sizeBytes, first, message });
    this.#unsettled.push({ number, messages, settlement, costBytes });
    this.#deps.counters.sent(messages);
    this.#send(packet.frame, number);
    this.#strategy.sent(packet);
  }

  /** Returns the number of the first of these messages within their topic. */
  #count(topic: string, messages: number): number {
    if (this.#deps.strategy.lossless) return 0;
    const counts = this.#counts;
    const first = counts.get(topic) ?? 0;
    counts.set(topic, first + messages);
    if (counts.size > LIMITS.maxCountedTopics) counts.delete(counts.keys().next().value as string);
    return first;
  }

  #send(frame: Buffer, number: number): void {
    frame.writeUInt32LE(this.#round, ROUTED_HEADER_BYTES);
    frame.writeDoubleLE(number, ROUTED_HEADER_BYTES + 4);
    this.#deps.router.sendFrame(this.peer, RoutedKind.PACKET, frame);
  }

  /** The packet needs a new header, and a frame that has been sent must never change. Hence the copy. */
  #sendCopy(packet: Packet): void {
    this.#deps.loop.mark('packet-replayed');
    this.#deps.counters.replayed(packet.messages);
    this.#send(Buffer.from((packet as FramedPacket).frame), packet.number);
  }

  /** Sends every missing packet again, or in its place a recall or a notice that it is lost. */
  #replay(expected: number, holdings: readonly Holding[]): void {
    assert(this.#unreported.last?.number === this.#next - 1, 'a replay reaches to the last packet sent');
    this.#probedBelow = 0;
    const kept = new Map(
      Array.from(this.#strategy.replay(this.peer.rank, expected), (each) => [each.number, each]),
    );
    const missing = [...this.#unreported];
    const holderOf = ({ number, lostCount }: SentPacket): number | undefined =>
      lostCount === undefined
        ? holdings.findLast(([, first, last]) => first <= number && number <= last)?.[0]
        : undefined;
    const holders = missing.map(holderOf);
    this.#declareLost(
      missing.filter(
        ({ number, lostCount }, at) =>
          lostCount === undefined && holders[at] === undefined && !kept.has(number),
      ),
    );
    let runFrom = 0;
    for (const [at, { number, queue, first, lostCount }] of missing.entries()) {
      const holder = holders[at];
      if (holder !== holders[at - 1]) runFrom = number;
      if (holder !== undefined) {
        if (holder !== holders[at + 1]) this.#recall([holder, runFrom, number]);
      } else if (lostCount === undefined) this.#sendCopy(kept.get(number) as Packet);
      else this.#send(PieceWriter.lost(PACKET_HEADROOM, queue.topic, first, lostCount).finish(), number);
    }
    if (this.#recalledUpTo !== undefined) this.#probe();
  }

  /** It travels in order with the packets, so the relay's copies take their right place in the stream. */
  #recall(holding: Holding): void {
    this.#recalledUpTo = holding[2];
    this.#deps.router.send(
      this.peer,
      RoutedKind.RECALL,
      encodeProbe({ round: this.#round, holdings: [holding] }),
    );
  }

  /** Each run of lost messages on a topic becomes one loss. The run's first packet carries the count, and the rest 0. */
  #declareLost(packets: readonly SentPacket[]): void {
    const { strategy, loop, self } = this.#deps;
    assert(packets.length === 0 || !strategy.lossless, 'a lossless strategy replays every packet');
    const runs = new Map<SendQueue, SentPacket>();
    for (const packet of packets) {
      const count = packet.message.lost ? 0 : Math.max(1, packet.messages);
      const run = runs.get(packet.queue);
      packet.message.lost = true;
      packet.lostCount = 0;
      if (count === 0) continue;
      const head = run && run.first + (run.lostCount ?? 0) === packet.first ? run : packet;
      head.lostCount = (head.lostCount ?? 0) + count;
      runs.set(packet.queue, head);
    }
    for (const { queue, first, lostCount: count } of packets) {
      if (!count) continue;
      loop.mark('messages-lost');
      this.#deps.lost({ from: self.rank, to: this.peer.rank, topic: queue.topic, first, count });
    }
  }
}
