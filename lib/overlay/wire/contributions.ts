// What a member sends towards the root when it enters a fence.
import * as v from '../../valibot.ts';
import { type Infer, oneOf } from '../../validation.ts';
import { unpack } from './codec.ts';
import { binary, text, whole } from './fields.ts';
import { runs } from './ranks.ts';

/** Everything about a call to a fence but who made it and its data. Most members' calls have the same parameters. */
const fenceParameters = v.object({
  name: text,
  /** Null stands for the members of the oldest view in which any of them entered. */
  members: v.nullable(runs),
  /** A daemon that joined after this epoch takes no part. Null lets a named rank join later. */
  asOf: v.nullable(whole),
  onFailure: oneOf('error', 'continue'),
  /** The epoch of the view in which the call was made. */
  epoch: whole,
  /** The members that the caller knows to have died. */
  lost: runs,
  /**
   * The index of the last view or `mended` entry that the caller has applied. Contributions may have been lost
   * before either, so callers repeat theirs after each, and the root counts only those of the current generation.
   */
  generation: whole,
});

/** A member's rank, the index up to which it had applied the log, and its encoded data. */
const contribution = v.tuple([whole, whole, v.nullable(binary)]);

/** Contributions with equal parameters travel together. */
const bundle = v.object({ terms: fenceParameters, contributions: v.array(contribution) });
const bundles = v.array(bundle);

export type FenceParameters = Infer<typeof fenceParameters>;
export type Contribution = Infer<typeof contribution>;
export type Bundle = Infer<typeof bundle>;

export function readBundles(body: Buffer): readonly Bundle[] {
  return unpack(body, bundles, 'a contribution');
}
