import type { Core } from '../../core.ts';
import { Call } from '../../link/call.ts';
import type { Slot } from '../membership/roster.ts';
import { encodeMessage, type Request, type Standing } from '../../wire/messages.ts';

/** Those who fell silent with the root, or to it, have been silent for as long. They still get half a timeout. */
function presumedSilenceMs({ voter, lease, timing, log }: Core): number {
  const { nonce } = log.tip.root;
  if (voter.conceded === nonce) return timing.timeoutMs / 2;
  return voter.rootOut === nonce ? 0 : Math.min(lease.rootQuietMs, timing.timeoutMs / 2);
}

/** A call to another member in search of a root, with the latest that each end has said. */
export class Contact {
  readonly call: Call;
  readonly #core: Core;
  #standing: Standing | undefined;
  #leaving = false;
  #request: Buffer | undefined;
  #fetching = false;

  constructor(core: Core, peer: Slot) {
    this.#core = core;
    this.call = new Call(
      core,
      peer,
      'seek',
      {
        connected: (channel) => {
          if (this.#request) channel.send(this.#request, 'control');
        },
        disconnected: () => {
          this.#standing = undefined;
          this.#fetching = false;
        },
        message: (message) => {
          if (message.type === 'standing') this.#hear(message.standing);
        },
        frame: (frame) => core.receiveEntry(frame),
      },
      { quietSinceMs: core.clock.now() - presumedSilenceMs(core) },
    );
  }

  /** Undefined unless it is answering. */
  get standing(): Standing | undefined {
    return this.call.responsive ? this.#standing : undefined;
  }

  /** Why it will never vote again, if so. */
  get departure(): 'gone' | 'left' | undefined {
    if (this.#leaving) return 'left';
    return this.call.gone ? 'gone' : undefined;
  }

  /** `frame` is from `requestFrame`. It is sent unless it has been, and again after each reconnection. */
  ask(frame: Buffer): void {
    if (this.#request?.equals(frame)) return;
    this.#request = frame;
    this.call.channel?.send(frame, 'control');
  }

  fetch(): void {
    if (!this.#fetching) this.call.channel?.tell({ type: 'fetch', position: this.#core.log.position });
    this.#fetching = true;
  }

  #hear(standing: Standing): void {
    const { lease, voter, loop } = this.#core;
    if (standing.role === 'leaving' && !this.#leaving && lease.valid) voter.excused.add(this.call.peer.nonce);
    this.#leaving = standing.role === 'leaving';
    this.#standing = standing;
    this.#fetching = false;
    loop.wake();
  }
}

function requestFrame(request: Request): Buffer {
  return encodeMessage({ type: 'request', request });
}

/** The calls of one search. Each step names those that it wants, and the rest are hung up. */
export class Contacts {
  readonly #core: Core;
  readonly #all = new Map<string, Contact>();
  #wanted = new Set<Contact>();

  constructor(core: Core) {
    this.#core = core;
  }

  want(peer: Slot): Contact {
    const contact = this.#all.get(peer.nonce) ?? new Contact(this.#core, peer);
    this.#all.set(peer.nonce, contact);
    this.#wanted.add(contact);
    if (contact.call.gone?.excused) this.#core.voter.excused.add(peer.nonce);
    return contact;
  }

  /** Ends a step, and makes its request of all who were wanted in it. */
  settle(request: Request | undefined): void {
    const frame = request && requestFrame(request);
    for (const [nonce, contact] of this.#all) {
      if (frame && this.#wanted.has(contact)) contact.ask(frame);
      else {
        contact.call.close();
        this.#all.delete(nonce);
      }
    }
    this.#wanted = new Set();
  }

  /** Gives the calls away. */
  release(): Call[] {
    const calls = Array.from(this.#all.values(), ({ call }) => call);
    this.#all.clear();
    return calls;
  }
}
