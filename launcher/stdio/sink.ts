import type { Writable } from 'node:stream';
import { printableLine } from '../../daemon/cli/printable.ts';
import { Queue } from '../../lib/queue.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

const NEWLINE = 0x0a;
const LINE_END = Uint8Array.of(NEWLINE);
const ERASE_LINE = Buffer.from('\r\x1b[K');

/** An output stream that several writers share. It keeps their lines apart, never blocks, and says when to wait. */
export class OutputSink {
  readonly isTerminal: boolean;
  readonly #stream: Writable;
  readonly #watchers = new Set<(error: Error) => void>();
  /** Once it is set, what is written is dropped. */
  #failure: Error | undefined;
  #queuedBytes = 0;
  #writtenBytes = 0;
  /** Calls that are due once so many bytes have been written, in order. */
  readonly #marks = new Queue<{ readonly atBytes: number; readonly call: () => void }>();
  #waiters: { readonly belowBytes: number; readonly wake: () => void }[] = [];
  /** The writer whose unfinished line the output ends with, if any. */
  #openLineOf: unknown;
  #showsStatus = false;

  constructor(stream: Writable, isTerminal = (stream as { isTTY?: boolean }).isTTY === true) {
    this.#stream = stream;
    this.isTerminal = isTerminal;
    stream.on('error', (error) => this.#fail(error));
    stream.on('close', () => this.#queuedBytes > 0 && this.#fail(new Error('the stream was closed')));
  }

  /** If another writer has left a line unfinished, a newline comes first. `writer` is any value but undefined. */
  write(writer: unknown, bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    this.showStatus('');
    if (this.#openLineOf !== undefined && this.#openLineOf !== writer) this.#send(LINE_END);
    this.#openLineOf = bytes.at(-1) === NEWLINE ? undefined : writer;
    this.#send(bytes);
  }

  isInLineOf(writer: unknown): boolean {
    return this.#openLineOf === writer;
  }

  /** On a terminal, shows a status line until the next write or call. It is left out if the output is backed up. */
  showStatus(text: string): void {
    if (this.#showsStatus) this.#send(ERASE_LINE);
    this.#showsStatus = text !== '' && this.isTerminal && this.#openLineOf === undefined && this.#hasRoom();
    // With wrapping off, a long line is cut at the margin, and so can still be erased.
    if (this.#showsStatus) this.#send(Buffer.from(`\x1b[?7l${printableLine(text)}\x1b[?7h`));
  }

  /** Resolves when more may be written. Returns undefined if that is so already. */
  room(): Promise<void> | undefined {
    return this.#queueBelow(LAUNCHER_LIMITS.maxQueuedOutputBytes);
  }

  async flush(): Promise<void> {
    await this.#queueBelow(1);
  }

  /** Calls back once the stream has taken all that was written so far, and never if it fails first. */
  afterWritten(call: () => void): void {
    if (this.#failure) return;
    if (this.#queuedBytes === 0) call();
    else this.#marks.push({ atBytes: this.#writtenBytes + this.#queuedBytes, call });
  }

  /** Calls `watcher` once if a write fails. Returns the function that stops watching. */
  onFailure(watcher: (error: Error) => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  #hasRoom(): boolean {
    return this.#queuedBytes < LAUNCHER_LIMITS.maxQueuedOutputBytes;
  }

  #send(bytes: Uint8Array): void {
    if (this.#failure) return this.#fail(this.#failure);
    this.#queuedBytes += bytes.length;
    this.#stream.write(bytes, (error) => {
      this.#queuedBytes -= bytes.length;
      if (error) this.#fail(error);
      else if (!this.#failure) this.#written(bytes.length);
    });
  }

  #written(bytes: number): void {
    this.#writtenBytes += bytes;
    for (const { call } of this.#marks.shiftWhile(({ atBytes }) => atBytes <= this.#writtenBytes)) call();
    if (this.#waiters.length > 0) this.#wake();
  }

  #fail(error: Error): void {
    const failure = (this.#failure ??= error);
    const watchers = [...this.#watchers];
    this.#watchers.clear();
    for (const watcher of watchers) watcher(failure);
    this.#wake();
  }

  #queueBelow(belowBytes: number): Promise<void> | undefined {
    if (this.#failure || this.#queuedBytes < belowBytes) return undefined;
    return new Promise((wake) => this.#waiters.push({ belowBytes, wake }));
  }

  #wake(): void {
    const waiters = this.#waiters;
    this.#waiters = [];
    for (const waiter of waiters) {
      if (this.#failure || this.#queuedBytes < waiter.belowBytes) waiter.wake();
      else this.#waiters.push(waiter);
    }
  }
}
