// A batch of output travels as bare bytes, which the overlay neither inspects nor copies again on arrival:
// the job, session and batch number as doubles, the length of a table of the chunks, that table, and their
// bytes.

import { WireError } from '../../overlay/wire/codec.ts';
import { flag, text, whole } from '../../overlay/wire/fields.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import * as v from '../../valibot.ts';
import { conforms, oneOf, type Schema } from '../../validation.ts';
import type { OutputChunk } from '../events.ts';
import { attemptIdFields } from './fields.ts';

const TABLE_LENGTH_AT = 24;
const TABLE_AT = 28;

type Head = Omit<OutputChunk, 'bytes'>;

/** The head and the length of each chunk. */
const tableSchema: Schema<[Head, number][]> = v.array(
  v.tuple([
    v.object({
      ...attemptIdFields,
      stream: oneOf('stdout', 'stderr'),
      host: text,
      pid: whole,
      offset: whole,
      last: flag,
    }),
    whole,
  ]),
);

/** A host numbers its batches from 0 in each session of the job's client. */
export interface OutputMessage {
  readonly type: 'output';
  readonly job: number;
  readonly session: number;
  readonly batch: number;
  readonly chunks: readonly OutputChunk[];
}

export interface ChunkInParts {
  readonly head: Head;
  readonly parts: readonly Uint8Array[];
  readonly length: number;
}

export function packOutput(chunks: readonly ChunkInParts[]): Buffer {
  const table = encodePayload(chunks.map(({ head, length }) => [head, length]));
  let at = TABLE_AT + table.length;
  const packed = Buffer.allocUnsafe(chunks.reduce((sum, { length }) => sum + length, at));
  packed.writeUInt32BE(table.length, TABLE_LENGTH_AT);
  packed.set(table, TABLE_AT);
  for (const part of chunks.flatMap(({ parts }) => parts)) {
    packed.set(part, at);
    at += part.length;
  }
  return packed;
}

/** Writes in place, since a batch that goes to a new client gets new numbers. */
export function numberOutput(packed: Buffer, job: number, session: number, batch: number): Buffer {
  for (const [index, number] of [job, session, batch].entries()) packed.writeDoubleBE(number, 8 * index);
  return packed;
}

/** Undefined if the batch is malformed. The chunks share the memory of `packed`. */
export function unpackOutput(packed: Buffer): OutputMessage | undefined {
  if (packed.length < TABLE_AT) return undefined;
  let at = TABLE_AT + packed.readUInt32BE(TABLE_LENGTH_AT);
  const table = decodeTable(packed.subarray(TABLE_AT, at));
  if (!conforms(tableSchema, table)) return undefined;
  const chunks = table.map(([head, length]) => ({ ...head, bytes: packed.subarray(at, (at += length)) }));
  if (at !== packed.length) return undefined;
  const [job, session, batch] = [packed.readDoubleBE(0), packed.readDoubleBE(8), packed.readDoubleBE(16)];
  return { type: 'output', job, session, batch, chunks };
}

function decodeTable(bytes: Buffer): unknown {
  try {
    return decodePayload(bytes);
  } catch (error) {
    if (error instanceof WireError) return undefined;
    throw error;
  }
}
