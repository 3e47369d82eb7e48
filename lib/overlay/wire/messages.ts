// What the two ends of a link say to each other. The end that dialled is the caller.
import { bodyOf, FrameType, frameOf } from './frame.ts';
import * as v from 'valibot';
import { type Infer, oneOf, tagged } from '../../validation.ts';
import { pack, unpack } from './codec.ts';
import { flag, real, text, whole } from './fields.ts';

/** The nonce tells a process from any other that had its address or its rank. */
const identity = v.object({ rank: whole, incarnation: whole, nonce: text });

/** How much of the log a daemon holds, and how much of that it can no longer take back. */
const position = v.object({ term: whole, index: whole, applied: whole });

/** For each topic that a handler is holding back, the oldest xcast not yet handled. */
const held = v.array(v.tuple([text, whole]));

/** A link from a parent to `child` that does not work. `heard` is whether it ever did. */
const brokenEdge = v.object({ child: whole, quietMs: real, heard: flag });

const settings = v.object({
  radix: whole,
  strategy: v.object({ name: text, parameters: v.optional(v.unknown()) }),
  survivors: oneOf('majority', 'root'),
  keepalive: v.object({ timeMs: real, intervalMs: real, probes: whole }),
  limits: v.object({
    windowMessages: whole,
    windowBytes: whole,
    chunkBytes: whole,
    maxQueuedMessages: whole,
    maxQueuedBytes: whole,
  }),
  countersStartAt: whole,
});

const standing = v.object({
  /** One that is `joining` or `leaving` cannot become the root. */
  role: oneOf('root', 'member', 'joining', 'leaving'),
  promised: whole,
  /** Whether it `backs` the caller as the next root, and if so whether its latest promise was to the caller. */
  ballot: oneOf('none', 'backs', 'promised'),
  /** Its log, told only to a candidate. */
  log: v.nullable(v.object({ term: whole, index: whole, stable: whole })),
});

const request = tagged({
  /** The caller has lost the root, and wants the callee to look into it. */
  urge: { promised: whole },
  leave: {},
  /** The caller stands for root. */
  canvass: {
    promised: whole,
    /** Its newest view's term and epoch, and its place in that view's succession. */
    priority: v.tuple([whole, whole, whole]),
    /** The nonce of a root that it knows to be gone or leaving. */
    rootOut: v.nullable(text),
    /** Daemons that do not count in a majority. */
    excused: v.array(text),
    /** The term that it asks a promise for, once it has enough backers. */
    claim: v.nullable(whole),
  },
});

const message = tagged({
  /** Opens a link between members: a parent `adopt`s, the root `check`s, and any daemon `seek`s a root. */
  hello: {
    purpose: oneOf('adopt', 'check', 'seek'),
    from: identity,
    to: identity,
    /** Of the caller's newest view. */
    term: whole,
    epoch: whole,
    /** Rises with each hello of one caller, so that a late one cannot replace a newer link. */
    serial: whole,
  },
  accept: { position, clockMs: real },
  /** A joiner's answer to a hello: send a snapshot, its roster and the log, and then say hello again. */
  blank: {},
  snapshot: {
    overlay: text,
    settings,
    term: whole,
    index: whole,
    epoch: whole,
    requests: v.array(v.tuple([whole, whole])),
    stable: whole,
  },
  /**
   * The last word on a link.
   * - `stranger`: the daemon that was called is no longer at this address.
   * - `removed`: the other end is no longer a member.
   * - `superseded`: the callee has a newer parent, or has promised a newer term.
   * - `released`: the caller has no more use for the link.
   * - `root-lost`: the root `leader` has ended, and under `survivors: 'root'` all must.
   * - `root-closed`: the same, but it was told to close.
   * - `outnumbered`: the root or candidate `leader` gives up. A candidate's backers give up with it.
   * - `root-silent`: the sender has given up on the root `leader`, which others may still hear.
   * - `dissolved`: every member is leaving.
   */
  bye: {
    reason: oneOf(
      'stranger',
      'removed',
      'superseded',
      'released',
      'root-lost',
      'root-closed',
      'root-silent',
      'outnumbered',
      'dissolved',
    ),
    leader: v.nullable(text),
  },

  ping: {
    sentAtMs: real,
    /** The root's latest heartbeat: its term, and the time on the root's clock. */
    pulse: v.nullable(v.tuple([whole, real])),
    /** On the callee's clock: see lease.ts. */
    vouchedAtMs: v.nullable(real),
  },
  pong: { pingSentAtMs: real, clockMs: real },

  /** From child to parent, for the child's whole subtree in the given view. */
  status: {
    term: whole,
    epoch: whole,
    index: v.nullable(whole),
    held,
    pulse: v.nullable(real),
    edges: v.array(brokenEdge),
  },
  /** From parent to child: every member holds the log up to `stable`. */
  commit: { stable: whole, held },

  request: { request },
  standing: { standing },
  /** Asks for the entries that follow a position. */
  fetch: { position },

  join: { nonce: text, address: text, rank: v.nullable(whole), strategy: v.nullable(text) },
  /** `root` is null if the sender is the root itself. `others` are further members to ask. */
  directions: { nonce: text, root: v.nullable(text), others: v.array(text) },
  denied: { reason: text },
});

export type Message = Infer<typeof message>;
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>;
export type Identity = Infer<typeof identity>;
export type Position = Infer<typeof position>;
export type Standing = Infer<typeof standing>;
export type Request = Infer<typeof request>;
export type Canvass = Extract<Request, { type: 'canvass' }>;
export type Held = Infer<typeof held>;
export type Purpose = MessageOf<'hello'>['purpose'];
export type Bye = MessageOf<'bye'>;

export function bye(reason: Bye['reason'], leader: string | null = null): Bye {
  return { type: 'bye', reason, leader };
}

export function encodeMessage(value: Message): Buffer {
  return frameOf(FrameType.CONTROL, pack(value));
}

export function decodeMessage(frame: Buffer): Message {
  return unpack(bodyOf(frame), message, 'a control message');
}
