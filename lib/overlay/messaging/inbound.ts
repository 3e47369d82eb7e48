import type { Core } from '../core.ts';
import type { Slot } from '../consensus/membership/roster.ts';
import { requireLength } from '../wire/frame.ts';
import { readPiece } from '../wire/piece.ts';
import { RoutedKind } from '../wire/routed.ts';
import { pack } from '../wire/codec.ts';
import { PACKET_HEADER_BYTES, type Report } from './report.ts';

/** Credit goes back once this part of a window has been handled. */
const REPORTS_PER_WINDOW = 4;
/** The source keeps a line for each packet until a report covers it. */
const MAX_UNREPORTED_PACKETS = 64;

/** The destination's end of the stream from one daemon. It takes packets in order, and ignores all others. */
export class Inbound {
  readonly peer: Slot;
  expected: number;
  /** Packets have arrived of which the strategy has not been told. */
  advanced = false;
  readonly #core: Core;
  readonly #touch: () => void;
  readonly #unhandled = new Map<string, { messages: number; bytes: number }>();
  #round = 0;
  #serial = 0;
  #unreported = { messages: 0, bytes: 0, packets: 0 };
  #reportDue = false;

  /** `touch` asks for `flush` to be called in the next turn. */
  constructor(core: Core, peer: Slot, touch: () => void) {
    this.#core = core;
    this.peer = peer;
    this.#touch = touch;
    this.expected = core.settings.countersStartAt;
  }

  packet(body: Buffer): void {
    const { loop, inbox, roster } = this.#core;
    requireLength(body, PACKET_HEADER_BYTES, 'a packet');
    // A copy from before the last probe: the source may since have given that packet up as lost.
    if (body.readUInt32LE(0) !== this.#round) return loop.mark('old-round-dropped');
    const number = body.readDoubleLE(4);
    if (number !== this.expected) return loop.mark('packet-out-of-order');
    const piece = readPiece(body.subarray(PACKET_HEADER_BYTES));
    this.expected++;
    this.advanced = true;
    this.#touch();
    const { rank, incarnation } = this.peer;
    const info = { from: rank, incarnation, epoch: roster.epoch, kind: 'send' } as const;
    if (piece.shape === 'lost') {
      this.#reportDue = true;
      return inbox.add(piece, info);
    }
    const bytes = body.length - PACKET_HEADER_BYTES;
    this.#count(piece.topic, piece.messages, bytes);
    if (piece.shape === 'chunk') this.#progress(0, bytes);
    inbox.add(piece, info, () => this.#handled(piece.topic, piece.messages, bytes));
  }

  /** Returns whether it opens a new round, which follows a repair. */
  probe(body: Buffer): boolean {
    requireLength(body, 4, 'a probe');
    const round = body.readUInt32LE(0);
    const isNew = round > this.#round;
    if (isNew) this.#round = round;
    this.#reportDue = true;
    this.#touch();
    return isNew;
  }

  flush(): void {
    if (!this.#reportDue) return;
    this.#reportDue = false;
    this.#unreported = { messages: 0, bytes: 0, packets: 0 };
    const unhandled = Array.from(
      this.#unhandled,
      ([topic, { messages, bytes }]) => [topic, messages, bytes] as const,
    );
    const report: Report = { serial: ++this.#serial, round: this.#round, expected: this.expected, unhandled };
    this.#core.router.send(this.peer, RoutedKind.REPORT, pack(report));
  }

  #count(topic: string, messages: number, bytes: number): void {
    const total = this.#unhandled.get(topic) ?? { messages: 0, bytes: 0 };
    total.messages += messages;
    total.bytes += bytes;
    if (total.bytes > 0) this.#unhandled.set(topic, total);
    else this.#unhandled.delete(topic);
  }

  #handled(topic: string, messages: number, bytes: number): void {
    this.#count(topic, -messages, -bytes);
    this.#progress(messages, bytes);
  }

  #progress(messages: number, bytes: number): void {
    const { windowMessages, windowBytes } = this.#core.settings.limits;
    const unreported = this.#unreported;
    unreported.messages += messages;
    unreported.bytes += bytes;
    const share = Math.max(unreported.messages / windowMessages, unreported.bytes / windowBytes);
    if (share < 1 / REPORTS_PER_WINDOW && ++unreported.packets < MAX_UNREPORTED_PACKETS) return;
    this.#reportDue = true;
    this.#touch();
  }
}
