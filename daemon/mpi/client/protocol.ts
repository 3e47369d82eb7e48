// What radixrun/client and its daemon say to each other: MessagePack, with four bytes of length in front.

import { runs } from '../../../lib/overlay/wire/ranks.ts';
import * as v from 'valibot';
import { type Infer, type Schema, tagged } from '../../../lib/validation.ts';
import { pack, unpack } from '../../../lib/overlay/wire/codec.ts';
import { binary, text, whole } from '../../../lib/overlay/wire/fields.ts';
import type { Measure } from '../frames.ts';

export const VERSION = 1;

/** Holds `namespace:port`. */
export const SERVER_VARIABLE = 'RADIXRUN_SERVER';

const LENGTH_BYTES = 4;

/** This and `refused` stay the same in every version. */
export const hello = v.object({ version: whole, namespace: text, rank: whole });

export const request = tagged({
  put: { id: whole, key: text, value: binary },
  get: { id: whole, rank: whole, key: text },
  fence: { id: whole, name: text, members: runs, data: v.nullable(binary) },
  /** The request gets no answer from now on. A put or a fence still takes effect. */
  cancel: { id: whole },
});

export const reply = tagged({
  refused: { reason: text },
  /** The failures so far come before it. */
  welcome: { size: whole, attempt: whole },
  failure: { rank: whole, host: text, status: whole, message: text },
  /** That many bare bytes follow: a get's value, or a packed `fenceResult`. All who wait share one copy of them. */
  done: { id: whole, bytes: whole },
  error: { id: whole, code: text, message: text, failed: v.array(whole) },
});

export const fenceResult = v.object({ data: v.array(v.tuple([whole, binary])), absent: v.array(whole) });

export type Hello = Infer<typeof hello>;
export type Request = Infer<typeof request>;
export type Reply = Infer<typeof reply>;

export const measureFrame: Measure = (bytes) =>
  bytes.length < LENGTH_BYTES ? undefined : LENGTH_BYTES + bytes.readUInt32BE();

export function frameOf(message: Hello | Request | Reply): Buffer {
  const body = pack(message);
  const frame = Buffer.allocUnsafe(LENGTH_BYTES + body.length);
  frame.writeUInt32BE(body.length);
  frame.set(body, LENGTH_BYTES);
  return frame;
}

/** Throws `WireError`. */
export function parseFrame<S extends Schema>(frame: Buffer, schema: S): Infer<S> {
  return unpack(frame.subarray(LENGTH_BYTES), schema, 'a message');
}
