// What replicas ask each other outside any overlay: one question and one answer on a connection of their own.

import { flag, text, whole } from '../../overlay/wire/fields.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import * as v from '../../valibot.ts';
import { conforms, type Infer, tagged } from '../../validation.ts';

/** No frame of the overlay has the length 0. */
const MARK = Buffer.alloc(4);

/** How new a replica's state is: its generation, the epoch of its last view, and the length of its log. */
const progress = v.tuple([whole, whole, whole]);

/** `instance` tells one run of a replica's process from the next. */
const asker = { name: text, instance: text };

const question = tagged({
  status: asker,
  /** The asker wants to found the overlay, with this state. */
  promise: { ...asker, progress },
});

const answer = tagged({
  /** It is in no overlay. `promised` says whether it will leave the founding to the asker, for a time. */
  seeking: { ...asker, progress, promised: flag },
  /** `rank` is the one that the asker had last, if it is free. `listsAsker` says whether the asker is a member too. */
  member: { ...asker, overlay: text, members: whole, rank: v.nullable(whole), listsAsker: flag },
  /** It is joining, leaving or isolated: it can neither take a joiner nor help to found. */
  busy: asker,
});

export type Progress = Infer<typeof progress>;
export type Question = Infer<typeof question>;
export type Answer = Infer<typeof answer>;

export function compareProgress(a: Progress, b: Progress): number {
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2];
}

export function isQuestion(batch: Uint8Array): boolean {
  return MARK.equals(batch.subarray(0, MARK.length));
}

export function encodeWord(word: Question | Answer): Uint8Array {
  return Buffer.concat([MARK, encodePayload(word)]);
}

function decode<S extends v.GenericSchema>(schema: S, batch: Uint8Array): Infer<S> | undefined {
  try {
    const value = decodePayload(batch.subarray(MARK.length));
    return conforms(schema, value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined if it is malformed, and so for `decodeAnswer`. */
export function decodeQuestion(batch: Uint8Array): Question | undefined {
  return decode(question, batch);
}

export function decodeAnswer(batch: Uint8Array): Answer | undefined {
  return decode(answer, batch);
}
