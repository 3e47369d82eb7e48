// A batch is a run of frames. A frame is its whole length (u32), its type (u8), and a body. Numbers are
// little-endian, and counters are f64, so that they never wrap.
import { WireError } from './codec.ts';

/** Daemons of different versions refuse each other. The VERSION frame itself must never change. */
export const PROTOCOL_VERSION = 1;

export const FrameType = {
  /** The first frame in each direction: the version, as a u16. */
  VERSION: 0,
  /** One message of messages.ts, for the other end of the link. */
  CONTROL: 1,
  /** One entry of the log: see entries.ts. */
  ENTRY: 2,
  /** Passed along the tree to one daemon: see routed.ts. */
  ROUTED: 3,
  /** A whole roster, for a joiner. */
  ROSTER: 4,
} as const;

export const FRAME_HEADER_BYTES = 5;

/** A frame of `length` bytes in all, whose body is still to be written. */
export function allocateFrame(type: number, length: number): Buffer {
  return stampFrame(Buffer.allocUnsafe(length), type);
}

/** Makes a frame of a buffer that has room for the header. */
export function stampFrame(frame: Buffer, type: number): Buffer {
  frame.writeUInt32LE(frame.length, 0);
  frame[4] = type;
  return frame;
}

export function frameOf(type: number, body: Uint8Array): Buffer {
  const frame = allocateFrame(type, FRAME_HEADER_BYTES + body.length);
  frame.set(body, FRAME_HEADER_BYTES);
  return frame;
}

export function typeOf(frame: Buffer): number {
  return frame.readUInt8(4);
}

export function bodyOf(frame: Buffer): Buffer {
  return frame.subarray(FRAME_HEADER_BYTES);
}

export function requireLength(bytes: Buffer, length: number, what: string): void {
  if (bytes.length < length) throw new WireError(`${what} is cut short`);
}

/** The frames share the batch's memory. */
export function splitBatch(batch: Uint8Array): Buffer[] {
  const bytes = Buffer.from(batch.buffer, batch.byteOffset, batch.length);
  const frames = [];
  for (let start = 0; start < bytes.length; ) {
    requireLength(bytes, start + FRAME_HEADER_BYTES, 'a frame');
    const length = bytes.readUInt32LE(start);
    if (length < FRAME_HEADER_BYTES) throw new WireError('a frame is shorter than its header');
    requireLength(bytes, start + length, 'a frame');
    frames.push(bytes.subarray(start, (start += length)));
  }
  return frames;
}

export const VERSION_FRAME = frameOf(
  FrameType.VERSION,
  Uint8Array.of(PROTOCOL_VERSION & 255, PROTOCOL_VERSION >> 8),
);

export function readVersion(frame: Buffer): number {
  if (typeOf(frame) !== FrameType.VERSION) throw new WireError('the first frame does not give a version');
  requireLength(frame, FRAME_HEADER_BYTES + 2, 'the version');
  return frame.readUInt16LE(FRAME_HEADER_BYTES);
}
