import type { OverlayError } from '../errors.ts';

/** One life of one rank. */
export interface Peer {
  readonly rank: number;
  /** 1 for the first daemon to hold the rank, and one more for each that follows. */
  readonly incarnation: number;
  readonly address: string;
}

/** `gone`: there is proof that the process is dead. `silent`: it did not answer in time, and may still run. */
export type DeathCause = 'gone' | 'silent';

export interface Death {
  readonly rank: number;
  readonly incarnation: number;
  readonly cause: DeathCause;
  /** The daemon that now sits in its seat, or null if the seat is empty. */
  readonly heir: number | null;
}

export interface View {
  readonly epoch: number;
  /** One more than the highest rank that was ever reserved or taken. */
  readonly size: number;
  readonly root: number;
  readonly members: readonly number[];
  /** The ranks that are dead now. Those that left or have not joined yet are in neither list. */
  readonly failed: readonly number[];
  readonly changes: {
    readonly joined: readonly number[];
    readonly left: readonly number[];
    readonly died: readonly number[];
  };
  /** More about each rank in `changes.died`. */
  readonly deaths: readonly Death[];
}

export interface MessageInfo {
  readonly from: number;
  readonly incarnation: number;
  /** The epoch of the receiver's view when the message arrived. */
  readonly epoch: number;
  readonly kind: 'send' | 'xcast';
}

/** A handler that returns a promise holds its topic's next message back until the promise settles. */
export type Handler<T = unknown> = (payload: T, info: MessageInfo) => unknown;

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
}

export type FailurePolicy = 'error' | 'continue';

export interface GroupOptions extends CallOptions {
  /** By default, the members of the oldest view in which any of them entered. */
  readonly members?: readonly number[] | undefined;
  /** What a member's death before it enters means: `FENCE_FAILED` (the default), or a place in `failed`. */
  readonly onFailure?: FailurePolicy | undefined;
}

export interface FenceOptions<T = unknown> extends GroupOptions {
  readonly data?: T;
}

export interface FenceResult<T = unknown> {
  /** The data of each member that gave some, in rank order. */
  readonly data: Map<number, T>;
  readonly failed: readonly number[];
  readonly epoch: number;
}

/** An agreed list of members, with fences and topics of its own. */
export interface Group {
  readonly name: string;
  /** The same at every member, and never used again in this overlay. */
  readonly id: number;
  readonly members: readonly number[];
  /** Those who were asked for but died first, under `onFailure: 'continue'`. */
  readonly failed: readonly number[];
  fence<T = unknown>(name: string, options?: Omit<FenceOptions<T>, 'members'>): Promise<FenceResult<T>>;
  /** Reaches the handlers that the group's members gave to their daemon's `subscribe`, and nobody else. */
  xcast(topic: string, payload: unknown, options?: CallOptions): Promise<void>;
  /** Ends this member's use of the group. */
  close(): Promise<void>;
}

/** Messages `first` to `first + count - 1` that `from` sent to `to` on `topic`, counted from 0, are lost. */
export interface Loss {
  readonly from: number;
  readonly to: number;
  readonly topic: string;
  readonly first: number;
  readonly count: number;
}

export interface Warning {
  readonly code:
    | 'HANDLER_FAILED'
    | 'NO_SUBSCRIBER'
    | 'LOOP_PAUSED'
    | 'BAD_PAYLOAD'
    | 'UNKNOWN_OPTION'
    | 'UNDELIVERED';
  readonly message: string;
  readonly topic?: string;
  readonly cause?: unknown;
}

export interface MemberEvents {
  view: [view: View];
  loss: [loss: Loss];
  warning: [warning: Warning];
  /** The daemon has lost its majority or its root, and waits for the network. */
  isolated: [];
  /** It is back in touch, and still a member. */
  resumed: [];
}

export type CloseReason = 'closed' | 'evicted' | 'root-lost' | 'outnumbered' | 'error';

export interface CloseOptions {
  /** The longest that draining and leaving may take: 10 s. A daemon that runs out of it is seen to die. */
  readonly timeoutMs?: number | undefined;
  /** Cuts the wait short, as the timeout does. */
  readonly signal?: AbortSignal | undefined;
}

export interface Closure {
  readonly reason: CloseReason;
  readonly error?: OverlayError;
  /** Present if `close` ran out of time, or was cut short, before all messages had drained. */
  readonly undelivered?: Undelivered;
}

/** Counts of messages. A send or an xcast among them may have arrived all the same. */
export interface Undelivered {
  /** By destination, the sends that are not known to have arrived. */
  readonly sends: readonly { readonly to: number; readonly count: number }[];
  /** The xcasts that are not known to have reached every member. */
  readonly xcasts: number;
  /** The messages that had come to this daemon, and that its handlers never got. */
  readonly unhandled: number;
}

export interface Stats {
  /** Sends, xcasts and log entries kept for a replay. Under `ack`, 0 soon after traffic stops. */
  readonly retainedMessages: number;
  readonly retainedBytes: number;
  /** Sends and xcasts that wait for credit. */
  readonly queuedMessages: number;
  readonly queuedBytes: number;
  /** Messages that wait for a handler. */
  readonly inboxMessages: number;
  readonly inboxBytes: number;
  readonly openFences: number;
  readonly links: number;
  readonly messagesSent: number;
  readonly messagesDelivered: number;
  readonly messagesReplayed: number;
  readonly messagesLost: number;
  readonly framesSent: number;
  readonly framesReceived: number;
  readonly bytesSent: number;
  readonly bytesReceived: number;
}
