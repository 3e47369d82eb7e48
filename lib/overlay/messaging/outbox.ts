import { assert } from '../../errors.ts';
import { type Deferred, deferred } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { FlowLimits } from '../limits.ts';
import type { BorrowedPayload } from '../wire/payload.ts';
import { LENGTH_BYTES, PieceWriter } from '../wire/piece.ts';
import { PACKET_HEADROOM, type Report } from '../wire/report.ts';
import type { Backlog } from './backlog.ts';

const MAX_PACKET_MESSAGES = 1024;
/** Small messages share a packet up to this size. */
const SHARED_PACKET_BYTES = 64 * 1024;
/** What a waiting packet costs beside its data, so that the backlog's limit holds for tiny ones too. */
const PACKET_OVERHEAD_BYTES = 400;

/** One topic's queue and credit at one destination. Only the outbox changes it. */
export interface SendQueue {
  readonly topic: string;
  readonly waiting: Queue<Draft>;
  /** Sent, and not covered by the latest report. */
  readonly unreported: { messages: number; bytes: number };
  /** Not handled yet, as of the latest report. */
  unhandled: { readonly messages: number; readonly bytes: number };
  /** Some chunks of a large message have been sent, and its last has not. */
  midMessage: boolean;
}

/** A packet that has no number yet. */
export interface Draft {
  readonly queue: SendQueue;
  readonly writer: PieceWriter;
  /** Shared by the calls whose messages end in it. */
  readonly settlement: Deferred<void> | undefined;
  /** Shared by the chunks of one message, which is lost at most once. */
  readonly message: { lost: boolean };
  /** What it adds to the backlog. */
  costBytes: number;
}

const NOTHING = { messages: 0, bytes: 0 };

/** Packs the messages for one destination, and lets packets go as each topic's credit allows. */
export class Outbox {
  readonly #limits: FlowLimits;
  readonly #backlog: Backlog;
  readonly #packetMessages: number;
  readonly #queues = new Map<string, SendQueue>();
  /** The queue of each draft made since the last `release`, so that calls keep their order across topics. */
  #fresh: SendQueue[] = [];
  #credited = false;

  constructor(limits: FlowLimits, backlog: Backlog, maxPacketMessages = MAX_PACKET_MESSAGES) {
    this.#limits = limits;
    this.#backlog = backlog;
    this.#packetMessages = Math.min(MAX_PACKET_MESSAGES, maxPacketMessages, limits.windowMessages / 4);
  }

  *drafts(): Generator<Draft> {
    for (const queue of this.#queues.values()) yield* queue.waiting;
  }

  /** Throws OVERLOADED if the message is `limited` and the backlog is full. */
  add(topic: string, payload: BorrowedPayload, limited: boolean): Promise<void> {
    const known = this.#queues.get(topic);
    const last = known?.waiting.last;
    const bytes = LENGTH_BYTES + 1 + payload.body.length;
    if (limited) this.#backlog.admit(bytes, last !== undefined);
    if (last?.settlement && this.#fits(last, bytes)) {
      last.writer.add(payload);
      last.costBytes += bytes;
      this.#backlog.add(1, bytes);
      return last.settlement.promise;
    }
    const queue = known ?? {
      topic,
      waiting: new Queue(),
      unreported: { ...NOTHING },
      unhandled: NOTHING,
      midMessage: false,
    };
    this.#queues.set(topic, queue);
    const settlement = deferred();
    const message = { lost: false };
    for (const writer of PieceWriter.cut(PACKET_HEADROOM, topic, payload, this.#limits.chunkBytes)) {
      const costBytes = writer.sizeBytes + PACKET_OVERHEAD_BYTES;
      queue.waiting.push({
        queue,
        writer,
        settlement: writer.messages > 0 ? settlement : undefined,
        message,
        costBytes,
      });
      this.#backlog.add(writer.messages, costBytes);
      this.#fresh.push(queue);
    }
    return settlement.promise;
  }

  /** Takes out the drafts that have credit. Each uses credit up until `arrived` is called for it. */
  *release(): Generator<Draft> {
    for (const queue of this.#fresh.splice(0)) if (this.#mayGo(queue)) yield this.#take(queue);
    if (!this.#credited) return;
    this.#credited = false;
    for (const queue of this.#queues.values()) while (this.#mayGo(queue)) yield this.#take(queue);
  }

  /** A report has covered a packet that was released. */
  arrived({ unreported }: SendQueue, messages: number, bytes: number): void {
    unreported.messages -= messages;
    unreported.bytes -= bytes;
    assert(unreported.messages >= 0 && unreported.bytes >= 0, 'a packet is reported once');
  }

  /** Takes a report's word on what the destination's handlers have yet to finish. */
  credit(unhandled: Report['unhandled']): void {
    const byTopic = new Map(unhandled.map(([topic, messages, bytes]) => [topic, { messages, bytes }]));
    for (const queue of this.#queues.values()) {
      queue.unhandled = byTopic.get(queue.topic) ?? NOTHING;
      if (queue.waiting.length + queue.unreported.bytes + queue.unhandled.bytes === 0)
        this.#queues.delete(queue.topic);
    }
    this.#credited = true;
  }

  /** Whether the first waiting draft may go. The window of messages is exact, and that of bytes may be passed by one packet. */
  #hasCredit({ waiting, unreported, unhandled }: SendQueue): boolean {
    const { windowMessages, windowBytes } = this.#limits;
    const messages = Math.max(1, waiting.first?.writer.messages ?? 0);
    return (
      unreported.messages + unhandled.messages + messages <= windowMessages &&
      unreported.bytes + unhandled.bytes < windowBytes
    );
  }

  #mayGo(queue: SendQueue): boolean {
    // The rest of a large message waits only for the network, because the slow handler may be waiting for this very message.
    if (queue.midMessage) return queue.unreported.bytes < this.#limits.windowBytes;
    return queue.waiting.length > 0 && this.#hasCredit(queue);
  }

  #take(queue: SendQueue): Draft {
    const draft = queue.waiting.shift() as Draft;
    queue.midMessage = draft.writer.messages === 0;
    queue.unreported.messages += draft.writer.messages;
    queue.unreported.bytes += draft.writer.sizeBytes;
    return draft;
  }

  /** Whether one more message can join this draft without overtaking a later call on another topic. */
  #fits({ queue, writer }: Draft, bytes: number): boolean {
    const { chunkBytes, windowBytes } = this.#limits;
    if (writer.isChunk || writer.messages + 1 > this.#packetMessages) return false;
    if (writer.sizeBytes + bytes > Math.min(SHARED_PACKET_BYTES, chunkBytes, windowBytes)) return false;
    return this.#fresh.at(-1) === queue || !this.#hasCredit(queue);
  }
}
