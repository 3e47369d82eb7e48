import { ROUTED_HEADER_BYTES } from '../wire/routed.ts';
import { type Infer, list, record, text, tuple, whole } from '../wire/schema.ts';

/** A packet's round (u32) and number (f64) come between the routed header and the piece. */
export const PACKET_HEADER_BYTES = 12;
export const PACKET_HEADROOM = ROUTED_HEADER_BYTES + PACKET_HEADER_BYTES;

/**
 * A destination's whole account of one source. It is absolute, so a lost report costs nothing once the next
 * has come, and neither end remembers a topic that is idle.
 */
export const report = record({
  serial: whole,
  round: whole,
  /** The number of the first packet that has not arrived. */
  expected: whole,
  /** By topic, the messages and bytes that have arrived but are not handled yet. */
  unhandled: list(tuple(text, whole, whole)),
});

export type Report = Infer<typeof report>;
