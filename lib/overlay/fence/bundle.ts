import { runs } from '../wire/ranks.ts';
import * as v from 'valibot';
import { type Infer, oneOf } from '../../validation.ts';
import { unpack } from '../wire/codec.ts';
import { binary, text, whole } from '../wire/fields.ts';

const terms = v.object({
  name: text,
  /** Null stands for the members of the oldest view in which any of them entered. */
  members: v.nullable(runs),
  /** A rank that has joined since this epoch is no member. */
  asOf: v.nullable(whole),
  onFailure: oneOf('error', 'continue'),
  /** Of the view in which the call was made. */
  epoch: whole,
  /** The members that the caller knows to have died. */
  lost: runs,
  /**
   * The index of the last view or `mended` entry that the caller has applied. Either may have cost
   * contributions, so callers repeat theirs after each, and the root counts only the current generation.
   */
  generation: whole,
});

/** A member's rank, how far it had applied the log, and its encoded data. */
const contribution = v.tuple([whole, whole, v.nullable(binary)]);

/** Contributions with equal terms travel together. */
const bundle = v.object({ terms, contributions: v.array(contribution) });
const bundles = v.array(bundle);

export type Terms = Infer<typeof terms>;
export type Contribution = Infer<typeof contribution>;
export type Bundle = Infer<typeof bundle>;

export function readBundles(body: Buffer): readonly Bundle[] {
  return unpack(body, bundles, 'a contribution');
}
