// The usual framing: each batch follows its length, in four bytes. The two ends agree on it, and on the path, within
// the TLS handshake (ALPN), so it costs no round trip and no HTTP.
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import type { Framing, FramingListener } from './connection.ts';

const HEADER_BYTES = 4;
/** A smaller batch is copied behind its header, which is cheaper than a second write. */
const UNCOPIED_BYTES = 4000;

/** The name by which ALPN asks for this framing. */
export function protocolFor(path: string): string {
  return `radixrun${path}`;
}

/** Cuts the chunks of a stream into batches. Only a batch that spans chunks is copied. */
export class BatchReader {
  readonly #listener: Pick<FramingListener, 'received' | 'malformed'>;
  readonly #maxBytes: number;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  /** What is being filled: the header, or a batch. Undefined after a length that is too great. */
  #target: Buffer | undefined = this.#header;
  #filled = 0;

  constructor(listener: Pick<FramingListener, 'received' | 'malformed'>, maxBytes: number) {
    this.#listener = listener;
    this.#maxBytes = maxBytes;
  }

  take(chunk: Buffer): void {
    for (let at = 0; at < chunk.length && this.#target; ) {
      const target = this.#target;
      const copied = chunk.copy(target, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled < target.length) return;
      this.#filled = 0;
      this.#target = this.#header;
      if (target === this.#header) at += this.#begin(target.readUInt32LE(0), chunk, at);
      else this.#listener.received(target);
    }
  }

  /** Returns how much of the chunk it has used. */
  #begin(length: number, chunk: Buffer, at: number): number {
    if (length > this.#maxBytes) {
      this.#target = undefined;
      this.#listener.malformed(`a message of ${length} bytes, where ${this.#maxBytes} are allowed`);
    } else if (at + length > chunk.length) this.#target = Buffer.allocUnsafe(length);
    else {
      this.#listener.received(chunk.subarray(at, at + length));
      return length;
    }
    return 0;
  }
}

export function lengthPrefixed(socket: Socket, maxBytes: number, listener: FramingListener): Framing {
  const reader = new BatchReader(listener, maxBytes);
  const end = (): void => listener.ended(false);
  socket.on('data', (chunk: Buffer) => reader.take(chunk));
  socket.on('end', end).on('close', end);
  return { send: (batch) => writeBatch(socket, batch), close: () => void socket.end() };
}

export function writeBatch(stream: Writable, batch: Uint8Array): void {
  const isCopied = batch.length < UNCOPIED_BYTES;
  const first = Buffer.allocUnsafe(HEADER_BYTES + (isCopied ? batch.length : 0));
  first.writeUInt32LE(batch.length);
  if (isCopied) {
    first.set(batch, HEADER_BYTES);
    return void stream.write(first);
  }
  // TLS takes one write in each turn of the loop, so a header that went alone would hold its batch back.
  stream.cork();
  stream.write(first);
  stream.write(batch);
  stream.uncork();
}
