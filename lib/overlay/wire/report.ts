import * as v from '../../valibot.ts';
import type { Infer } from '../../validation.ts';
import { text, whole } from './fields.ts';
import { ROUTED_HEADER_BYTES } from './routed.ts';

/** A packet's round (u32) and number (f64) come between the routed header and the piece. */
export const PACKET_HEADER_BYTES = 12;
export const PACKET_HEADROOM = ROUTED_HEADER_BYTES + PACKET_HEADER_BYTES;

/**
 * All that the destination of a stream knows of it. A report gives totals, not changes. So a lost report costs
 * nothing once the next has come, and neither end has to remember a topic that is idle.
 */
export const report = v.object({
  /** Rises with each report, so that a late one is ignored. */
  serial: whole,
  /** The round of the latest probe that has arrived. */
  round: whole,
  /** The number of the first packet that has not arrived. */
  expected: whole,
  /** By topic, the messages and bytes that have arrived but are not handled yet. */
  unhandled: v.array(v.tuple([text, whole, whole])),
  /** Only in the first report of a round: what the relays said in its probe, of the packets that are missing. */
  holdings: v.optional(v.array(v.tuple([whole, whole, whole]))),
  /** A recall of this round has arrived, so its relay no longer had the packets. */
  stalled: v.optional(v.literal(true)),
});

export type Report = Infer<typeof report>;
