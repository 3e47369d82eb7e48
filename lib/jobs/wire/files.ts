// Preloaded files travel as xcasts. A transfer is all of a job's files in order, and the client makes one
// whenever some host may lack them.

import { binary, flag, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { conforms, type Infer } from '../../validation.ts';

const pieceSchema = v.object({
  job: whole,
  session: whole,
  /** An index into the spec's `preload`. */
  index: whole,
  offset: whole,
  bytes: binary,
  /** This piece ends the transfer. */
  last: flag,
});

export type FilePiece = Infer<typeof pieceSchema>;

/** Undefined if the payload is malformed. */
export function readFilePiece(payload: unknown): FilePiece | undefined {
  return conforms(pieceSchema, payload) ? payload : undefined;
}
