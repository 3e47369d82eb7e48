// What radixrun/client and its daemon say to each other.

import { binary, text, whole } from '../../overlay/wire/fields.ts';
import { runs } from '../../overlay/wire/ranks.ts';
import * as v from '../../valibot.ts';
import { type Infer, tagged } from '../../validation.ts';

export const VERSION = 1;

/** This and `refused` stay the same in every version, so that a mismatch of versions can be reported. */
export const hello = v.object({ version: whole, namespace: text, rank: whole });

export const request = tagged({
  put: { id: whole, key: text, value: binary },
  get: { id: whole, rank: whole, key: text },
  fence: { id: whole, name: text, members: runs, data: v.nullable(binary) },
  /** The request gets no answer from now on. A put or a fence still takes effect. */
  cancel: { id: whole },
});

export const reply = tagged({
  refused: { reason: text },
  /** A `failure` for each rank that has failed so far comes before it. */
  welcome: { size: whole, attempt: whole },
  failure: { rank: whole, host: text, status: whole, message: text },
  /**
   * That many bytes follow: a get's value, or a packed `fenceResult`. They are not part of this message, so that the
   * daemon can write one copy of them to every rank that waits.
   */
  done: { id: whole, bytes: whole },
  error: { id: whole, code: text, message: text, failed: v.array(whole) },
});

export const fenceResult = v.object({ data: v.array(v.tuple([whole, binary])), absent: v.array(whole) });

export type Hello = Infer<typeof hello>;
export type Request = Infer<typeof request>;
export type Reply = Infer<typeof reply>;
