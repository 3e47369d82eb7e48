import type { Timer } from '../../runtime.ts';
import type { Job } from '../controller/state.ts';
import type { OutputChunk } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Messenger } from '../messenger.ts';
import type { JobClock } from '../overlay.ts';
import type { Hold } from '../spec/spec.ts';
import type { ConfirmMessage } from '../wire/messages.ts';
import { type ChunkInParts, numberOutput, packOutput } from '../wire/output.ts';
import { LineBuffer } from './lines.ts';
import type { OutputKeeper } from './output-keeper.ts';

type Origin = Omit<OutputChunk, 'offset' | 'bytes' | 'last'>;

/** One stream of one attempt. */
export interface Source {
  readonly origin: Origin;
  readonly hold: Hold;
  readonly lines: LineBuffer;
  offset: number;
  timer: Timer | undefined;
  /** Set when the stream ends, and called once the client has all of it. */
  delivered: (() => void) | undefined;
}

interface Batch {
  readonly packed: Buffer;
  readonly cost: number;
  readonly delivered: readonly (() => void)[];
  /** It is sent only once it is in this host's own files, if the job has any. */
  isKept: boolean;
}

/** Sends a job's output from this host to its client, and keeps it until the client has taken it. */
export class OutputSender {
  readonly #clock: JobClock;
  readonly #messenger: Messenger;
  readonly #job: Job;
  readonly #setPaused: (paused: boolean) => void;
  readonly #keeper: OutputKeeper | undefined;
  readonly #windowBytes: number;
  /** The sources that have something for the next batch. */
  readonly #ready = new Set<Source>();
  #readyBytes = 0;
  readonly #unconfirmed: Batch[] = [];
  #unconfirmedBytes = 0;
  /** The number of `#unconfirmed[0]` in this session. */
  #firstBatch = 0;
  #session: number;
  #flushDue = false;
  #paused = false;

  constructor(
    clock: JobClock,
    messenger: Messenger,
    job: Job,
    setPaused: (paused: boolean) => void,
    keeper?: OutputKeeper,
  ) {
    this.#keeper = keeper;
    this.#clock = clock;
    this.#messenger = messenger;
    this.#job = job;
    this.#setPaused = setPaused;
    this.#session = job.client.session;
    const { outputWindowBytes, minHostWindowBytes, maxHostWindowBytes } = JOB_LIMITS;
    const share = outputWindowBytes / job.spec.hosts.length;
    this.#windowBytes = Math.min(Math.max(share, minHostWindowBytes), maxHostWindowBytes);
  }

  get paused(): boolean {
    return this.#paused;
  }

  open(origin: Origin, hold: Hold): Source {
    return { origin, hold, lines: new LineBuffer(), offset: 0, timer: undefined, delivered: undefined };
  }

  write(source: Source, bytes: Uint8Array): void {
    const { lines, hold } = source;
    const readyBytes = lines.push(bytes) + (hold === 'none' ? lines.release() : 0);
    if (readyBytes > 0) this.#markReady(source, readyBytes);
    if (hold !== 'terminal' || !lines.isHolding) return;
    source.timer ??= this.#clock.after(JOB_LIMITS.heldLineMs, () => this.#releaseHeld(source));
  }

  end(source: Source, delivered: () => void): void {
    source.delivered = delivered;
    this.#markReady(source, source.lines.release());
  }

  confirmed({ session, batches }: ConfirmMessage): void {
    if (session !== this.#session || batches <= this.#firstBatch) return;
    const taken = this.#unconfirmed.splice(0, batches - this.#firstBatch);
    this.#firstBatch = batches;
    for (const { cost, delivered } of taken) {
      this.#unconfirmedBytes -= cost;
      for (const call of delivered) call();
    }
    this.#flush();
    this.#checkWindow();
  }

  /** Follows the job to a new client. */
  jobChanged(): void {
    if (this.#session === this.#job.client.session) return;
    this.#session = this.#job.client.session;
    this.#firstBatch = 0;
    this.resend();
  }

  resend(): void {
    for (const index of this.#unconfirmed.keys()) this.#send(index);
  }

  #releaseHeld(source: Source): void {
    // The rest of the line may be waiting in the pipe, and only this host's pause keeps it there.
    if (this.#paused) {
      source.timer = this.#clock.after(JOB_LIMITS.heldLineMs, () => this.#releaseHeld(source));
    } else this.#markReady(source, source.lines.release());
  }

  #markReady(source: Source, bytes: number): void {
    source.timer?.cancel();
    source.timer = undefined;
    this.#ready.add(source);
    // Each read costs an object until its batch is made, so many small ones must fill the window too.
    this.#readyBytes += bytes + JOB_LIMITS.chunkOverheadBytes;
    this.#checkWindow();
    if (this.#flushDue || !this.#mayFlush) return;
    this.#flushDue = true;
    this.#clock.defer(() => {
      this.#flushDue = false;
      this.#flush();
    });
  }

  get #mayFlush(): boolean {
    const full = this.#readyBytes >= Math.min(JOB_LIMITS.fullBatchBytes, this.#windowBytes / 2);
    return full || this.#unconfirmed.length < JOB_LIMITS.smallBatches;
  }

  #flush(): void {
    if (!this.#mayFlush) return;
    while (this.#ready.size > 0) {
      const batch = this.#takeBatch();
      this.#unconfirmedBytes += batch.cost;
      this.#send(this.#unconfirmed.push(batch) - 1);
    }
    this.#readyBytes = 0;
    this.#checkWindow();
  }

  #takeBatch(): Batch {
    const chunks: ChunkInParts[] = [];
    const delivered: (() => void)[] = [];
    let cost = 0;
    for (const source of this.#ready) {
      if (cost >= JOB_LIMITS.maxHostWindowBytes) break;
      this.#ready.delete(source);
      const parts = source.lines.take();
      const length = parts.reduce((sum, part) => sum + part.length, 0);
      const head = { ...source.origin, offset: source.offset, last: source.delivered !== undefined };
      chunks.push({ head, parts, length });
      source.offset += length;
      cost += length + JOB_LIMITS.chunkOverheadBytes;
      if (source.delivered) delivered.push(source.delivered);
    }
    const batch = { packed: packOutput(chunks), cost, delivered, isKept: !this.#keeper };
    void this.#keeper?.keep(chunks).then(() => {
      batch.isKept = true;
      this.#send(this.#unconfirmed.indexOf(batch));
    });
    return batch;
  }

  #send(index: number): void {
    const { id: job, client } = this.#job;
    const { packed, isKept } = this.#unconfirmed[index] ?? {};
    if (!packed || !isKept || client.state !== 'attached') return;
    this.#messenger.send(client, numberOutput(packed, job, this.#session, this.#firstBatch + index));
  }

  #checkWindow(): void {
    const paused = this.#readyBytes + this.#unconfirmedBytes >= this.#windowBytes;
    if (paused === this.#paused) return;
    this.#paused = paused;
    this.#setPaused(paused);
  }
}
