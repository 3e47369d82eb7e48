import { runs } from '../wire/ranks.ts';
import {
  binary,
  type Infer,
  list,
  nullable,
  oneOf,
  record,
  text,
  tuple,
  unpack,
  whole,
} from '../wire/schema.ts';

const terms = record({
  name: text,
  /** Null stands for the members of the oldest view in which any of them entered. */
  members: nullable(runs),
  /** A rank that has joined since this epoch is no member. */
  asOf: nullable(whole),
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
const contribution = tuple(whole, whole, nullable(binary));

/** Contributions with equal terms travel together. */
const bundle = record({ terms, contributions: list(contribution) });

export type Terms = Infer<typeof terms>;
export type Contribution = Infer<typeof contribution>;
export type Bundle = Infer<typeof bundle>;

export function readBundles(body: Buffer): readonly Bundle[] {
  return unpack(body, list(bundle), 'a contribution');
}
