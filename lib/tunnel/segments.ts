// What travels in a tunnel. A segment is its kind in one byte, a stream's number in four, and a body.
// Both ends are of one build, because the launcher sends the daemon along.
import { LIMITS } from '../overlay/limits.ts';

const KINDS = ['open', 'opened', 'data', 'credit', 'end', 'beat', 'door', 'bye'] as const;

const HEADER_BYTES = 5;

export const MAX_SEGMENT_BYTES = HEADER_BYTES + LIMITS.maxBatchBytes;

/**
 * | kind     | body       | meaning                                                             |
 * | -------- | ---------- | ------------------------------------------------------------------- |
 * | `open`   | an address | A dial.                                                             |
 * | `opened` |            | The daemon at that address has taken it.                            |
 * | `data`   | a batch    |                                                                     |
 * | `credit` | a number   | This many more bytes of batches have arrived at the stream's end.   |
 * | `end`    |            | The stream is over. That says nothing about the daemon at its end.  |
 * | `beat`   |            | From a host, the carrier works. From the launcher, it is kept up.   |
 * | `door`   | text       | From a host: how a later login finds this daemon.                   |
 * | `bye`    |            | From a host: its daemon has closed.                                 |
 */
export interface Segment {
  readonly kind: (typeof KINDS)[number];
  /** 0 for what concerns the whole tunnel. */
  readonly stream: number;
  readonly body: Buffer;
}

export function writeSegment(kind: Segment['kind'], stream = 0, body: Uint8Array | string = ''): Buffer {
  const header = Buffer.from([KINDS.indexOf(kind), 0, 0, 0, 0]);
  header.writeUInt32LE(stream, 1);
  return Buffer.concat([header, typeof body === 'string' ? Buffer.from(body) : body]);
}

/** Undefined if the bytes are no segment. */
export function readSegment({ buffer, byteOffset, length }: Uint8Array): Segment | undefined {
  const bytes = Buffer.from(buffer, byteOffset, length);
  const kind = length < HEADER_BYTES ? undefined : KINDS[bytes.readUInt8(0)];
  return kind && { kind, stream: bytes.readUInt32LE(1), body: bytes.subarray(HEADER_BYTES) };
}
