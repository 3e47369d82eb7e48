// How the messages of radixrun/client travel on a socket: as MessagePack, with four bytes of length in front.

import type { Hello, Reply, Request } from '../../../lib/jobs/mpi/client-protocol.ts';
import { pack, unpack } from '../../../lib/overlay/wire/codec.ts';
import type { Infer, Schema } from '../../../lib/validation.ts';
import type { Measure } from '../frames.ts';

/** The variable by which a rank finds its daemon. It holds `namespace:port`. */
export const SERVER_VARIABLE = 'RADIXRUN_SERVER';

const LENGTH_BYTES = 4;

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
