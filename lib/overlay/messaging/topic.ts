import { unshared } from '../../bytes.ts';
import { messageOf } from '../../errors.ts';
import { isThenable } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { Handler, Loss, MessageInfo, Warning } from '../types.ts';
import { decodePayload, decodePayloadIn } from '../wire/payload.ts';
import { LENGTH_BYTES, type Piece } from '../wire/piece.ts';
import type { MessageCounters } from './counters.ts';

export interface TopicDeps {
  readonly self: { readonly rank: number };
  readonly counters: Pick<MessageCounters, 'delivered'>;
  /** Once the daemon has stopped, no handler runs. */
  stopped(): boolean;
  warn(warning: Warning): void;
  /** Messages that were sent to this daemon cannot be replayed. */
  lost(loss: Loss): void;
}

export interface Arrival {
  /** Null says that the sender is no longer a member, so nothing more will come from it. */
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

/** A piece that has to wait must not keep the whole batch that it came in alive. */
export function detach(arrival: Arrival): void {
  const { piece } = arrival;
  if (piece && piece.shape !== 'lost') arrival.piece = { ...piece, data: unshared(piece.data) };
}

/** Hands one topic's messages to its handlers, one at a time. */
export class Topic {
  readonly name: string;
  readonly #deps: TopicDeps;
  readonly #onResume: () => void;
  readonly #arrivals = new Queue<Arrival>();
  /** Replaced, never changed, so that a running handler may subscribe and unsubscribe. */
  #handlers: readonly { readonly handler: Handler }[] = [];
  /** Large payloads of which some chunks have come, by kind and sender. */
  readonly #assemblies = new Map<string, { readonly bytes: Buffer; filled: number }>();
  /** How many bytes of the first arrival the handlers have been given. */
  #offset = 0;
  /** It is `held` while a promise that a handler returned has not settled. */
  #state: 'free' | 'pumping' | 'held' = 'free';

  /** `onResume` is called when the topic is no longer held. */
  constructor(deps: TopicDeps, name: string, onResume: () => void) {
    this.#deps = deps;
    this.name = name;
    this.#onResume = onResume;
  }

  get arrivals(): Pick<Queue<Arrival>, 'length' | 'last'> & Iterable<Arrival> {
    return this.#arrivals;
  }

  get subscribed(): boolean {
    return this.#handlers.length > 0;
  }

  /** Whether there is anything to remember about it, apart from its handlers. */
  get inUse(): boolean {
    return this.#arrivals.length > 0 || this.#assemblies.size > 0 || this.#state !== 'free';
  }

  /** Whether the handlers have been given every message, though they may still be busy with the last. */
  get drained(): boolean {
    const { first, length } = this.#arrivals;
    return !first || this.#handlers.length === 0 || (length === 1 && this.#offset >= sizeOf(first).bytes);
  }

  /** How many whole messages the handlers have yet to be given. */
  get unhandled(): number {
    let count = [...this.#arrivals].reduce((sum, arrival) => sum + sizeOf(arrival).messages, 0);
    const piece = this.#arrivals.first?.piece;
    if (piece?.shape === 'chunk' && this.#offset > 0) return count - piece.messages;
    for (let at = 0; piece?.shape === 'whole' && at < this.#offset; count--)
      at += LENGTH_BYTES + piece.data.readUInt32LE(at);
    return count;
  }

  /** Returns the function that unsubscribes, which in turn returns false if it has been called before. */
  subscribe(handler: Handler): () => boolean {
    const subscription = { handler };
    this.#handlers = [...this.#handlers, subscription];
    return () => {
      if (!this.#handlers.includes(subscription)) return false;
      this.#handlers = this.#handlers.filter((each) => each !== subscription);
      return true;
    };
  }

  push(arrival: Arrival): void {
    this.#arrivals.push(arrival);
  }

  /** Gives waiting messages to the handlers. It asks `mustYield` before each, and returns whether that stopped it. */
  pump(mustYield: () => boolean): boolean {
    if (this.#state !== 'free') return false;
    let yielded = false;
    this.#state = 'pumping';
    while (this.#state === 'pumping' && this.#arrivals.first && !this.#deps.stopped()) {
      const arrival = this.#arrivals.first;
      const { piece, info } = arrival;
      if (piece === null) this.#forget(info.from);
      else if (piece.shape === 'lost') this.#lose(piece, info);
      else if (this.#offset < piece.data.length) {
        if (this.#handlers.length === 0 || (yielded = mustYield())) break;
        if (piece.shape === 'whole') this.#takeMessage(piece.data, info);
        else this.#takeChunk(piece, info);
        continue;
      }
      this.#arrivals.shift();
      this.#offset = 0;
      arrival.handled?.();
    }
    if (this.#state === 'pumping') this.#state = 'free';
    return yielded;
  }

  discard(): void {
    this.#arrivals.truncate(0);
    this.#assemblies.clear();
    this.#offset = 0;
  }

  announceLoss({ first, messages: count }: Extract<Piece, { shape: 'lost' }>, { from }: MessageInfo): void {
    if (count > 0) this.#deps.lost({ from, to: this.#deps.self.rank, topic: this.name, first, count });
  }

  #forget(rank: number): void {
    this.#assemblies.delete(`send ${rank}`);
    this.#assemblies.delete(`xcast ${rank}`);
  }

  #lose(piece: Extract<Piece, { shape: 'lost' }>, info: MessageInfo): void {
    this.#assemblies.delete(`send ${info.from}`);
    this.announceLoss(piece, info);
  }

  #takeMessage(data: Buffer, info: MessageInfo): void {
    const start = this.#offset + LENGTH_BYTES;
    this.#offset = start + data.readUInt32LE(this.#offset);
    this.#deliver(data, start, info);
  }

  #takeChunk({ data, offset, total }: Extract<Piece, { shape: 'chunk' }>, info: MessageInfo): void {
    const key = `${info.kind} ${info.from}`;
    this.#offset = data.length;
    const assembly =
      offset === 0 ? { bytes: Buffer.allocUnsafeSlow(total), filled: 0 } : this.#assemblies.get(key);
    this.#assemblies.delete(key);
    // This chunk belongs to a message whose start was lost, or was sent before this daemon joined.
    if (assembly?.filled !== offset || assembly.bytes.length !== total) return;
    assembly.filled += data.copy(assembly.bytes, offset);
    if (assembly.filled < total) this.#assemblies.set(key, assembly);
    else this.#deliver(assembly.bytes, undefined, info);
  }

  /** The message lies from `start` to the offset. Without a start it is all of `bytes`, which are its own. */
  #deliver(bytes: Buffer, start: number | undefined, info: MessageInfo): void {
    let payload: unknown;
    try {
      payload =
        start === undefined ? decodePayload(bytes, true) : decodePayloadIn(bytes, start, this.#offset);
    } catch (cause) {
      const message = `dropped a message from daemon ${info.from}: ${messageOf(cause)}`;
      return this.#deps.warn({ code: 'BAD_PAYLOAD', message, topic: this.name, cause });
    }
    this.#deps.counters.delivered();
    let running: PromiseLike<unknown>[] | undefined;
    for (const { handler } of this.#handlers) {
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
    this.#deps.warn({ code: 'HANDLER_FAILED', message, topic: this.name, cause });
  }
}
