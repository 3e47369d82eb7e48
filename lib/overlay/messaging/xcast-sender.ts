import { assert, type OverlayError } from '../../errors.ts';
import { type Deferred, deferred } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { Log } from '../consensus/log/log.ts';
import type { Proposals } from '../consensus/log/proposals.ts';
import type { Replicator } from '../consensus/log/replicator.ts';
import type { FlowLimits } from '../limits.ts';
import type { Loop } from '../link/loop.ts';
import type { BorrowedPayload } from '../wire/payload.ts';
import { PieceWriter } from '../wire/piece.ts';
import { type Audience, xcastPrefix } from '../wire/xcast.ts';
import type { Backlog } from './backlog.ts';
import type { MessageCounters } from './counters.ts';

/** What a waiting xcast costs beside its data. */
const CAST_OVERHEAD_BYTES = 600;

export interface XcastSenderDeps {
  readonly loop: Pick<Loop, 'mark' | 'wake'>;
  readonly log: Pick<Log, 'stable' | 'applied'>;
  readonly proposals: Pick<Proposals, 'submit'>;
  readonly replicator: Pick<Replicator, 'handledUpTo'>;
  readonly backlog: Backlog;
  readonly counters: Pick<MessageCounters, 'sent'>;
  readonly limits: FlowLimits;
}

/** One call of `xcast`. Each of its pieces becomes an entry of the log. */
interface Cast {
  readonly prefix: Buffer;
  readonly pieces: readonly Buffer[];
  readonly bytes: number;
  readonly settlement: Deferred<void>;
  begun: boolean;
  /** Counts of pieces. The object is replaced when the xcast starts over, so that its earlier pieces no longer count. */
  progress: { proposed: number; logged: number };
}

interface LoggedPiece {
  readonly index: number;
  readonly bytes: number;
}

interface XcastQueue {
  readonly topic: string;
  readonly waiting: Queue<Cast>;
  /** Pieces in the log that some member lacks. */
  readonly spreading: Queue<LoggedPiece>;
  /** Pieces that all members have, and that some handler has not finished with. */
  readonly spread: Queue<LoggedPiece>;
  /** Both of those, and the pieces on their way to the log. `unspreadBytes` leaves out `spread`. */
  readonly outstanding: { pieces: number; bytes: number; unspreadBytes: number };
}

/** Puts this daemon's xcasts into the log. Its credit on a topic follows the slowest handler of all members. */
export class XcastSender {
  readonly #deps: XcastSenderDeps;
  readonly #queues = new Map<string, XcastQueue>();
  /** The queue of each call since the last step, so that calls keep their order across topics. */
  #fresh: XcastQueue[] = [];
  readonly #unsettled = new Set<Cast>();
  readonly #awaitingAll = new Queue<{ readonly index: number; readonly cast: Cast }>();

  constructor(deps: XcastSenderDeps) {
    this.#deps = deps;
  }

  get idle(): boolean {
    return this.#unsettled.size === 0;
  }

  get unsettled(): number {
    return this.#unsettled.size;
  }

  send(topic: string, payload: BorrowedPayload, members?: Audience): Promise<void> {
    const { backlog, limits, loop } = this.#deps;
    const known = this.#queues.get(topic);
    const bytes = payload.body.length + CAST_OVERHEAD_BYTES;
    backlog.admit(bytes, known?.waiting.first !== undefined);
    backlog.add(1, bytes);
    // The payload is borrowed from the arena that `xcastPrefix` writes to, so it is copied first.
    const pieces = PieceWriter.cut(0, topic, payload, limits.chunkBytes).map((writer) => writer.finish());
    const cast: Cast = {
      prefix: xcastPrefix(members),
      pieces,
      bytes,
      settlement: deferred(),
      begun: false,
      progress: { proposed: 0, logged: 0 },
    };
    const queue = known ?? {
      topic,
      waiting: new Queue(),
      spreading: new Queue(),
      spread: new Queue(),
      outstanding: { pieces: 0, bytes: 0, unspreadBytes: 0 },
    };
    this.#queues.set(topic, queue);
    queue.waiting.push(cast);
    this.#fresh.push(queue);
    this.#unsettled.add(cast);
    loop.wake();
    return cast.settlement.promise;
  }

  /** Resolves what all members have, and proposes what has credit. */
  step(): void {
    if (this.#queues.size === 0 && this.idle) return;
    const { log, replicator, backlog } = this.#deps;
    const stable = Math.min(log.stable, log.applied);
    for (const { cast } of this.#awaitingAll.shiftWhile(({ index }) => index <= stable)) {
      this.#unsettled.delete(cast);
      backlog.remove(1, cast.bytes);
      cast.settlement.resolve();
    }
    for (const queue of this.#fresh.splice(0)) this.#propose(queue);
    const handledUpTo = replicator.handledUpTo();
    for (const queue of this.#queues.values()) {
      for (const piece of queue.spreading.shiftWhile(({ index }) => index <= stable)) {
        queue.outstanding.unspreadBytes -= piece.bytes;
        queue.spread.push(piece);
      }
      const handled = handledUpTo(queue.topic);
      for (const { bytes } of queue.spread.shiftWhile(({ index }) => index <= handled)) {
        queue.outstanding.pieces--;
        queue.outstanding.bytes -= bytes;
      }
      assert(
        queue.outstanding.pieces >= queue.spreading.length + queue.spread.length,
        'a piece is logged once',
      );
      while (this.#propose(queue));
      if (queue.waiting.length + queue.outstanding.pieces === 0) this.#queues.delete(queue.topic);
    }
  }

  /** A joiner must get every xcast that ends after its view, so those that are half logged start over. */
  membersJoined(): void {
    for (const { waiting } of this.#queues.values()) {
      if (!waiting.first || waiting.first.progress.logged === 0) continue;
      this.#deps.loop.mark('xcast-restarted');
      waiting.first.progress = { proposed: 0, logged: 0 };
    }
  }

  *queued(): Generator<{ messages: number; bytes: number }> {
    for (const { waiting } of this.#queues.values())
      for (const { bytes } of waiting) yield { messages: 1, bytes };
  }

  fail(error: OverlayError): void {
    for (const { settlement } of this.#unsettled) settlement.reject(error);
    this.#unsettled.clear();
  }

  /** Proposes the queue's next piece, if it may go. */
  #propose(queue: XcastQueue): boolean {
    const { proposals, limits, counters } = this.#deps;
    const { outstanding, waiting } = queue;
    const cast = waiting.first;
    const piece = cast?.pieces[cast.progress.proposed];
    const { windowMessages, windowBytes } = limits;
    // The rest of a large xcast waits only for the network, because the slow handler may be waiting for this very xcast.
    const hasCredit = cast?.begun
      ? outstanding.unspreadBytes < windowBytes
      : outstanding.pieces < windowMessages && outstanding.bytes < windowBytes;
    if (!cast || !piece || !hasCredit) return false;
    const { progress, pieces } = cast;
    cast.begun = true;
    progress.proposed++;
    outstanding.pieces++;
    outstanding.bytes += piece.length;
    outstanding.unspreadBytes += piece.length;
    // An xcast of several pieces stays first in its queue until all are logged, because it may have to start over.
    if (pieces.length === 1) waiting.shift();
    proposals.submit('xcast', [cast.prefix, piece], (index) => {
      queue.spreading.push({ index, bytes: piece.length });
      if (progress !== cast.progress || ++progress.logged < pieces.length) return;
      if (pieces.length > 1) waiting.shift();
      counters.sent(1);
      this.#awaitingAll.push({ index, cast });
    });
    return true;
  }
}
