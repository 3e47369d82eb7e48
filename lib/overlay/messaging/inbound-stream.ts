import { assert } from '../../errors.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import type { FlowLimits } from '../limits.ts';
import type { Loop } from '../link/loop.ts';
import { pack } from '../wire/codec.ts';
import { requireLength } from '../wire/frame.ts';
import { readPiece } from '../wire/piece.ts';
import { readProbe } from '../wire/probe.ts';
import { PACKET_HEADER_BYTES, type Report } from '../wire/report.ts';
import { RoutedKind } from '../wire/routed.ts';
import type { Inbox } from './inbox.ts';
import type { StrategyInstance } from './reliable/strategy.ts';
import type { Router } from './router.ts';

/** A report gives credit back each time this part of a window has been handled. */
const REPORTS_PER_WINDOW = 4;
/** The source keeps a record of each packet until a report covers it, so tiny packets need reports too. */
const MAX_UNREPORTED_PACKETS = 64;

export interface InboundStreamDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly router: Pick<Router, 'send'>;
  readonly inbox: Pick<Inbox, 'add'>;
  readonly limits: FlowLimits;
  readonly countersStartAt: number;
}

/**
 * The destination's end of the stream from one daemon. It takes packets in order and ignores all others. Its reports
 * tell the source which packet it lacks, and how much its handlers have yet to finish.
 */
export class InboundStream {
  readonly peer: MemberRecord;
  readonly #deps: InboundStreamDeps;
  readonly #strategy: Pick<StrategyInstance, 'arrived' | 'repaired'>;
  readonly #flushSoon: () => void;
  readonly #unhandled = new Map<string, { messages: number; bytes: number }>();
  /** The number of the next packet. */
  #expected: number;
  /** Whether packets have arrived of which the strategy has not been told. */
  #advanced = false;
  #round = 0;
  #reportSerial = 0;
  #unreported = { messages: 0, bytes: 0, packets: 0 };
  #reportDue = false;
  /** What the next report has to say of this round, beyond the usual. */
  #news: Pick<Report, 'holdings' | 'stalled'> = {};

  constructor(
    deps: InboundStreamDeps,
    peer: MemberRecord,
    strategy: Pick<StrategyInstance, 'arrived' | 'repaired'>,
    flushSoon: () => void,
  ) {
    this.#deps = deps;
    this.peer = peer;
    this.#strategy = strategy;
    this.#flushSoon = flushSoon;
    this.#expected = deps.countersStartAt;
  }

  packet(body: Buffer): void {
    const { loop, inbox, applied } = this.#deps;
    requireLength(body, PACKET_HEADER_BYTES, 'a packet');
    // This copy was sent before the last probe. The source may since have declared the packet lost.
    if (body.readUInt32LE(0) !== this.#round) return loop.mark('old-round-dropped');
    const number = body.readDoubleLE(4);
    if (number !== this.#expected) return loop.mark('packet-out-of-order');
    const piece = readPiece(body.subarray(PACKET_HEADER_BYTES));
    this.#expected++;
    this.#advanced = true;
    this.#flushSoon();
    const { rank, incarnation } = this.peer;
    const info = { from: rank, incarnation, epoch: applied.roster.epoch, kind: 'send' } as const;
    if (piece.shape === 'lost') {
      this.#reportDue = true;
      return inbox.add(piece, info);
    }
    const bytes = body.length - PACKET_HEADER_BYTES;
    this.#countUnhandled(piece.topic, piece.messages, bytes);
    // The rest of a large message needs no credit from the handler, only word that its chunks arrive.
    if (piece.shape === 'chunk') this.#progress(0, bytes);
    inbox.add(piece, info, () => this.#handled(piece.topic, piece.messages, bytes));
  }

  /** The source asks for a report. A probe of a new round follows a repair of the path. */
  probe(body: Buffer): void {
    const { round, holdings } = readProbe(body);
    const isNew = round > this.#round;
    if (isNew) {
      const useful = holdings.filter(([, , last]) => last >= this.#expected);
      this.#round = round;
      this.#news = useful.length > 0 ? { holdings: useful } : {};
    }
    this.#reportDue = true;
    this.#flushSoon();
    if (isNew) this.#strategy.repaired?.(this.peer.rank);
  }

  /** The relay that was to send packets in place of this no longer had them. */
  recall(body: Buffer): void {
    if (readProbe(body).round !== this.#round) return;
    this.#news = { stalled: true };
    this.#reportDue = true;
    this.#flushSoon();
  }

  flush(): void {
    if (this.#advanced) {
      this.#advanced = false;
      this.#strategy.arrived?.(this.peer.rank, this.#expected - 1);
    }
    if (this.#reportDue) this.#report();
  }

  #report(): void {
    this.#reportDue = false;
    this.#unreported = { messages: 0, bytes: 0, packets: 0 };
    const report: Report = {
      serial: ++this.#reportSerial,
      round: this.#round,
      expected: this.#expected,
      unhandled: Array.from(
        this.#unhandled,
        ([topic, { messages, bytes }]) => [topic, messages, bytes] as const,
      ),
      ...this.#news,
    };
    this.#news = {};
    this.#deps.router.send(this.peer, RoutedKind.REPORT, pack(report));
  }

  #countUnhandled(topic: string, messages: number, bytes: number): void {
    const total = this.#unhandled.get(topic) ?? { messages: 0, bytes: 0 };
    total.messages += messages;
    total.bytes += bytes;
    assert(total.messages >= 0 && total.bytes >= 0, 'a packet is handled once');
    if (total.bytes > 0) this.#unhandled.set(topic, total);
    else this.#unhandled.delete(topic);
  }

  #handled(topic: string, messages: number, bytes: number): void {
    this.#countUnhandled(topic, -messages, -bytes);
    this.#progress(messages, bytes);
  }

  #progress(messages: number, bytes: number): void {
    const { windowMessages, windowBytes } = this.#deps.limits;
    const unreported = this.#unreported;
    unreported.messages += messages;
    unreported.bytes += bytes;
    const share = Math.max(unreported.messages / windowMessages, unreported.bytes / windowBytes);
    if (share < 1 / REPORTS_PER_WINDOW && ++unreported.packets < MAX_UNREPORTED_PACKETS) return;
    this.#reportDue = true;
    this.#flushSoon();
  }
}
