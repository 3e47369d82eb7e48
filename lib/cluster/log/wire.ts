// What the replicas of one overlay say about the log. Its entries are xcasts, so all get them in one order.

import { binary, flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, tagged } from '../../validation.ts';

const operation = tagged({
  /** `serial` counts one instance's commands, so that one which it sends again is applied once. */
  command: { machine: text, serial: whole, bytes: binary },
  /** `ticket` tells one of an instance's claims from another. */
  claim: { lock: text, ticket: whole, wallTimeMs: whole },
  /** `hasLed` says that the holder has waited out whoever held the lock before it. */
  release: { lock: text, ticket: whole, hasLed: flag },
});

/** `since` is the epoch in which its daemon joined, and so orders the daemons of one instance. */
const replica = { name: text, instance: text, since: whole, expect: whole };

export const entrySchema = tagged({
  /** A daemon without the state asks for a snapshot as of this entry. `again` is set if one has been lost. */
  hello: { serial: whole, again: flag },
  /** It has the state, and asks to be a member. */
  enter: { ...replica, address: text, meta: binary },
  batch: { operations: v.array(operation), confirmed: whole },
  /** The log is confirmed up to this index. */
  notice: { confirmed: whole },
});

const member = v.object({ ...replica, id: text, rank: whole, address: text, meta: binary });

/** What the entries and views add to the log, and what is applied once it is confirmed. */
const item = tagged({
  batch: { instance: text, operations: v.array(operation) },
  /** A member is gone. If it is `silent`, it may not know that yet. */
  gone: { instance: text, silent: flag, hasLeft: flag },
  /** A new overlay begins, without any of the old one's members. */
  founding: {},
});

const lock = v.object({
  /** The first holds it, and the others wait. */
  claims: v.array(text),
  token: whole,
  /** A holder has gone silent, and nobody has waited it out since. */
  isUnsafe: flag,
});

export const snapshotSchema = v.object({
  hello: whole,
  /** The overlay in which this state began. */
  lineage: text,
  generation: whole,
  /** The latest generation that began with commands possibly lost, or 0. */
  lossyGeneration: whole,
  epoch: whole,
  applied: whole,
  tail: v.array(item),
  roster: v.object({
    members: v.array(member),
    size: whole,
    isComplete: flag,
    ranks: v.array(v.tuple([whole, text])),
  }),
  locks: v.object({ lastToken: whole, wallTimeMs: whole, byName: v.array(v.tuple([text, lock])) }),
  /** By instance, the serial of its last command. */
  sessions: v.array(v.tuple([text, whole])),
  /** Each machine's saved state, or null for its initial one, and the commands that follow that. */
  machines: v.array(v.tuple([text, v.nullable(binary), v.array(binary)])),
});

export type Operation = Infer<typeof operation>;
export type CommandOperation = Extract<Operation, { type: 'command' }>;
export type Entry = Infer<typeof entrySchema>;
export type EntryOf<Type> = Extract<Entry, { type: Type }>;
export type MemberRecord = Infer<typeof member>;
export type Item = Infer<typeof item>;
export type Lock = Infer<typeof lock>;
export type Snapshot = Infer<typeof snapshotSchema>;
