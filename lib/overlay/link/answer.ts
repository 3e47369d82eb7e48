import type { Core } from '../core.ts';
import type { Bye, Identity, Message, MessageOf } from '../wire/messages.ts';
import { WireError } from '../wire/codec.ts';
import type { Channel } from './channel.ts';

export interface AnswerOwner {
  message?(message: Message): void;
  frame?(frame: Buffer): void;
  pinged?(ping: MessageOf<'ping'>): void;
  /** However it ended. `lastWord` is the caller's, if it had one. */
  ended(lastWord: Bye | undefined): void;
}

/** The callee's end of a link, for the life of one connection. */
export class Answer {
  readonly caller: Identity;
  readonly channel: Channel;
  readonly #core: Core;
  readonly #owner: AnswerOwner;
  #heardAtMs: number;

  constructor(core: Core, channel: Channel, hello: MessageOf<'hello'>, owner: AnswerOwner) {
    this.#core = core;
    this.caller = hello.from;
    this.channel = channel;
    this.#owner = owner;
    this.#heardAtMs = core.clock.now();
    channel.handler = {
      message: (message) => this.#receive(message),
      frame: (frame) => {
        this.#heardAtMs = core.clock.now();
        if (!owner.frame) throw new WireError('a frame came on a link that carries none');
        owner.frame(frame);
      },
      ended: () => this.#end(undefined),
    };
    core.answers.add(this);
    channel.tell({ type: 'accept', position: core.log.position, clockMs: core.loop.runtime.now() });
  }

  get quietMs(): number {
    return this.#core.clock.now() - this.#heardAtMs;
  }

  get responsive(): boolean {
    return this.quietMs < this.#core.timing.suspectMs;
  }

  close(lastWord?: Bye): void {
    this.channel.close(lastWord);
    this.#end(undefined);
  }

  #receive(message: Message): void {
    const { clock, loop } = this.#core;
    this.#heardAtMs = clock.now();
    if (message.type === 'ping') {
      this.channel.tell({ type: 'pong', pingSentAtMs: message.sentAtMs, clockMs: loop.runtime.now() });
      this.#owner.pinged?.(message);
      loop.wake();
    } else if (message.type === 'bye') {
      this.#core.ending.hearBye(message);
      this.channel.close();
      this.#end(message);
    } else this.#owner.message?.(message);
  }

  #end(lastWord: Bye | undefined): void {
    if (!this.#core.answers.delete(this)) return;
    this.#owner.ended(lastWord);
    this.#core.loop.wake();
  }
}
