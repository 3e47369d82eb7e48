import type { Core } from '../core.ts';
import type { OverlayError } from '../../errors.ts';
import type { LoggedEntry } from '../consensus/log/log.ts';
import { type Deferred, deferred } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import { entryBody } from '../wire/entries.ts';
import type { Held } from '../wire/messages.ts';
import type { BorrowedPayload } from '../wire/payload.ts';
import { PieceWriter } from '../wire/piece.ts';
import { inRuns } from '../wire/ranks.ts';
import { type Audience, readXcast, xcastPrefix } from '../wire/xcast.ts';

/** What a waiting xcast costs beside its data. */
const CAST_OVERHEAD_BYTES = 600;

interface Cast {
  readonly prefix: Buffer;
  readonly pieces: readonly Buffer[];
  readonly bytes: number;
  readonly settlement: Deferred<void>;
  begun: boolean;
  /** Replaced when the xcast starts over. */
  progress: { proposed: number; logged: number };
}

interface LoggedPiece {
  readonly index: number;
  readonly bytes: number;
}

interface TopicLane {
  readonly topic: string;
  readonly waiting: Queue<Cast>;
  /** Pieces in the log that some member lacks, and then those that some handler has not finished with. */
  readonly spreading: Queue<LoggedPiece>;
  readonly spread: Queue<LoggedPiece>;
  /** Both of those, and the pieces on their way to the log. `unspreadBytes` leaves out `spread`. */
  readonly outstanding: { pieces: number; bytes: number; unspreadBytes: number };
}

/** Broadcasts through the log. A sender's credit on a topic follows the slowest handler of all members. */
export class Xcasts {
  readonly #core: Core;
  readonly #lanes = new Map<string, TopicLane>();
  /** The lane of each call since the last step, so that calls keep their order across topics. */
  #fresh: TopicLane[] = [];
  readonly #unsettled = new Set<Cast>();
  readonly #awaitingAll = new Queue<{ readonly index: number; readonly cast: Cast }>();
  /** By topic, the indexes of the entries that are in this daemon's inbox. */
  readonly #unhandled = new Map<string, Queue<number>>();
  /** Senders and topics of the large xcasts that have begun since the last join. */
  readonly #begun = new Set<string>();

  constructor(core: Core) {
    this.#core = core;
  }

  get idle(): boolean {
    return this.#unsettled.size === 0;
  }

  send(topic: string, payload: BorrowedPayload, members?: Audience): Promise<void> {
    const { backlog, settings, loop } = this.#core;
    const known = this.#lanes.get(topic);
    const bytes = payload.body.length + CAST_OVERHEAD_BYTES;
    backlog.admit(bytes, known?.waiting.first !== undefined);
    backlog.add(1, bytes);
    // The payload is borrowed from the arena that `xcastPrefix` writes to, so it is copied first.
    const pieces = PieceWriter.cut(0, topic, payload, settings.limits.chunkBytes).map((writer) =>
      writer.finish(),
    );
    const cast: Cast = {
      prefix: xcastPrefix(members),
      pieces,
      bytes,
      settlement: deferred(),
      begun: false,
      progress: { proposed: 0, logged: 0 },
    };
    const lane = known ?? {
      topic,
      waiting: new Queue(),
      spreading: new Queue(),
      spread: new Queue(),
      outstanding: { pieces: 0, bytes: 0, unspreadBytes: 0 },
    };
    this.#lanes.set(topic, lane);
    lane.waiting.push(cast);
    this.#fresh.push(lane);
    this.#unsettled.add(cast);
    loop.wake();
    return cast.settlement.promise;
  }

  /** Resolves what all members have, and proposes what has credit. */
  step(): void {
    if (this.#lanes.size === 0 && this.idle) return;
    const { log, branch, backlog } = this.#core;
    const stable = Math.min(log.stable, log.applied);
    for (const { cast } of this.#awaitingAll.shiftWhile(({ index }) => index <= stable)) {
      this.#unsettled.delete(cast);
      backlog.remove(1, cast.bytes);
      cast.settlement.resolve();
    }
    for (const lane of this.#fresh.splice(0)) this.#propose(lane);
    const handledUpTo = branch.handledUpTo();
    for (const lane of this.#lanes.values()) {
      for (const piece of lane.spreading.shiftWhile(({ index }) => index <= stable)) {
        lane.outstanding.unspreadBytes -= piece.bytes;
        lane.spread.push(piece);
      }
      const handled = handledUpTo(lane.topic);
      for (const { bytes } of lane.spread.shiftWhile(({ index }) => index <= handled)) {
        lane.outstanding.pieces--;
        lane.outstanding.bytes -= bytes;
      }
      while (this.#propose(lane));
      if (lane.waiting.length + lane.outstanding.pieces === 0) this.#lanes.delete(lane.topic);
    }
  }

  apply(entry: LoggedEntry): void {
    const { self, inbox } = this.#core;
    const { members, piece } = readXcast(entryBody(entry));
    if (members && (self.since > members.asOf || !inRuns(members.ranks, self.rank))) return;
    if (piece.shape === 'chunk') {
      const key = `${entry.origin} ${piece.topic}`;
      if (piece.offset > 0 && !this.#begun.has(key)) return;
      if (piece.messages === 0) this.#begun.add(key);
      else this.#begun.delete(key);
    }
    const indexes = this.#unhandled.get(piece.topic) ?? new Queue();
    this.#unhandled.set(piece.topic, indexes);
    indexes.push(entry.index);
    const { epoch } = entry.roster;
    const incarnation = entry.roster.slot(entry.origin)?.incarnation ?? 0;
    inbox.add(piece, { from: entry.origin, incarnation, epoch, kind: 'xcast' }, () => {
      this.#core.loop.wake();
      indexes.shift();
      if (indexes.length === 0) this.#unhandled.delete(piece.topic);
    });
  }

  /** A joiner must get every xcast that ends after its view, so those that are half logged start over. */
  someoneJoined(): void {
    this.#begun.clear();
    for (const { waiting } of this.#lanes.values()) {
      if (!waiting.first || waiting.first.progress.logged === 0) continue;
      this.#core.loop.mark('xcast-restarted');
      waiting.first.progress = { proposed: 0, logged: 0 };
    }
  }

  held(): Held {
    return Array.from(this.#unhandled, ([topic, indexes]) => [topic, indexes.first as number]);
  }

  *queued(): Generator<{ messages: number; bytes: number }> {
    for (const { waiting } of this.#lanes.values())
      for (const { bytes } of waiting) yield { messages: 1, bytes };
  }

  fail(error: OverlayError): void {
    for (const { settlement } of this.#unsettled) settlement.reject(error);
    this.#unsettled.clear();
  }

  /** Proposes the lane's next piece, if it may go. */
  #propose(lane: TopicLane): boolean {
    const { proposals, settings, counters } = this.#core;
    const { outstanding, waiting } = lane;
    const cast = waiting.first;
    const piece = cast?.pieces[cast.progress.proposed];
    const { windowMessages, windowBytes } = settings.limits;
    // One that has begun waits only for the network. A handler may be waiting for this very xcast.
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
    // One in several pieces stays in front until it is whole in the log, since it may have to start over.
    if (pieces.length === 1) waiting.shift();
    proposals.submit('xcast', [cast.prefix, piece], (index) => {
      lane.spreading.push({ index, bytes: piece.length });
      if (progress !== cast.progress || ++progress.logged < pieces.length) return;
      if (pieces.length > 1) waiting.shift();
      counters.messagesSent++;
      this.#awaitingAll.push({ index, cast });
    });
    return true;
  }
}
