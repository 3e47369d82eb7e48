import type { Readable } from 'node:stream';
import { WireError } from '../../lib/overlay/wire/codec.ts';

/** The length of the frame that these bytes begin with, or undefined if they do not tell yet. */
export type Measure = (bytes: Buffer) => number | undefined;

/** Cuts a stream into frames on demand, so that a reader who pauses holds the writer back. */
export class FrameReader {
  readonly #stream: Readable;
  #buffer: Buffer = Buffer.alloc(0);
  #wake: (() => void) | undefined;

  constructor(stream: Readable) {
    const wake = (): void => this.#wake?.();
    this.#stream = stream.on('readable', wake).on('end', wake).on('close', wake);
  }

  /** Undefined once the stream has ended or broken. Throws `WireError`. */
  async next(measure: Measure, maxBytes: number): Promise<Buffer | undefined> {
    for (;;) {
      const length = measure(this.#buffer);
      if ((length ?? this.#buffer.length) > maxBytes) {
        throw new WireError(`a message is longer than ${maxBytes} bytes`);
      }
      if (length !== undefined && length <= this.#buffer.length) {
        const frame = this.#buffer.subarray(0, length);
        this.#buffer = this.#buffer.subarray(length);
        return frame;
      }
      if (!(await this.#fill(length ?? this.#buffer.length + 1))) return undefined;
    }
  }

  /** The frame is read again. */
  putBack(frame: Buffer): void {
    this.#buffer = Buffer.concat([frame, this.#buffer]);
  }

  async #fill(wanted: number): Promise<boolean> {
    const parts = [this.#buffer];
    for (let length = this.#buffer.length; length < wanted; ) {
      const chunk = this.#stream.read() as Buffer | null;
      if (chunk) {
        parts.push(chunk);
        length += chunk.length;
      } else if (!this.#stream.readable) return false;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    this.#buffer = Buffer.concat(parts);
    return true;
  }
}
