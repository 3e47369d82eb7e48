import { WireError } from '../../lib/overlay/wire/codec.ts';

/** The length of the frame that these bytes begin with, or undefined if they do not tell yet. */
export type Measure = (bytes: Buffer) => number | undefined;

/** Cuts a stream into frames on demand, so that a reader who pauses holds the writer back. */
export class FrameReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #buffer: Buffer = Buffer.alloc(0);

  constructor(stream: AsyncIterable<Buffer>) {
    this.#chunks = stream[Symbol.asyncIterator]();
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

  async #fill(wanted: number): Promise<boolean> {
    const parts = [this.#buffer];
    for (let length = this.#buffer.length; length < wanted; ) {
      const chunk = await this.#chunks.next().catch(() => undefined);
      if (!chunk || chunk.done) return false;
      parts.push(chunk.value);
      length += chunk.value.length;
    }
    this.#buffer = Buffer.concat(parts);
    return true;
  }
}
