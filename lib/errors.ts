export type OverlayErrorCode =
  /** The call's signal fired. For a fence, `failed` lists who had not arrived. */
  | 'ABORTED'
  /** A contact does not hold the same secret. */
  | 'AUTH_FAILED'
  /** An option or argument is wrong; the message names it. */
  | 'BAD_ARGUMENT'
  /** The payload holds something that would not arrive equal. */
  | 'BAD_PAYLOAD'
  /** This daemon or group is closed. If it did not close by choice, `cause` says why. */
  | 'CLOSED'
  /** The overlay declared this daemon dead. */
  | 'EVICTED'
  /** Members died before entering the fence; `failed` lists them. */
  | 'FENCE_FAILED'
  /** The members disagree on the fence's `members` or `onFailure`. */
  | 'FENCE_MISMATCH'
  /** No contact answered, or the overlay refused the join. */
  | 'JOIN_FAILED'
  | 'LISTEN_FAILED'
  /** The replica that was asked has no handler for the method. */
  | 'NO_HANDLER'
  /** The rank has never been in this daemon's view. */
  | 'NO_SUCH_PEER'
  /** This daemon is on the smaller side of a partition. */
  | 'OUTNUMBERED'
  /** Too many calls are waiting: await them before making more. */
  | 'OVERLOADED'
  /** The other daemon died or left. */
  | 'PEER_FAILED'
  /** A command was applied, but while its replica was out of the cluster. */
  | 'RESULT_LOST'
  /** The root died or is out of reach, under `survivors: 'root'`. */
  | 'ROOT_LOST'
  /** A request got no answer in time. It may still be carried out. */
  | 'TIMED_OUT'
  | 'TOO_LARGE'
  /** The other end speaks another version of the protocol. */
  | 'VERSION_MISMATCH'
  /** A bug in radixrun or in a custom strategy. */
  | 'INTERNAL';

/** Every failure of an overlay call. `code` is stable; the message is for people. */
export class OverlayError extends Error {
  override readonly name = 'OverlayError';
  readonly code: OverlayErrorCode;
  /** The ranks concerned, sorted. */
  readonly failed: readonly number[];

  constructor(
    code: OverlayErrorCode,
    message: string,
    details: { failed?: readonly number[]; cause?: unknown } = {},
  ) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.failed = details.failed ?? [];
  }
}

/** Checks an invariant. A daemon that finds one broken closes with reason `'error'`. */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new OverlayError('INTERNAL', `broken invariant: ${invariant}`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
