import type { Core } from '../core.ts';
import { messageOf } from '../../errors.ts';
import { isThenable } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { Handler, MessageInfo } from '../types.ts';
import { decodePayload } from '../wire/payload.ts';
import { LENGTH_BYTES, type Piece } from '../wire/piece.ts';

export interface Arrival {
  /** Null marks the end of all from a sender that is no longer a member. */
  piece: Piece | null;
  readonly info: MessageInfo;
  /** Gives the sender its credit back. */
  handled: (() => void) | undefined;
}

export function sizeOf({ piece }: Arrival): { messages: number; bytes: number } {
  return piece === null || piece.shape === 'lost'
    ? { messages: 0, bytes: 0 }
    : { messages: piece.messages, bytes: piece.data.length };
}

/** Hands one topic's messages to its handlers, one at a time. */
export class Topic {
  readonly name: string;
  readonly arrivals = new Queue<Arrival>();
  /** Replaced, never changed, so that a handler may subscribe and unsubscribe. */
  handlers: readonly { readonly handler: Handler }[] = [];
  readonly #core: Core;
  readonly #onResume: () => void;
  /** Large payloads of which some chunks have come, by kind and sender. */
  readonly #assemblies = new Map<string, { readonly bytes: Buffer; filled: number }>();
  /** How far into the first arrival the handlers have got. */
  #offset = 0;
  #state: 'free' | 'pumping' | 'held' = 'free';

  constructor(core: Core, name: string, onResume: () => void) {
    this.#core = core;
    this.name = name;
    this.#onResume = onResume;
  }

  /** Whether there is anything to remember about it, apart from its handlers. */
  get inUse(): boolean {
    return this.arrivals.length > 0 || this.#assemblies.size > 0 || this.#state !== 'free';
  }

  /** Whether the handlers have been given every message, though they may still be busy with the last. */
  get drained(): boolean {
    const { first, length } = this.arrivals;
    return !first || this.handlers.length === 0 || (length === 1 && this.#offset >= sizeOf(first).bytes);
  }

  /** Returns whether it stopped only because `mustYield`, which is asked before each message. */
  pump(mustYield: () => boolean): boolean {
    if (this.#state !== 'free') return false;
    let yielded = false;
    this.#state = 'pumping';
    while (this.#state === 'pumping' && this.arrivals.first && !this.#core.ending.over) {
      const arrival = this.arrivals.first;
      const { piece, info } = arrival;
      if (piece === null) this.#forget(info.from);
      else if (piece.shape === 'lost') this.#lose(piece, info);
      else if (this.#offset < piece.data.length) {
        if (this.handlers.length === 0 || (yielded = mustYield())) break;
        if (piece.shape === 'whole') this.#takeMessage(piece.data, info);
        else this.#takeChunk(piece, info);
        continue;
      }
      this.arrivals.shift();
      this.#offset = 0;
      arrival.handled?.();
    }
    if (this.#state === 'pumping') this.#state = 'free';
    return yielded;
  }

  discard(): void {
    this.arrivals.truncate(0);
    this.#assemblies.clear();
    this.#offset = 0;
  }

  #forget(rank: number): void {
    this.#assemblies.delete(`send ${rank}`);
    this.#assemblies.delete(`xcast ${rank}`);
  }

  #lose({ first, messages: count }: Extract<Piece, { shape: 'lost' }>, { from }: MessageInfo): void {
    this.#assemblies.delete(`send ${from}`);
    if (count > 0) this.#core.lost({ from, to: this.#core.self.rank, topic: this.name, first, count });
  }

  #takeMessage(data: Buffer, info: MessageInfo): void {
    const start = this.#offset + LENGTH_BYTES;
    this.#offset = start + data.readUInt32LE(this.#offset);
    this.#deliver(new Uint8Array(data.buffer, data.byteOffset + start, this.#offset - start), false, info);
  }

  #takeChunk({ data, offset, total }: Extract<Piece, { shape: 'chunk' }>, info: MessageInfo): void {
    const key = `${info.kind} ${info.from}`;
    this.#offset = data.length;
    const assembly =
      offset === 0 ? { bytes: Buffer.allocUnsafeSlow(total), filled: 0 } : this.#assemblies.get(key);
    this.#assemblies.delete(key);
    // The rest of a message whose start was lost, or came before this daemon joined.
    if (assembly?.filled !== offset || assembly.bytes.length !== total) return;
    assembly.filled += data.copy(assembly.bytes, offset);
    if (assembly.filled < total) this.#assemblies.set(key, assembly);
    else this.#deliver(assembly.bytes, true, info);
  }

  #deliver(bytes: Uint8Array, owned: boolean, info: MessageInfo): void {
    let payload: unknown;
    try {
      payload = decodePayload(bytes, owned);
    } catch (cause) {
      const message = `dropped a message from daemon ${info.from}: ${messageOf(cause)}`;
      return this.#core.warn({ code: 'BAD_PAYLOAD', message, topic: this.name, cause });
    }
    this.#core.counters.messagesDelivered++;
    let running: PromiseLike<unknown>[] | undefined;
    for (const { handler } of this.handlers) {
      try {
        const result = handler(payload, info);
        if (isThenable(result)) (running ??= []).push(result);
      } catch (error) {
        this.#handlerFailed(error);
      }
    }
    if (running) this.#holdFor(running);
  }

  #holdFor(running: readonly PromiseLike<unknown>[]): void {
    let left = running.length;
    const finished = (): void => {
      if (--left > 0) return;
      this.#state = 'free';
      this.#onResume();
    };
    const failed = (error: unknown): void => {
      this.#handlerFailed(error);
      finished();
    };
    this.#state = 'held';
    for (const result of running) Promise.resolve(result).then(finished, failed);
  }

  #handlerFailed(cause: unknown): void {
    const message = `a handler of the topic ${JSON.stringify(this.name)} failed: ${messageOf(cause)}`;
    this.#core.warn({ code: 'HANDLER_FAILED', message, topic: this.name, cause });
  }
}
