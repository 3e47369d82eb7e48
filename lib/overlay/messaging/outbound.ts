import type { Core } from '../core.ts';
import { assert } from '../../errors.ts';
import { LIMITS } from '../limits.ts';
import type { Slot } from '../consensus/membership/roster.ts';
import { Queue } from '../../queue.ts';
import type { Packet, StrategyInstance } from './reliable/strategy.ts';
import { PieceWriter } from '../wire/piece.ts';
import { ROUTED_HEADER_BYTES, RoutedKind } from '../wire/routed.ts';
import { type Draft, Outbox, type TopicLane } from './outbox.ts';
import { PACKET_HEADROOM, type Report } from './report.ts';

interface FramedPacket extends Packet {
  readonly frame: Buffer;
}

/** What the source knows of a packet until a report covers it. It holds none of the data. */
interface LedgerLine {
  readonly number: number;
  readonly lane: TopicLane;
  readonly messages: number;
  readonly bytes: number;
  /** The number of its first message within the topic. */
  readonly first: number;
  readonly message: Draft['message'];
  /** Once it has been given up: how many messages the destination is to report in its place. */
  lostCount?: number;
}

/**
 * The source's end of the stream to one daemon. After a repair it opens a new round: it holds new packets
 * back, sends a probe, and learns from the report exactly which packets are missing. The strategy replays
 * those that it kept, and the rest are declared lost.
 */
export class Outbound {
  readonly peer: Slot;
  readonly outbox: Outbox;
  readonly #core: Core;
  readonly #strategy: StrategyInstance;
  readonly #ledger = new Queue<LedgerLine>();
  readonly #unsettled = new Queue<
    { number: number; messages: number } & Pick<Draft, 'settlement' | 'costBytes'>
  >();
  /** By topic, the messages sent so far. Only for a strategy that can lose some. */
  readonly #counts = new Map<string, number>();
  #next: number;
  #round = 0;
  #repairing = false;
  #reportSerial = 0;
  /** A probe has been sent behind the packets below this number. */
  #probedBelow = 0;

  constructor(core: Core, peer: Slot, strategy: StrategyInstance) {
    const { limits, countersStartAt } = core.settings;
    this.#core = core;
    this.peer = peer;
    this.#strategy = strategy;
    this.outbox = new Outbox(limits, core.backlog, core.settings.strategy.maxPacketMessages);
    this.#next = countersStartAt;
  }

  flush(): void {
    if (!this.#repairing) for (const draft of this.outbox.release()) this.#transmit(draft);
  }

  settle(number: number): void {
    for (const { settlement, messages, costBytes } of this.#unsettled.shiftWhile(
      (each) => each.number <= number,
    )) {
      this.#core.backlog.remove(messages, costBytes);
      settlement?.resolve();
    }
  }

  repair(): void {
    this.#round++;
    this.#repairing = true;
    this.#probe();
  }

  /** Whether everything has arrived. If that is not known, asks. */
  drain(): boolean {
    if (!this.outbox.drafts().next().done) return false;
    if (this.#ledger.length > 0 && this.#probedBelow < this.#next) this.#probe();
    return this.#ledger.length === 0 && this.#unsettled.length === 0;
  }

  reported({ serial, round, expected, unhandled }: Report): void {
    if (serial <= this.#reportSerial) return;
    this.#reportSerial = serial;
    for (const { lane, messages, bytes } of this.#ledger.shiftWhile(({ number }) => number < expected)) {
      lane.unreported.messages -= messages;
      lane.unreported.bytes -= bytes;
    }
    this.outbox.credit(unhandled);
    if (!this.#repairing || round !== this.#round) return;
    this.#repairing = false;
    if (this.#ledger.length > 0) this.#replay(expected);
  }

  resend(packet: Packet): void {
    const line = this.#ledger.at(packet.number - (this.#ledger.first?.number ?? Infinity));
    if (line && line.lostCount === undefined && !this.#repairing) this.#sendCopy(packet);
  }

  fail(error: unknown): void {
    const drafts = Array.from(this.outbox.drafts(), (draft) => ({
      ...draft,
      messages: draft.writer.messages,
    }));
    for (const { settlement, messages, costBytes } of [...this.#unsettled, ...drafts]) {
      this.#core.backlog.remove(messages, costBytes);
      settlement?.reject(error);
    }
  }

  #probe(): void {
    const body = Buffer.allocUnsafe(4);
    body.writeUInt32LE(this.#round);
    this.#probedBelow = this.#next;
    this.#core.router.send(this.peer, RoutedKind.PROBE, body);
  }

  #transmit({ lane, writer, settlement, message, costBytes }: Draft): void {
    const { messages, sizeBytes } = writer;
    const number = this.#next++;
    const packet: FramedPacket = { to: this.peer.rank, number, messages, sizeBytes, frame: writer.finish() };
    this.#ledger.push({
      number,
      lane,
      messages,
      bytes: sizeBytes,
      first: this.#count(lane.topic, messages),
      message,
    });
    this.#unsettled.push({ number, messages, settlement, costBytes });
    this.#core.counters.messagesSent += messages;
    this.#send(packet.frame, number);
    this.#strategy.sent(packet);
  }

  #count(topic: string, messages: number): number {
    if (this.#core.settings.strategy.lossless) return 0;
    const counts = this.#counts;
    const first = counts.get(topic) ?? 0;
    counts.set(topic, first + messages);
    if (counts.size > LIMITS.maxCountedTopics) counts.delete(counts.keys().next().value as string);
    return first;
  }

  #send(frame: Buffer, number: number): void {
    frame.writeUInt32LE(this.#round, ROUTED_HEADER_BYTES);
    frame.writeDoubleLE(number, ROUTED_HEADER_BYTES + 4);
    this.#core.router.sendFrame(this.peer, RoutedKind.PACKET, frame);
  }

  /** A frame that has been sent is never changed, and this one gets a new header. */
  #sendCopy(packet: Packet): void {
    this.#core.loop.mark('packet-replayed');
    this.#core.counters.messagesReplayed += packet.messages;
    this.#send(Buffer.from((packet as FramedPacket).frame), packet.number);
  }

  #replay(expected: number): void {
    this.#probedBelow = 0;
    const kept = new Map(
      Array.from(this.#strategy.replay(this.peer.rank, expected), (each) => [each.number, each]),
    );
    this.#giveUp([...this.#ledger].filter((line) => line.lostCount === undefined && !kept.has(line.number)));
    for (const { number, lane, first, lostCount } of this.#ledger) {
      if (lostCount === undefined) this.#sendCopy(kept.get(number) as Packet);
      else this.#send(PieceWriter.lost(PACKET_HEADROOM, lane.topic, first, lostCount).finish(), number);
    }
  }

  /** Each run of lost messages on a topic becomes one loss, which the run's first packet stands for. */
  #giveUp(lines: readonly LedgerLine[]): void {
    const core = this.#core;
    assert(
      lines.length === 0 || !core.settings.strategy.lossless,
      'a lossless strategy replays every packet',
    );
    const runs = new Map<TopicLane, LedgerLine>();
    for (const line of lines) {
      const count = line.message.lost ? 0 : Math.max(1, line.messages);
      const run = runs.get(line.lane);
      line.message.lost = true;
      line.lostCount = 0;
      if (count === 0) continue;
      const head = run && run.first + (run.lostCount ?? 0) === line.first ? run : line;
      head.lostCount = (head.lostCount ?? 0) + count;
      runs.set(line.lane, head);
    }
    for (const { lane, first, lostCount: count } of lines) {
      if (!count) continue;
      core.loop.mark('messages-lost');
      core.later(() =>
        core.lost({ from: core.self.rank, to: this.peer.rank, topic: lane.topic, first, count }),
      );
    }
  }
}
