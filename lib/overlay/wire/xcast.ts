// The body of an xcast entry is the length of its audience (u32, 0 for everyone), the audience, and a piece.

import * as v from '../../valibot.ts';
import { type Infer } from '../../validation.ts';
import { pack, unpack } from './codec.ts';
import { whole } from './fields.ts';
import { requireLength } from './frame.ts';
import { type Piece, readPiece } from './piece.ts';
import { runs } from './ranks.ts';

/** The members of a group: these ranks, if they have been members since the epoch `asOf`. */
const audience = v.object({ ranks: runs, asOf: whole });

export type Audience = Infer<typeof audience>;

export interface XcastPiece {
  /** Undefined stands for everyone. */
  readonly members: Audience | undefined;
  readonly piece: Piece;
}

const EVERYONE = Buffer.alloc(4);

/** What goes before each piece of an xcast. */
export function xcastPrefix(members: Audience | undefined): Buffer {
  if (!members) return EVERYONE;
  const prefix = Buffer.concat([EVERYONE, pack(members)]);
  prefix.writeUInt32LE(prefix.length - 4);
  return prefix;
}

export function readXcast(body: Buffer): XcastPiece {
  requireLength(body, 4, 'an xcast');
  const pieceAt = 4 + body.readUInt32LE(0);
  return {
    members: pieceAt > 4 ? unpack(body.subarray(4, pieceAt), audience, 'an audience') : undefined,
    piece: readPiece(body.subarray(pieceAt)),
  };
}
