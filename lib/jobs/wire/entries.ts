// The entries of the job log, which is the xcasts of one topic. The inputs in an entry are checked one by one
// as they are applied, so that a malformed one does not take the others with it.

import { flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { conforms, type Infer, tagged } from '../../validation.ts';
import { daemonIdFields, numeric } from './fields.ts';

/** Reports that a daemon has asked the root to log for it. They may be logged twice, and count once. */
export const parcelSchema = v.object({
  from: v.object(daemonIdFields),
  serial: whole,
  inputs: v.pipe(v.array(v.object({ job: whole })), v.readonly()),
});

const entrySchema = tagged({
  inputs: { timeMs: numeric, inputs: v.array(v.unknown()) },
  parcels: { timeMs: numeric, parcels: v.array(parcelSchema) },
  /** The root has seen this hold on the log's time pass: see log/log-clock.ts. */
  waited: { timeMs: numeric, hold: text },
  /** A daemon that has joined asks `helper` for the state at this point of the log. */
  hello: { hello: whole, helper: whole },
  /** Marks a place in the log, which its sender wants confirmed. If it is `counted`, each daemon answers. */
  barrier: { serial: whole, counted: flag },
  /**
   * No living daemon has the state, so all begin with an empty one. Ranks of the forgotten jobs may execute for
   * `deadAfterMs` more, and a client that has no number yet submits its job again.
   */
  reset: { atMs: numeric, firstJob: whole, deadAfterMs: numeric },
});

export type Entry = Infer<typeof entrySchema>;
export type Parcel = Infer<typeof parcelSchema>;

/** Undefined if the payload is malformed. */
export function readEntry(payload: unknown): Entry | undefined {
  return conforms(entrySchema, payload) ? payload : undefined;
}
