// Turns values into MessagePack, and back again under a schema.
import { Packr } from 'msgpackr';
import { messageOf } from '../../errors.ts';
import type * as v from '../../valibot.ts';
import { conforms, type Infer } from '../../validation.ts';

/** Bytes that no daemon of this version would have sent. It ends the connection that they came on. */
export class WireError extends Error {}

const packr = new Packr({ useRecords: false, variableMapSize: true, copyBuffers: true });

/** The result lies in an arena that it shares with others: copy it to keep it. */
export function pack(value: unknown): Buffer {
  return packr.pack(value);
}

/** Throws `WireError`, which names the bytes as `what`. */
export function unpackAny(bytes: Uint8Array, what: string): unknown {
  try {
    // msgpackr adds a property to its input, and other daemons of this process may share the bytes. So it gets a view.
    return packr.unpack(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  } catch (error) {
    const cause = error instanceof RangeError ? 'it is cut short or nested too deeply' : messageOf(error);
    throw new WireError(`${what} cannot be decoded: ${cause.slice(0, 100)}`);
  }
}

/** Throws `WireError`. The schema only checks: the value is returned as it was sent, unknown fields included. */
export function unpack<S extends v.GenericSchema>(bytes: Uint8Array, schema: S, what: string): Infer<S> {
  const value = unpackAny(bytes, what);
  if (!conforms(schema, value)) throw new WireError(`${what} is malformed`);
  return value;
}
