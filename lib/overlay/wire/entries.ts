// An entry frame has a fixed header, and then a body that depends on its kind:
//   kind u8, term u32, index f64, origin u32, serial f64.
// The origin is the rank that proposed the entry, and the serial counts its proposals. The root's own entries (views
// and fence outcomes) have serial 0.

import * as v from '../../valibot.ts';
import { type Infer, oneOf } from '../../validation.ts';
import { WireError } from './codec.ts';
import { binary, flag, text, whole } from './fields.ts';
import { allocateFrame, FRAME_HEADER_BYTES, FrameType, requireLength } from './frame.ts';
import { runs } from './ranks.ts';

/** `mended` says that a link of the tree broke and came back, and may have lost frames. */
const KINDS = ['view', 'xcast', 'fence', 'mended'] as const;

export type EntryKind = (typeof KINDS)[number];

export const ENTRY_HEADER_BYTES = FRAME_HEADER_BYTES + 25;

export interface Entry {
  readonly kind: EntryKind;
  readonly term: number;
  readonly index: number;
  readonly origin: number;
  readonly serial: number;
  readonly frame: Buffer;
}

/** A frame that still lacks its term and index. */
export function draftEntry(kind: EntryKind, origin: number, serial: number, ...parts: Uint8Array[]): Buffer {
  const frame = allocateFrame(
    FrameType.ENTRY,
    parts.reduce((length, part) => length + part.length, ENTRY_HEADER_BYTES),
  );
  frame[5] = KINDS.indexOf(kind);
  frame.fill(0, 6, 18);
  frame.writeUInt32LE(origin, 18);
  frame.writeDoubleLE(serial, 22);
  let offset = ENTRY_HEADER_BYTES;
  for (const part of parts) {
    frame.set(part, offset);
    offset += part.length;
  }
  return frame;
}

export function placeEntry(draft: Buffer, term: number, index: number): Entry {
  draft.writeUInt32LE(term, 6);
  draft.writeDoubleLE(index, 10);
  return readEntry(draft);
}

export function readEntry(frame: Buffer): Entry {
  requireLength(frame, ENTRY_HEADER_BYTES, 'an entry');
  const kind = KINDS[frame.readUInt8(5)];
  if (kind === undefined) throw new WireError('an entry is of an unknown kind');
  const index = frame.readDoubleLE(10);
  const serial = frame.readDoubleLE(22);
  if (!Number.isSafeInteger(index) || !Number.isSafeInteger(serial))
    throw new WireError('an entry is misnumbered');
  return { kind, term: frame.readUInt32LE(6), index, origin: frame.readUInt32LE(18), serial, frame };
}

export function entryBody({ frame }: Entry): Buffer {
  return frame.subarray(ENTRY_HEADER_BYTES);
}

/** An `excused` daemon counts for no side in a majority: see consensus/membership/quorum.ts. */
const removal = v.object({ rank: whole, cause: oneOf('gone', 'silent', 'left'), excused: flag });

export const viewChange = v.object({
  root: whole,
  joined: v.array(v.object({ rank: whole, nonce: text, address: text })),
  removed: v.array(removal),
});

export const mendedEdge = v.tuple([whole, whole]);

export const fenceOutcome = v.object({
  name: text,
  result: oneOf('ok', 'failed', 'mismatch', 'too-large'),
  /** The living members whose calls this outcome settles. */
  to: runs,
  /** The members that died before they had entered. */
  failed: runs,
  /** The members that died after they had entered. Their data counts. */
  diedSince: runs,
  data: v.array(v.tuple([whole, binary])),
  /** For a mismatch, what differed. */
  detail: v.nullable(text),
});

export type Removal = Infer<typeof removal>;
export type ViewChange = Infer<typeof viewChange>;
export type FenceOutcome = Infer<typeof fenceOutcome>;
