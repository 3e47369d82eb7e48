import { WireError } from '../wire/codec.ts';
import type { Bye, Hello, Identity, Message, MessageOf } from '../wire/messages.ts';
import type { Channel } from './channel.ts';
import type { Deaths } from './deaths.ts';
import type { Timekeeping } from './timekeeping.ts';

/** The part that has accepted the link. */
export interface InboundLinkOwner {
  message?(message: Message): void;
  frame?(frame: Buffer): void;
  pinged?(ping: MessageOf<'ping'>): void;
  /** Called once, whichever end closed the link. `lastWord` is the caller's bye, if it sent one. */
  ended(lastWord: Bye | undefined): void;
}

export interface InboundLinkDeps extends Timekeeping {
  readonly deaths: Pick<Deaths, 'witness'>;
  heardBye(bye: Bye): void;
  closed(link: InboundLink): void;
}

/** The callee's end of a link. It answers pings, and lasts for one connection: only the caller redials. */
export class InboundLink {
  readonly hello: Hello;
  readonly channel: Channel;
  readonly #deps: InboundLinkDeps;
  readonly #owner: InboundLinkOwner;
  #heardAtMs: number;
  #ended = false;

  constructor(deps: InboundLinkDeps, channel: Channel, hello: Hello, owner: InboundLinkOwner) {
    this.#deps = deps;
    this.hello = hello;
    this.channel = channel;
    this.#owner = owner;
    this.#heardAtMs = deps.clock.now();
    channel.handOver({
      message: (message) => this.#receive(message),
      frame: (frame) => {
        this.#heardAtMs = deps.clock.now();
        if (!owner.frame) throw new WireError('a frame came on a link that carries none');
        owner.frame(frame);
      },
      ended: () => this.#end(undefined),
    });
  }

  get caller(): Identity {
    return this.hello.from;
  }

  get quietMs(): number {
    return this.#deps.clock.now() - this.#heardAtMs;
  }

  get responsive(): boolean {
    return this.quietMs < this.#deps.timing.suspectMs;
  }

  close(lastWord?: Bye): void {
    this.channel.close(lastWord);
    this.#end(undefined);
  }

  #receive(message: Message): void {
    const { clock, loop } = this.#deps;
    this.#heardAtMs = clock.now();
    if (message.type === 'ping') {
      this.channel.tell({ type: 'pong', pingSentAtMs: message.sentAtMs, clockMs: loop.runtime.now() });
      this.#owner.pinged?.(message);
      loop.wake();
    } else if (message.type === 'bye') {
      this.#deps.heardBye(message);
      this.channel.close();
      this.#end(message);
    } else if (message.type === 'dead')
      for (const daemon of message.daemons) this.#deps.deaths.witness(daemon);
    else this.#owner.message?.(message);
  }

  #end(lastWord: Bye | undefined): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#deps.closed(this);
    this.#owner.ended(lastWord);
    this.#deps.loop.wake();
  }
}
