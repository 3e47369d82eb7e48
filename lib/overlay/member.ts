import { EventEmitter } from 'node:events';
import { checkDuration, checkKeys, checkName, checkRank, checkSignal, refuse } from '../arguments.ts';
import type { OverlayControl } from './control.ts';
import type { Core } from './core.ts';
import type { Engine } from './engine.ts';
import { messageOf } from '../errors.ts';
import { fence, group } from './fence/collectives.ts';
import { abortable, isThenable, watchSignal } from '../promises.ts';
import { totalOf } from './messaging/reliable/packets.ts';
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
} from './types.ts';
import { borrowPayload, decodePayload, encodePayload } from './wire/payload.ts';

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;

const controls = new WeakMap<Member, OverlayControl>();

/** @internal For radixrun's own layers. It is no method, so that it stays out of the public interface. */
export function controlOf(member: Member): OverlayControl {
  return controls.get(member) as OverlayControl;
}

/** One daemon of an overlay, real or simulated. Code written against this runs on either. */
export class Member extends EventEmitter<MemberEvents> {
  readonly #engine: Engine;

  /** @internal */
  protected constructor(engine: Engine) {
    super();
    this.#engine = engine;
    controls.set(this, engine);
    engine.emit = (event, value) => this.#emitSafely(event, value);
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
    return this.#core.roster.view;
  }

  /** Null at the root. */
  get parent(): number | null {
    return this.#core.roster.tree.parent(this.rank);
  }

  get children(): number[] {
    return this.#core.roster.tree.children(this.rank);
  }

  /** Resolves when this daemon has ended, for whatever reason. It never rejects. */
  get closed(): Promise<Closure> {
    return this.#engine.closed;
  }

  /** Undefined unless the rank is a member of the current view. */
  peer(rank: number): Peer | undefined {
    const slot = this.#core.roster.member(rank);
    return slot && { rank, incarnation: slot.incarnation, address: slot.address };
  }

  /**
   * Receives the topic's sends and xcasts, until the function that it returns is called. A handler that
   * returns a promise holds the topic's next message back, and in time slows its senders. A handler that
   * blocks the event loop for long can get this daemon evicted: from 15 s on, by default.
   */
  subscribe<T = unknown>(topic: string, handler: Handler<T>): () => void {
    checkName('topic', topic);
    if (typeof handler !== 'function') refuse('handler', 'a function', handler);
    return this.#core.inbox.subscribe(topic, handler as Handler);
  }

  /**
   * Sends to the incarnation of `rank` in the current view. Under `ack` it resolves when that daemon has the
   * message, and under `ring` when it is on its way. An aborted send may still arrive.
   */
  send(rank: number, topic: string, payload: unknown, options?: CallOptions): Promise<void> {
    // Not async: messages that share a packet share one promise.
    try {
      const core = this.#core;
      checkRank('rank', rank);
      checkName('topic', topic);
      core.ending.checkCall('the send', options);
      return abortable(core.streams.send(rank, topic, borrowPayload(payload)), options?.signal, 'the send');
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Goes to every member, this one too, and resolves when all the living have it. An aborted one may still arrive. */
  async xcast(topic: string, payload: unknown, options?: CallOptions): Promise<void> {
    checkName('topic', topic);
    this.#core.ending.checkCall('the xcast', options);
    await abortable(this.#core.xcasts.send(topic, borrowPayload(payload)), options?.signal, 'the xcast');
  }

  /** Waits until all living members have made their next call with this name. All get the same outcome. */
  fence<T = unknown>(name: string, options: FenceOptions<T> = {}): Promise<FenceResult<T>> {
    return fence(this.#core, name, options);
  }

  /** Agrees with the other members, who call it too, on who is in the group and on its id. */
  group(name: string, options: GroupOptions = {}): Promise<Group> {
    return group(this.#core, name, options);
  }

  /** Keeps a copy of the value here, for others to `get`. */
  put(key: string, value: unknown): void {
    checkName('key', key);
    this.#core.ending.checkCall('the put');
    this.#core.questions.put(key, encodePayload(value));
  }

  /** Returns whether the key was there. */
  delete(key: string): boolean {
    return this.#core.questions.delete(checkName('key', key));
  }

  /** Fetches a value from its owner, waiting until it is put. Rejects with PEER_FAILED if the owner dies. */
  async get<T = unknown>(rank: number, key: string, options?: CallOptions): Promise<T> {
    checkRank('rank', rank);
    checkName('key', key);
    this.#core.ending.checkCall('the get', options);
    return decodePayload(
      (await this.#core.questions.ask(rank, 'value', key, options?.signal)) as Uint8Array,
      true,
    ) as T;
  }

  stats(): Stats {
    const { streams, xcasts, proposals, log, inbox, fences, counters, loop } = this.#core;
    const retained = totalOf([
      streams.strategy.retained(),
      { messages: proposals.length, bytes: proposals.retainedBytes },
      { messages: log.length, bytes: log.retainedBytes },
    ]);
    const queued = totalOf([...streams.queued(), ...xcasts.queued()]);
    const waiting = totalOf(inbox.waiting());
    return {
      retainedMessages: retained.messages,
      retainedBytes: retained.bytes,
      queuedMessages: queued.messages,
      queuedBytes: queued.bytes,
      inboxMessages: waiting.messages,
      inboxBytes: waiting.bytes,
      openFences: fences.open,
      links: loop.channels.size,
      ...counters,
      ...loop.traffic,
    };
  }

  /** Lets what has been sent arrive, and then leaves. Open fences and gets reject with CLOSED at once. */
  async close(options: CloseOptions = {}): Promise<void> {
    checkKeys('the options of close', options, ['timeoutMs', 'signal']);
    checkSignal(options.signal);
    const core = this.#core;
    const hurry = (): void => core.ending.decide({ reason: 'closed' });
    core.ending.leave(checkDuration('timeoutMs', options.timeoutMs ?? DEFAULT_CLOSE_TIMEOUT_MS, 0));
    if (options.signal?.aborted) hurry();
    else watchSignal(this.closed, options.signal, hurry);
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #core(): Core {
    return this.#engine.core;
  }

  /** One listener's failure must not keep the event from the others, or break the daemon. */
  #emitSafely(event: keyof MemberEvents, value: unknown): void {
    const failed = (cause: unknown): void => {
      const message = `a listener for ${event} failed: ${messageOf(cause)}`;
      if (event === 'warning') this.#core.loop.log.warn({}, message);
      else this.#core.warn({ code: 'HANDLER_FAILED', message, cause });
    };
    for (const listener of this.rawListeners(event)) {
      try {
        const result: unknown = Reflect.apply(listener, this, [value]);
        if (isThenable(result)) result.then(undefined, failed);
      } catch (error) {
        failed(error);
      }
    }
  }
}
