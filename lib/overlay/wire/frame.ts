// A batch is a run of frames. A frame is its whole length (u32), its type (u8), and a body. Numbers are
// little-endian, and counters are f64, so that they never wrap.
import { WireError } from './codec.ts';

export interface VersionRange {
  readonly oldest: number;
  readonly newest: number;
}

/**
 * The versions of the protocol that this build speaks. A connection uses the newest one that both ends do, so an
 * overlay can be upgraded one daemon at a time while the ranges overlap.
 */
export const PROTOCOL_VERSIONS: VersionRange = { oldest: 2, newest: 2 };

export const FrameType = {
  /** The first frame in each direction: the oldest and the newest version, each a u16. This must never change. */
  VERSION: 0,
  /** One message of messages.ts, for the other end of the link. */
  CONTROL: 1,
  /** One entry of the log: see entries.ts. */
  ENTRY: 2,
  /** Passed along the tree to one daemon: see routed.ts. */
  ROUTED: 3,
  /** A whole roster, for a joiner. */
  ROSTER: 4,
  /** One payload, on a direct line between two members. */
  DIRECT: 5,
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

export function versionFrame({ oldest, newest }: VersionRange): Buffer {
  const frame = allocateFrame(FrameType.VERSION, FRAME_HEADER_BYTES + 4);
  frame.writeUInt16LE(oldest, FRAME_HEADER_BYTES);
  frame.writeUInt16LE(newest, FRAME_HEADER_BYTES + 2);
  return frame;
}

export const VERSION_FRAME = versionFrame(PROTOCOL_VERSIONS);

/** Version 1 sends, and reads, only the first number. That is enough to tell it that it is not understood. */
export function readVersions(frame: Buffer): VersionRange {
  if (typeOf(frame) !== FrameType.VERSION) throw new WireError('the first frame does not give a version');
  requireLength(frame, FRAME_HEADER_BYTES + 2, 'the version');
  const oldest = frame.readUInt16LE(FRAME_HEADER_BYTES);
  const isOurs = commonVersion(PROTOCOL_VERSIONS, { oldest, newest: oldest }) !== undefined;
  if (!isOurs && frame.length === FRAME_HEADER_BYTES + 2) return { oldest, newest: oldest };
  requireLength(frame, FRAME_HEADER_BYTES + 4, 'the version');
  return { oldest, newest: frame.readUInt16LE(FRAME_HEADER_BYTES + 2) };
}

/** The newest version in both ranges, if there is one. */
export function commonVersion(a: VersionRange, b: VersionRange): number | undefined {
  const version = Math.min(a.newest, b.newest);
  return version >= Math.max(a.oldest, b.oldest) ? version : undefined;
}

export function describeVersions({ oldest, newest }: VersionRange): string {
  return oldest === newest ? `version ${oldest}` : `versions ${oldest} to ${newest}`;
}
