import { launchedSize } from '../controller/dynamic/worlds.ts';
import type { Job } from '../controller/state.ts';
import type { DaemonId } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Messenger } from '../messenger.ts';
import type { StdinWantedMessage } from '../wire/messages.ts';

interface Reader {
  readonly host: DaemonId;
  readonly attempt: number;
  /** Infinity once it reads no more. */
  taken: number;
  sent: number;
  sentEnd: boolean;
}

export interface StdinListener {
  /** A rank wants input that is no longer kept. It must not get an end of file. */
  unreadable(rank: number): void;
  /** There is too much input to keep for a job that waits to regrow. It is kept until the job has given that up. */
  spent(): void;
}

/** Keeps the client's standard input until each rank that reads it has taken it. */
export class StdinSender {
  readonly #messenger: Messenger;
  readonly #listener: StdinListener;
  #job: Job | undefined;
  readonly #pieces: { readonly offset: number; readonly bytes: Uint8Array }[] = [];
  #length = 0;
  #ended = false;
  #closed = false;
  #hasSaidSpent = false;
  readonly #readers = new Map<number, Reader>();
  readonly #waiting: ((more: boolean) => void)[] = [];

  constructor(messenger: Messenger, listener: StdinListener) {
    this.#messenger = messenger;
    this.#listener = listener;
  }

  write(bytes: Uint8Array): Promise<boolean> {
    if (this.#closed || this.#ended) return Promise.resolve(false);
    for (let start = 0; start < bytes.length; start += JOB_LIMITS.pieceBytes) {
      this.#pieces.push({
        offset: this.#length + start,
        bytes: bytes.subarray(start, start + JOB_LIMITS.pieceBytes),
      });
    }
    this.#length += bytes.length;
    const room = new Promise<boolean>((resolve) => this.#waiting.push(resolve));
    this.#pump();
    return room;
  }

  resume(offset: number): void {
    this.#length = offset;
  }

  end(): void {
    this.#ended = true;
    this.#pump();
  }

  jobChanged(job: Job): void {
    this.#job = job;
    if (this.#waiting.length > 0) this.#release(job);
  }

  wanted({ rank, attempt, offset, again }: StdinWantedMessage, host: DaemonId): void {
    let reader = this.#readers.get(rank);
    if ((reader && reader.attempt > attempt) || this.#hasEnded(rank, attempt)) return;
    const taken = offset === 'no-more' ? Infinity : offset;
    if (reader?.attempt !== attempt || again) reader = { host, attempt, taken, sent: taken, sentEnd: false };
    reader.taken = taken;
    this.#readers.set(rank, reader);
    // A rank that is ahead has read from a later session of the client, which will take the job back.
    if (taken < (this.#pieces[0]?.offset ?? this.#length)) {
      reader.taken = Infinity;
      this.#listener.unreadable(rank);
    }
    this.#pump();
  }

  resend(daemon: number): void {
    for (const reader of this.#readers.values()) {
      if (reader.host.daemon !== daemon) continue;
      reader.sent = reader.taken;
      reader.sentEnd = false;
    }
    this.#pump();
  }

  close(): void {
    this.#closed = true;
    this.#pieces.length = 0;
    for (const resolve of this.#waiting.splice(0)) resolve(false);
  }

  /** An attempt's request can arrive after the news of its end, when its input has been dropped. */
  #hasEnded(number: number, attempt: number): boolean {
    const rank = this.#job?.ranks[number];
    return rank !== undefined && attempt < rank.attempt + (rank.process === 'running' ? 0 : 1);
  }

  #pump(): void {
    const job = this.#job;
    if (!job || this.#closed) return;
    for (const [rank, reader] of this.#readers) if (reader.taken !== Infinity) this.#feed(job, rank, reader);
    this.#release(job);
  }

  #feed({ id: job, client }: Job, rank: number, reader: Reader): void {
    const head = { type: 'stdin', job, session: client.session, rank, attempt: reader.attempt } as const;
    const first = this.#pieces.findLastIndex(({ offset }) => offset <= reader.sent);
    for (let index = Math.max(first, 0); reader.sent < reader.taken + JOB_LIMITS.stdinAheadBytes; index++) {
      const piece = this.#pieces[index];
      if (!piece || reader.sent === this.#length) break;
      this.#messenger.send(reader.host, { ...head, ...piece, last: false });
      reader.sent = piece.offset + piece.bytes.length;
    }
    if (!this.#ended || reader.sent < this.#length || reader.sentEnd) return;
    reader.sentEnd = true;
    this.#messenger.send(reader.host, { ...head, offset: this.#length, bytes: new Uint8Array(), last: true });
  }

  /** Drops what nobody will ask for again, and lets the writer go on if the slowest reader is near. */
  #release(job: Job): void {
    const slowest = this.#slowest(job);
    const { onFailure } = job.spec.policy;
    const isTooLong = this.#length > JOB_LIMITS.stdinReplayBytes;
    const mayRegrow = job.dropped.length > 0;
    if (isTooLong && mayRegrow && !this.#hasSaidSpent) {
      this.#hasSaidSpent = true;
      this.#listener.spent();
    }
    const replays = onFailure.startsWith('restart') && (!isTooLong || mayRegrow);
    if (!replays) {
      const needed = this.#pieces.findIndex(({ offset, bytes }) => offset + bytes.length > slowest);
      this.#pieces.splice(0, needed < 0 ? Infinity : needed);
    }
    // While a rank may start again and read further, the writer is kept waiting and is not told that nobody
    // reads.
    const mayReadOn = replays && !job.ending && job.spec.stdin !== 'none';
    if (slowest === Infinity ? mayReadOn : this.#length - slowest >= JOB_LIMITS.stdinAheadBytes) return;
    for (const resolve of this.#waiting.splice(0)) resolve(slowest !== Infinity);
  }

  #slowest(job: Job): number {
    const { spec, ranks, queue } = job;
    if (spec.stdin === 'none') return Infinity;
    if (queue) return 0;
    let slowest = Infinity;
    for (const number of spec.stdin === 'all' ? ranks.keys() : [spec.stdin]) {
      // Spawned ranks read nothing.
      if (number >= launchedSize(job)) break;
      const [rank, reader] = [ranks[number], this.#readers.get(number)];
      if (rank?.fate === 'waiting') return 0;
      if (rank?.process === 'running')
        slowest = Math.min(slowest, reader?.attempt === rank.attempt ? reader.taken : 0);
    }
    return slowest;
  }
}
