// A piece is what a packet or an xcast entry carries for one topic:
//   shape u8, messages u32, the topic's length u16, the topic, and then by shape
//   WHOLE  for each message: its length u32, and its payload
//   CHUNK  offset u32, the payload's whole length u32, and that part of it
//   LOST   the number of the first lost message f64
import { LIMITS } from '../limits.ts';
import { WireError } from './codec.ts';
import { requireLength } from './frame.ts';
import type { BorrowedPayload } from './payload.ts';

const WHOLE = 0;
const CHUNK = 1;
const LOST = 2;
const FIXED_BYTES = 7;

export const LENGTH_BYTES = 4;

interface Common {
  readonly topic: string;
  /** How many messages end in this piece, or for a `lost` piece how many were lost. */
  readonly messages: number;
}

export type Piece = Common &
  (
    | { readonly shape: 'whole'; readonly data: Buffer }
    | { readonly shape: 'chunk'; readonly data: Buffer; readonly offset: number; readonly total: number }
    | { readonly shape: 'lost'; readonly first: number }
  );

/** Builds one piece, after `headroom` bytes that are left for the headers of its frame. */
export class PieceWriter {
  messages = 0;
  readonly #headroom: number;
  #buffer: Buffer;
  #length: number;

  private constructor(headroom: number, shape: number, topic: string, expectedBytes: number) {
    const topicBytes = Buffer.byteLength(topic);
    this.#headroom = headroom;
    this.#length = headroom + FIXED_BYTES + topicBytes;
    this.#buffer = Buffer.allocUnsafe(this.#length + expectedBytes);
    this.#buffer[headroom] = shape;
    this.#buffer.writeUInt16LE(topicBytes, headroom + 5);
    this.#buffer.write(topic, headroom + FIXED_BYTES);
  }

  /** One piece that more messages can be added to, or the chunks of a payload over `chunkBytes`. */
  static cut(headroom: number, topic: string, payload: BorrowedPayload, chunkBytes: number): PieceWriter[] {
    const total = 1 + payload.body.length;
    if (total <= chunkBytes) {
      const writer = new PieceWriter(headroom, WHOLE, topic, LENGTH_BYTES + total);
      writer.add(payload);
      return [writer];
    }
    // The first chunk is one byte longer, for the tag. Otherwise a payload of 1 MiB would need an extra chunk for 1 byte.
    return Array.from({ length: Math.ceil(payload.body.length / chunkBytes) }, (_, nth) => {
      const part = payload.body.subarray(nth * chunkBytes, (nth + 1) * chunkBytes);
      const writer = new PieceWriter(headroom, CHUNK, topic, 9 + part.length);
      writer.#writeUint32(nth === 0 ? 0 : 1 + nth * chunkBytes);
      writer.#writeUint32(total);
      if (nth === 0) writer.#buffer[writer.#length++] = payload.tag;
      writer.#write(part);
      writer.messages = (nth + 1) * chunkBytes >= payload.body.length ? 1 : 0;
      return writer;
    });
  }

  static lost(headroom: number, topic: string, first: number, count: number): PieceWriter {
    const writer = new PieceWriter(headroom, LOST, topic, 8);
    writer.#length = writer.#buffer.writeDoubleLE(first, writer.#length);
    writer.messages = count;
    return writer;
  }

  /** The size of the piece, without the headroom. */
  get sizeBytes(): number {
    return this.#length - this.#headroom;
  }

  get isChunk(): boolean {
    return this.#buffer[this.#headroom] === CHUNK;
  }

  add({ tag, body }: BorrowedPayload): void {
    const needed = this.#length + LENGTH_BYTES + 1 + body.length;
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(needed * 2);
      this.#buffer.copy(larger, 0, 0, this.#length);
      this.#buffer = larger;
    }
    this.#writeUint32(1 + body.length);
    this.#buffer[this.#length++] = tag;
    this.#write(body);
    this.messages++;
  }

  /** Returns the headroom and the piece. */
  finish(): Buffer {
    this.#buffer.writeUInt32LE(this.messages, this.#headroom + 1);
    return this.#buffer.subarray(0, this.#length);
  }

  #writeUint32(value: number): void {
    this.#length = this.#buffer.writeUInt32LE(value, this.#length);
  }

  #write(bytes: Uint8Array): void {
    this.#buffer.set(bytes, this.#length);
    this.#length += bytes.length;
  }
}

function checkRecords(data: Buffer, messages: number): void {
  let end = 0;
  for (let nth = 0; nth < messages; nth++) {
    requireLength(data, end + LENGTH_BYTES, 'a message');
    end += LENGTH_BYTES + data.readUInt32LE(end);
  }
  if (end !== data.length || messages === 0) throw new WireError('messages do not fill their piece');
}

/** How many messages end in a piece. Undefined if it is a notice of a loss. */
export function messagesIn(bytes: Buffer): number | undefined {
  requireLength(bytes, FIXED_BYTES, 'a piece');
  return bytes[0] === LOST ? undefined : bytes.readUInt32LE(1);
}

export function readPiece(bytes: Buffer): Piece {
  requireLength(bytes, FIXED_BYTES, 'a piece');
  const messages = bytes.readUInt32LE(1);
  const start = FIXED_BYTES + bytes.readUInt16LE(5);
  const shape = bytes[0];
  requireLength(bytes, shape === WHOLE ? start : start + 8, 'a piece');
  const topic = bytes.toString('utf8', FIXED_BYTES, start);
  if (shape === LOST) return { shape: 'lost', topic, messages, first: bytes.readDoubleLE(start) };
  if (shape === WHOLE) {
    const data = bytes.subarray(start);
    checkRecords(data, messages);
    return { shape: 'whole', topic, messages, data };
  }
  if (shape !== CHUNK) throw new WireError('a piece has an unknown shape');
  const offset = bytes.readUInt32LE(start);
  const total = bytes.readUInt32LE(start + 4);
  const data = bytes.subarray(start + 8);
  if (total > LIMITS.maxPayloadBytes + 1) throw new WireError('a payload is too large');
  if (offset + data.length > total) throw new WireError('a chunk lies outside its payload');
  return { shape: 'chunk', topic, messages, data, offset, total };
}
