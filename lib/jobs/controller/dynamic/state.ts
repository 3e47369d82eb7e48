// The part of a job's state that MPI's dynamic processes add. Only a job that uses them has it.
//
// Spawned ranks are ranks of the job like any other, numbered on from its last. So their output, signals, clean-up and
// status need nothing of their own. Each spawn is a new world, which is one MPI_COMM_WORLD.

import { binary, flag, text, whole } from '../../../overlay/wire/fields.ts';
import * as v from '../../../valibot.ts';
import { peerSchema, spawnOrderSchema } from '../../wire/dynamic.ts';
import { numeric } from '../../wire/fields.ts';

/** `parent` is the job's number of the rank that asked, and `id` that rank's name for the request. */
const request = { parent: whole, id: whole, order: spawnOrderSchema };

export const dynamicSchema = v.object({
  /** The spawns that have no room yet, oldest first. One that is stuck is refused at `untilMs`. */
  waiting: v.array(v.object({ ...request, untilMs: v.nullable(numeric) })),
  /** The spawns of which some rank has yet to start. */
  starting: v.array(v.object({ ...request, spawn: whole })),
  /** Spawn n is entry n - 1. It has `counts[i]` ranks of its program i. One that is `withdrawn` failed to start. */
  spawns: v.array(v.object({ first: whole, size: whole, counts: v.array(whole), withdrawn: flag })),
  /** What the client was last asked for, if spawns wait for hosts. */
  wanted: v.nullable(v.object({ slots: whole, hosts: v.array(text) })),
  /** A wait for hosts has been in vain, so spawns that may oversubscribe do that at once. */
  hasWaitedInVain: flag,
  /** What its ranks have published, oldest first. Only `reader` may take a name that has one. */
  names: v.array(
    v.object({ key: text, value: binary, by: peerSchema, once: flag, reader: v.nullable(peerSchema) }),
  ),
});

export type Dynamic = v.InferOutput<typeof dynamicSchema>;
