import { OverlayError } from '../../../errors.ts';
import type { Timer } from '../../../runtime.ts';
import { Channel, type ChannelEnd, type ChannelHandler } from '../../link/channel.ts';
import type { PartLoop } from '../../link/loop.ts';
import { WireError } from '../../wire/codec.ts';
import { readEntry } from '../../wire/entries.ts';
import { FrameType, typeOf } from '../../wire/frame.ts';
import { bye, type Message, type MessageOf } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import { restoreLog } from '../log/snapshot.ts';

/** A contact that hangs delays the next one by this much. */
const STAGGER_MS = 200;
/** Until a parent calls, the request is repeated: the root that took it may have died. */
const ASK_AGAIN_MS = 1000;
/** A contact that has hung for this many rounds is dialled afresh. */
const HUNG_ROUNDS = 8;

/** The overlay's state, as a member has sent it. */
export interface JoinedState {
  readonly snapshot: MessageOf<'snapshot'>;
  readonly log: Log;
  /** The connection that brought the state, and the hello on it, which is still to be answered. */
  readonly channel: Channel;
  readonly hello: MessageOf<'hello'>;
}

export interface JoinRequest {
  readonly nonce: string;
  readonly rank: number | null;
  readonly reuseRank: boolean;
  readonly strategy: string | null;
  address(localHost: string | undefined): string;
  /** Whom to ask. */
  readonly contacts: ReadonlySet<string>;
  /** A member has named another, which is to be added to `contacts`. */
  toldOf(address: string): void;
  /** The member with this nonce has answered at this address. */
  reached(nonce: string, address: string): void;
  received(state: JoinedState): void;
  failed(error: OverlayError): void;
}

interface Outcome {
  readonly cause: ChannelEnd | 'answered';
  readonly detail: string;
}

/**
 * A daemon that has no state yet. It asks its way to the root, which puts it in a view. Then its parent
 * calls, and gives it the overlay's state.
 */
export class Joiner {
  readonly #loop: PartLoop;
  readonly #request: JoinRequest;
  readonly #asking = new Map<string, { readonly channel: Channel; rounds: number }>();
  readonly #outcomes = new Map<string, Outcome>();
  /** Connections from members that are in the middle of sending their state. */
  readonly #callers = new Set<Channel>();
  #untried: string[] = [];
  #address: string | undefined;
  #timer: Timer | undefined;
  /** The root has taken the request in this round, so no other contact need be asked. */
  #rootAnswered = false;

  constructor(loop: PartLoop, request: JoinRequest) {
    this.#loop = loop;
    this.#request = request;
    this.#startRound();
  }

  /** What became of each contact, in words for an error. */
  get summary(): string {
    const lines = [...this.#request.contacts].map(
      (address) => `${address}: ${this.#outcomes.get(address)?.detail ?? 'no answer'}`,
    );
    return lines.slice(0, 10).join('; ');
  }

  hello(channel: Channel, hello: MessageOf<'hello'>): void {
    if (hello.to.nonce !== this.#request.nonce) return channel.close(bye('stranger'));
    this.#callers.add(channel);
    const ended = (): void => void this.#callers.delete(channel);
    channel.handOver(this.#receiveState(channel, () => {}, ended));
    channel.tell({ type: 'blank' });
  }

  #startRound(): void {
    for (const [address, attempt] of this.#asking) {
      if (++attempt.rounds < HUNG_ROUNDS || this.#outcomes.get(address)?.cause === 'answered') continue;
      attempt.channel.abort();
      this.#asking.delete(address);
    }
    this.#rootAnswered = false;
    this.#untried = [...this.#request.contacts];
    this.#tryNext();
  }

  #tryNext(): void {
    this.#untried = this.#untried.filter((address) => !this.#asking.has(address));
    const address = this.#rootAnswered ? undefined : this.#untried.shift();
    if (address !== undefined) this.#ask(address);
    this.#timer?.cancel();
    this.#timer =
      address === undefined
        ? this.#loop.after(ASK_AGAIN_MS, () => this.#startRound())
        : this.#loop.after(STAGGER_MS, () => this.#tryNext());
  }

  #ask(address: string): void {
    const { nonce, rank, reuseRank, strategy } = this.#request;
    const channel: Channel = new Channel(this.#loop, address, {
      opened: () => {
        this.#address ??= this.#request.address(channel.localHost);
        channel.handOver(this.#receiveState(channel, (message) => this.#hear(address, message), ended));
        channel.tell({ type: 'join', nonce, address: this.#address, rank, reuseRank, strategy });
      },
      message: () => {},
      ended: (cause, detail) => ended(cause, detail),
    });
    const ended = (cause: ChannelEnd, detail: string): void => {
      this.#asking.delete(address);
      if (this.#outcomes.get(address)?.cause === 'answered') return;
      this.#outcomes.set(address, { cause, detail });
      if (!this.#giveUp() && this.#untried.length > 0) this.#tryNext();
    };
    this.#outcomes.delete(address);
    this.#asking.set(address, { channel, rounds: 0 });
  }

  #hear(address: string, message: Message): void {
    if (message.type === 'denied') {
      return this.#request.failed(
        new OverlayError('JOIN_FAILED', `the overlay at ${address} refused: ${message.reason}`),
      );
    }
    if (message.type !== 'directions') throw new WireError(`a ${message.type} came in answer to a join`);
    const { nonce, root, others } = message;
    const detail = root === null ? 'took the request, but no parent called' : `named ${root} as the root`;
    this.#outcomes.set(address, { cause: 'answered', detail });
    this.#rootAnswered = root === null;
    this.#request.reached(nonce, address);
    for (const other of root === null ? others : [root, ...others]) this.#request.toldOf(other);
    if (root === null || this.#asking.has(root)) return;
    this.#untried = this.#untried.filter((each) => each !== root);
    this.#ask(root);
  }

  /** Fails the join, and returns true, once every contact has shown that it is no member. */
  #giveUp(): boolean {
    const causes = [...this.#request.contacts].map((address) => this.#outcomes.get(address)?.cause);
    if (
      !causes.every(
        (cause) => cause === 'refused' || cause === 'vacant' || cause === 'denied' || cause === 'version',
      )
    )
      return false;
    const code = causes.includes('denied')
      ? 'AUTH_FAILED'
      : causes.includes('version')
        ? 'VERSION_MISMATCH'
        : 'JOIN_FAILED';
    this.#request.failed(new OverlayError(code, `could not join through any contact (${this.summary})`));
    return true;
  }

  /** Collects a snapshot, its roster and the entries, up to the hello that follows them. */
  #receiveState(
    channel: Channel,
    other: (message: Message) => void,
    ended: ChannelHandler['ended'],
  ): ChannelHandler {
    let snapshot: MessageOf<'snapshot'> | undefined;
    let log: Log | undefined;
    return {
      message: (message) => {
        if (message.type === 'snapshot') snapshot = message;
        else if (message.type === 'bye') return;
        else if (message.type !== 'hello') other(message);
        else if (snapshot && log?.tip.has(message.to))
          this.#finish({ snapshot, log, channel, hello: message });
        else throw new WireError('a joiner was called without its state');
      },
      frame: (frame) => {
        if (snapshot && typeOf(frame) === FrameType.ROSTER) log = restoreLog(this.#loop, snapshot, frame);
        else if (log && typeOf(frame) === FrameType.ENTRY) log.add(readEntry(frame));
        else throw new WireError('a frame came before the snapshot');
      },
      ended,
    };
  }

  #finish(state: JoinedState): void {
    this.#timer?.cancel();
    const channels = [...this.#callers, ...Array.from(this.#asking.values(), ({ channel }) => channel)];
    for (const channel of channels) if (channel !== state.channel) channel.abort();
    state.log.stabilize(state.snapshot.stable);
    this.#request.received(state);
  }
}
