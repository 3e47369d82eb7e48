// A probe and a recall have one layout: the round u32, and then any number of holdings, each
//   the relay's rank u32, the first packet's number f64, the last packet's number f64.
// Each relay adds its holdings to a probe. A recall names one.
import { WireError } from './codec.ts';

const ROUND_BYTES = 4;
const HOLDING_BYTES = 20;

/** A run of one stream's packets that a relay has kept. */
export type Holding = readonly [relay: number, first: number, last: number];

export interface Probe {
  readonly round: number;
  /** Those of the relay that is nearest to the destination come last. */
  readonly holdings: readonly Holding[];
}

export function encodeProbe({ round, holdings }: Probe): Buffer {
  const body = Buffer.allocUnsafe(ROUND_BYTES + HOLDING_BYTES * holdings.length);
  let offset = body.writeUInt32LE(round);
  for (const [relay, first, last] of holdings)
    offset = body.writeDoubleLE(last, body.writeDoubleLE(first, body.writeUInt32LE(relay, offset)));
  return body;
}

export function readProbe(body: Buffer): Probe {
  const length = (body.length - ROUND_BYTES) / HOLDING_BYTES;
  if (!Number.isInteger(length)) throw new WireError('a probe or a recall has a wrong length');
  const holdings = Array.from({ length }, (_, index): Holding => {
    const offset = ROUND_BYTES + HOLDING_BYTES * index;
    return [body.readUInt32LE(offset), body.readDoubleLE(offset + 4), body.readDoubleLE(offset + 12)];
  });
  return { round: body.readUInt32LE(0), holdings };
}
