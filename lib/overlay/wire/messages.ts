// The control messages: what the two ends of one link say to each other. The end that dialled is the caller, and
// the other is the callee. The words in quotes and the names of the fields are part of the protocol.
import * as v from '../../valibot.ts';
import { type Infer, oneOf, tagged } from '../../validation.ts';
import { pack, unpack } from './codec.ts';
import { flag, real, text, whole } from './fields.ts';
import { bodyOf, FrameType, frameOf } from './frame.ts';

/** The nonce is random. It tells a process from any other that had its address or its rank. */
const identity = v.object({ rank: whole, incarnation: whole, nonce: text });

/** The term and index of a daemon's last entry, and the index up to which it has applied its log. */
const position = v.object({ term: whole, index: whole, applied: whole });

/** For each topic that a slow handler is holding back, the index of the oldest xcast that is not handled yet. */
const heldTopics = v.array(v.tuple([text, whole]));

/** The root's heartbeat. */
const pulse = v.object({
  /** The root's newest view. */
  term: whole,
  epoch: whole,
  /** When it was sent, on the root's own clock. */
  atMs: real,
  /** The ranks that the root may be about to evict. This pulse renews no lease of theirs. */
  suspects: v.array(whole),
  /** The root has lost its majority, so the members are free to vote for another. */
  isolated: flag,
});

/** A link from a parent to `child` that does not work. `heard` is whether it ever did. */
const brokenEdge = v.object({ child: whole, quietMs: real, heard: flag });

/** What the founder chose, as joiners learn it. */
const sharedSettings = v.object({
  radix: whole,
  strategy: v.object({ name: text, parameters: v.optional(v.unknown()) }),
  survivors: oneOf('majority', 'quorum', 'root'),
  outageMs: real,
  companion: v.nullable(whole),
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

/** What a daemon says of itself to a caller from outside the tree. */
const peerStatus = v.object({
  /** A daemon that is `joining` or `leaving` cannot become the root. A candidate is a `member`. */
  role: oneOf('root', 'member', 'joining', 'leaving'),
  /** The highest term that it has promised to follow. */
  promised: whole,
  /** `backs`: it would have the caller as the next root. `promised`: it has also promised the caller that term. */
  ballot: oneOf('none', 'backs', 'promised'),
  /** How far its log goes. Only a candidate is told. */
  log: v.nullable(v.object({ term: whole, index: whole, stable: whole })),
  /** The term of its newest view. */
  viewTerm: whole,
  /** Whether it is waiting out an outage. */
  isolated: flag,
  /**
   * It is isolated, and either reaches no majority or has given way to another candidate. So those after it in the
   * succession should not wait for it.
   */
  outnumbered: flag,
  /** A root's latest pulse. */
  pulse: v.nullable(pulse),
});

/** A request stands until the caller sends another, or the link ends. */
const request = tagged({
  /** The caller is looking for the root, and asks the callee to check that there is one. */
  urge: { promised: whole },
  /** The caller asks for a view without it. */
  leave: {},
  /** A vote request: the caller is a candidate. */
  canvass: {
    promised: whole,
    /** Whether it is outnumbered, the term and epoch of its newest view, and its place in that view's succession. */
    priority: v.tuple([flag, whole, whole, whole]),
    /** The nonce of a root that the candidate knows to be gone or leaving. */
    rootOut: v.nullable(text),
    /** The nonces of daemons that count for no side: see consensus/membership/quorum.ts. */
    excused: v.array(text),
    /** The term that it asks the callee to promise. Null until it has enough backers. */
    claim: v.nullable(whole),
    /** The candidate is waiting out an outage. */
    isolated: flag,
  },
});

const message = tagged({
  /**
   * Opens a link. A parent `adopt`s a child, and holds a `lifeline` to it. The root `check`s a suspect, `feed`s the log
   * to a member that the tree does not reach, and `probe`s a joiner's address. Anyone `seek`s a root, and
   * opens a `direct` line to a member.
   */
  hello: {
    purpose: oneOf('adopt', 'lifeline', 'check', 'feed', 'probe', 'seek', 'direct'),
    /** The overlay's id. */
    overlay: text,
    from: identity,
    to: identity,
    /** The term and epoch of the caller's newest view. */
    term: whole,
    epoch: whole,
    /** Rises with each hello of one caller, so that a late hello cannot replace a newer link. */
    serial: whole,
  },
  /** A member's answer to a hello. */
  accept: { position, clockMs: real },
  /** The parent has read a lifeline's accept. Had it died with that unread, the lifeline would have been reset. */
  held: {},
  /** A joiner's answer to a hello. The caller is to send a snapshot, its roster and its log, and then a new hello. */
  blank: {},
  snapshot: {
    overlay: text,
    settings: sharedSettings,
    term: whole,
    index: whole,
    epoch: whole,
    /** By rank, the serial of its last proposal. */
    requests: v.array(v.tuple([whole, whole])),
    stable: whole,
  },
  /**
   * The last message on a link, which says why it ends. `leader` is a nonce.
   * - `stranger`: the daemon that was called is no longer at this address.
   * - `removed`: the receiver is no longer a member.
   * - `behind`: the callee lacks stable entries that the caller no longer has. A joiner starts over.
   * - `superseded`: the callee has a newer parent, or has promised a newer term.
   * - `released`: the caller has no more use for the link.
   * - `root-lost`: the root `leader` has ended, and under `survivors: 'root'` all must.
   * - `root-closed`: the same, but the root was told to close.
   * - `outnumbered`: the root or candidate `leader` has no majority, and closes. A candidate's backers close too.
   * - `root-silent`: the sender has given up on the root `leader`, which others may still hear.
   * - `dissolved`: every member is leaving.
   */
  bye: {
    reason: oneOf(
      'stranger',
      'removed',
      'behind',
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
    pulse: v.nullable(pulse),
    /** The time on the callee's clock from which its lease runs: see consensus/membership/lease.ts. */
    vouchedAtMs: v.nullable(real),
  },
  pong: { pingSentAtMs: real, clockMs: real },

  /** From child to parent, for the child's whole subtree in the given view: see consensus/log/status.ts. */
  status: {
    term: whole,
    epoch: whole,
    index: whole,
    held: heldTopics,
    unreported: v.array(whole),
    pulse: v.nullable(real),
    edges: v.array(brokenEdge),
  },
  /**
   * From the root, down the tree: every member holds the log up to `stable`, and it may be applied up to `confirmed`.
   * `serial` counts the commits of one term.
   */
  commit: { term: whole, serial: whole, stable: whole, confirmed: whole, held: heldTopics },
  /** The sender has proof that these daemons are dead: see link/deaths.ts. */
  dead: { daemons: v.array(identity) },

  request: { request },
  /** From a callee outside the tree, whenever its status changes. */
  standing: { standing: peerStatus },
  /** From a candidate: asks for the entries that follow a position. */
  fetch: { position },

  /** Without a `rank`, the joiner gets a new one, or with `reuseRank` that of a daemon which has ended. */
  join: { nonce: text, address: text, rank: v.nullable(whole), reuseRank: flag, strategy: v.nullable(text) },
  /** The answer to a join. `root` is null if the sender is the root itself. `others` are further members to ask. */
  directions: { nonce: text, root: v.nullable(text), others: v.array(text) },
  denied: { reason: text },
});

export type Message = Infer<typeof message>;
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>;
export type Identity = Infer<typeof identity>;
export type Position = Infer<typeof position>;
export type Pulse = Infer<typeof pulse>;
export type SharedSettings = Infer<typeof sharedSettings>;
export type Survivors = SharedSettings['survivors'];
export type Commit = MessageOf<'commit'>;
export type PeerStatus = Infer<typeof peerStatus>;
export type PeerRole = PeerStatus['role'];
export type Request = Infer<typeof request>;
export type VoteRequest = Extract<Request, { type: 'canvass' }>;
export type HeldTopics = Infer<typeof heldTopics>;
export type Hello = MessageOf<'hello'>;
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
