import type { Timer } from '../../runtime.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import { LIMITS } from '../limits.ts';
import { Channel, type ChannelHandler } from '../link/channel.ts';
import { Hop } from '../link/hop.ts';
import type { PartLoop } from '../link/loop.ts';
import type { Peer } from '../types.ts';
import { WireError } from '../wire/codec.ts';
import { bodyOf, FrameType, frameOf, typeOf } from '../wire/frame.ts';
import type { Hello } from '../wire/messages.ts';
import { decodePayload, encodePayload } from '../wire/payload.ts';

export interface LineListener {
  received(payload: unknown, from: Pick<Peer, 'rank' | 'incarnation'>): void;
  /** The line to this rank has ended, and some of what was sent on it may not have arrived. */
  ended(rank: number): void;
}

export interface DirectLinesDeps {
  readonly loop: PartLoop;
  readonly applied: Pick<AppliedView, 'roster'>;
  addressOf(member: MemberRecord): string;
  helloTo(member: MemberRecord): Hello;
}

/**
 * Carries payloads straight to one member, for when a relay in the tree is silent. A line goes one way, is dialled
 * by its first payload, and closes when idle. It keeps its order, but repeats nothing and has no flow control, so
 * its user must bound what is in flight. Its end is no evidence about the other daemon.
 */
export class DirectLines {
  readonly #deps: DirectLinesDeps;
  /** By the callee's nonce. */
  readonly #lines = new Map<string, (frame: Buffer) => void>();
  #listener: LineListener | undefined;

  constructor(deps: DirectLinesDeps) {
    this.#deps = deps;
  }

  listen(listener: LineListener): void {
    this.#listener = listener;
  }

  send(rank: number, payload: unknown): void {
    const callee = this.#deps.applied.roster.member(rank);
    if (!callee) return;
    const send = this.#lines.get(callee.nonce) ?? this.#dial(callee);
    send(frameOf(FrameType.DIRECT, encodePayload(payload)));
  }

  accept(channel: Channel, { from }: Hello): void {
    const { loop, applied } = this.#deps;
    const idleness = new Idleness(loop, 2 * LIMITS.lineIdleMs, () => channel.abort());
    channel.handOver({
      message: refuseMessage,
      frame: (frame) => {
        if (typeOf(frame) !== FrameType.DIRECT) throw new WireError('a frame is of an unexpected type');
        // Only the end of its line tells the caller of a loss, so no frame may be dropped from one that goes on.
        if (!this.#listener || !applied.roster.has(from)) {
          idleness.cancel();
          return channel.abort();
        }
        idleness.interrupt();
        this.#listener.received(decodePayload(bodyOf(frame)), from);
      },
      ended: () => idleness.cancel(),
    });
  }

  #dial(callee: MemberRecord): (frame: Buffer) => void {
    const { loop } = this.#deps;
    const hop = new Hop();
    const end = (): void => {
      channel.abort();
      deadline.cancel();
      idleness.cancel();
      this.#lines.delete(callee.nonce);
      this.#listener?.ended(callee.rank);
    };
    const deadline = loop.after(LIMITS.helloTimeoutMs, end);
    const idleness = new Idleness(loop, LIMITS.lineIdleMs, end);
    const handler: ChannelHandler = {
      opened: () => {
        deadline.cancel();
        channel.tell(this.#deps.helloTo(callee));
        hop.attach(channel);
      },
      // A callee speaks only to turn the caller away.
      message: end,
      ended: end,
    };
    const channel = new Channel(loop, this.#deps.addressOf(callee), handler, { cheaply: true });
    const send = (frame: Buffer): void => {
      idleness.interrupt();
      hop.send(frame, 'data');
    };
    this.#lines.set(callee.nonce, send);
    return send;
  }
}

function refuseMessage(): never {
  throw new WireError('a control message came on a direct line');
}

/** Calls `expire` after a whole period without an interruption, and two at most. */
class Idleness {
  #timer: Timer;
  #wasInterrupted = false;

  constructor(loop: Pick<PartLoop, 'after'>, periodMs: number, expire: () => void) {
    const review = (): void => {
      if (!this.#wasInterrupted) return expire();
      this.#wasInterrupted = false;
      this.#timer = loop.after(periodMs, review);
    };
    this.#timer = loop.after(periodMs, review);
  }

  interrupt(): void {
    this.#wasInterrupted = true;
  }

  cancel(): void {
    this.#timer.cancel();
  }
}
