import { EventEmitter } from 'node:events';
import { callListeners } from '../emit.ts';
import { messageOf } from '../errors.ts';
import { abortable, watchSignal } from '../promises.ts';
import * as v from '../valibot.ts';
import { abortSignal, checked, milliseconds, optionsObject } from '../validation.ts';
import { checkName, checkNotAborted, checkRank } from './arguments.ts';
import type { OverlayControl } from './control.ts';
import type { Core } from './core.ts';
import type { Engine } from './engine.ts';
import type {
  CallOptions,
  CloseOptions,
  Closure,
  FenceOptions,
  FenceResult,
  Group,
  GroupOptions,
  Handler,
  MemberEvents,
  Peer,
  Stats,
  View,
  Warning,
} from './types.ts';
import { borrowPayload, decodePayload, encodePayload } from './wire/payload.ts';

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;

const closeOptions = optionsObject({
  timeoutMs: v.nullish(milliseconds(0), DEFAULT_CLOSE_TIMEOUT_MS),
  signal: v.optional(abortSignal),
});

const handlerSchema = v.function('a function');

const controls = new WeakMap<Member, OverlayControl>();

/** @internal For radixrun's own layers. It is no method, so that it stays out of the public interface. */
export function controlOf(member: Member): OverlayControl {
  return controls.get(member) as OverlayControl;
}

/** One daemon of an overlay, real or simulated. Code written against this runs on either. */
export class Member extends EventEmitter<MemberEvents> {
  readonly #engine: Engine;

  /** @internal `unheard` gets the warnings for which there is no listener. */
  protected constructor(engine: Engine, unheard?: (warning: Warning) => void) {
    super();
    this.#engine = engine;
    controls.set(this, engine);
    engine.onEvent((event, value) => {
      if (event === 'warning' && this.listenerCount(event) === 0) unheard?.(value as Warning);
      this.#emitSafely(event, value);
    });
  }

  get rank(): number {
    return this.#core.self.rank;
  }

  /** 1 for the first daemon to hold this rank, and one more for each that follows. */
  get incarnation(): number {
    return this.#core.self.incarnation;
  }

  /** `'host:port'`, for the `contacts` of a joiner. */
  get address(): string {
    return this.#core.self.address;
  }

  get view(): View {
    return this.#core.applied.roster.view;
  }

  /** The same for all members, and for no other overlay. */
  get overlayId(): string {
    return this.#core.consensus.log.overlay;
  }

  /** Whether this daemon is waiting out an outage. Calls wait with it, for `outageMs` at most. */
  get isolated(): boolean {
    const { isolation, shutdown } = this.#core.consensus;
    return isolation.active && !shutdown.stopped;
  }

  /** Null at the root. */
  get parent(): number | null {
    return this.#core.applied.roster.tree.parent(this.rank);
  }

  get children(): number[] {
    return this.#core.applied.roster.tree.children(this.rank);
  }

  /** Resolves when this daemon has ended, for whatever reason. It never rejects. */
  get closed(): Promise<Closure> {
    return this.#engine.closed;
  }

  /** Undefined unless the rank is a member of the current view. */
  peer(rank: number): Peer | undefined {
    const record = this.#core.applied.roster.member(rank);
    return record && { rank, incarnation: record.incarnation, address: record.address };
  }

  /**
   * Receives the topic's sends and xcasts, until the function that it returns is called. A handler that
   * returns a promise holds the topic's next message back, and in time slows its senders. A handler that
   * blocks the event loop for long can get this daemon evicted: from 15 s on, by default.
   */
  subscribe<T = unknown>(topic: string, handler: Handler<T>): () => void {
    checkName('topic', topic);
    checked('handler', handlerSchema, handler);
    return this.#core.inbox.subscribe(topic, handler as Handler);
  }

  /**
   * Sends to the incarnation of `rank` in the current view. Under `ack` it resolves when that daemon has the
   * message, and under `ring` when it is on its way. An aborted send may still arrive.
   */
  send(rank: number, topic: string, payload: unknown, options?: CallOptions): Promise<void> {
    // This method is not async, so that messages which share a packet can share one promise.
    try {
      checkRank(rank);
      checkName('topic', topic);
      this.#checkCall('the send', options);
      return abortable(
        this.#core.streams.send(rank, topic, borrowPayload(payload)),
        options?.signal,
        'the send',
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Goes to every member, this one too, and resolves when all the living have it. An aborted one may still arrive. */
  async xcast(topic: string, payload: unknown, options?: CallOptions): Promise<void> {
    checkName('topic', topic);
    this.#checkCall('the xcast', options);
    await abortable(this.#core.xcasts.send(topic, borrowPayload(payload)), options?.signal, 'the xcast');
  }

  /** Waits until all living members have made their next call with this name. All get the same outcome. */
  fence<T = unknown>(name: string, options: FenceOptions<T> = {}): Promise<FenceResult<T>> {
    return this.#core.collectives.fence(name, options);
  }

  /** Agrees with the other members, who call it too, on who is in the group and on its id. */
  group(name: string, options: GroupOptions = {}): Promise<Group> {
    return this.#core.collectives.group(name, options);
  }

  /** Keeps a copy of the value here, for others to `get`. */
  put(key: string, value: unknown): void {
    checkName('key', key);
    this.#checkCall('the put');
    this.#core.modex.put(key, encodePayload(value));
  }

  /** Returns whether the key was there. */
  delete(key: string): boolean {
    return this.#core.modex.delete(checkName('key', key));
  }

  /** Fetches a value from its owner, waiting until it is put. Rejects with PEER_FAILED if the owner dies. */
  async get<T = unknown>(rank: number, key: string, options?: CallOptions): Promise<T> {
    checkRank(rank);
    checkName('key', key);
    this.#checkCall('the get', options);
    return decodePayload(await this.#core.modex.get(rank, key, options?.signal), true) as T;
  }

  stats(): Stats {
    return this.#core.stats();
  }

  /** Lets what has been sent arrive, and then leaves. Open fences and gets reject with CLOSED at once. */
  async close(options: CloseOptions = {}): Promise<void> {
    const { timeoutMs, signal } = checked('the options of close', closeOptions, options);
    const core = this.#core;
    const hurry = (): void => core.closeNow();
    core.leave(timeoutMs);
    if (signal?.aborted) hurry();
    else watchSignal(this.closed, signal, hurry);
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #core(): Core {
    return this.#engine.core;
  }

  /** Throws if the daemon is closing, or if the call's signal has fired. */
  #checkCall(what: string, options?: CallOptions): void {
    this.#core.checkOpen();
    checkNotAborted(what, options);
    if (options) this.#core.notifier.checkOptions(what, options);
  }

  /** One listener's failure must not keep the event from the others, or break the daemon. */
  #emitSafely(event: keyof MemberEvents, value: unknown): void {
    const failed = (cause: unknown): void => {
      const message = `a listener for ${event} failed: ${messageOf(cause)}`;
      if (event === 'warning') this.#core.time.loop.log.warn({}, message);
      else this.#core.notifier.warn({ code: 'HANDLER_FAILED', message, cause });
    };
    callListeners(this, this.rawListeners(event), value, failed);
  }
}
