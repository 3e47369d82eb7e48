// What MPI's dynamic processes put into the job log: requests to the controller, and notes between worlds.

import { binary, flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, type Schema, tagged } from '../../validation.ts';
import { directorySchema } from '../spec/spec.ts';
import { rankRuns } from './world.ts';

const pairs = v.array(v.strictTuple([text, text]));

/** `spawn` is 0 for the ranks that the attempt began with, and otherwise counts its spawns from 1. */
const worldIdSchema = v.object({ job: whole, attempt: whole, spawn: whole });

/** A rank by its number in its own world. */
export const peerSchema = v.object({ world: worldIdSchema, rank: whole });

const spawnedProgramSchema = v.object({
  count: whole,
  argv: v.array(text),
  /** On top of the variables of the job's program that the spawn descends from. */
  env: pairs,
  directory: directorySchema,
  /** Folders to look for the command in, before those of PATH. */
  path: v.nullable(text),
  /** The hosts that it may use, each with the most ranks that it may put there. Empty for any. */
  hosts: v.array(v.object({ name: text, most: v.nullable(whole) })),
});

const SPAWN_ORDER = {
  programs: v.array(spawnedProgramSchema),
  /** What the new ranks find among their world's PMI values. */
  values: pairs,
  oversubscribe: flag,
};
const orderSchema = v.object(SPAWN_ORDER);
export const spawnOrderSchema: Schema<SpawnOrder> = orderSchema;

export const dynamicRequestSchema = tagged({
  spawn: SPAWN_ORDER,
  /** A name that is read `once` goes with the lookup that finds it. */
  publish: { key: text, value: binary, once: flag },
  /** `inExchangeFor` is the key of a name that the asker has left for the same peer: see controller/dynamic/names.ts. */
  lookup: { key: text, inExchangeFor: v.optional(text) },
  unpublish: { key: text },
  /** Does nothing. By the time of its answer, the asker's daemon has applied all that was logged before. */
  sync: {},
});

/** Ranks of several worlds. Each world comes once. */
const membersSchema = v.array(v.object({ world: worldIdSchema, ranks: rankRuns }));

/** A rank's `card` is what it has committed for other hosts: how to reach it. */
export const noteSchema = tagged({
  enter: { name: text, members: membersSchema, card: binary, data: v.nullable(binary) },
  'card-wanted': { of: peerSchema },
  card: { card: binary },
  finalized: {},
});

export type WorldId = Infer<typeof worldIdSchema>;
export type Peer = Infer<typeof peerSchema>;
export type SpawnedProgram = Infer<typeof spawnedProgramSchema>;
export type SpawnOrder = Infer<typeof orderSchema>;
export type DynamicRequest = Infer<typeof dynamicRequestSchema>;
export type Lookup = Extract<DynamicRequest, { type: 'lookup' }>;
export type Members = Infer<typeof membersSchema>;
export type Note = Infer<typeof noteSchema>;

export type Answer =
  | { readonly type: 'spawned'; readonly world: WorldId; readonly size: number }
  | { readonly type: 'found'; readonly value: Uint8Array; readonly by: Peer }
  | { readonly type: 'done' | 'missing' | 'taken' | 'refused' };

/** What the job log tells every world on every daemon. Each picks out what concerns it. */
export type News =
  | { readonly type: 'answer'; readonly to: Peer; readonly id: number; readonly answer: Answer }
  | { readonly type: 'published'; readonly key: string }
  | { readonly type: 'note'; readonly from: Peer; readonly note: Note }
  | { readonly type: 'ended'; readonly peer: Peer }
  /** Ranks of this job may have ended without an `ended` each, as when it is killed. */
  | { readonly type: 'ranks-gone'; readonly job: number };

export function worldKey({ job, attempt, spawn }: WorldId): string {
  return `${job}.${attempt}.${spawn}`;
}

export function isSameWorld(a: WorldId, b: WorldId): boolean {
  return a.job === b.job && a.attempt === b.attempt && a.spawn === b.spawn;
}

export function isSamePeer(a: Peer, b: Peer): boolean {
  return a.rank === b.rank && isSameWorld(a.world, b.world);
}
