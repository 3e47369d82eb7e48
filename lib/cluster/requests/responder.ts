import { OverlayError } from '../../errors.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import type { Runtime, Timer } from '../../runtime.ts';
import { show } from '../../validation.ts';
import { type Daemon, idOf, TOPICS } from '../daemon.ts';
import { CLUSTER_LIMITS } from '../limits.ts';
import type { Sender } from '../log/log.ts';
import type { RequestInfo } from '../types.ts';
import { failureOf, type RequestMessage, type RequestMessageOf } from './wire.ts';

type Handler = (payload: unknown, info: RequestInfo) => unknown;

/** A request that has not been answered. Its signal is dear, so it is made only if the handler asks for it. */
class Asked implements RequestInfo {
  readonly from: string;
  readonly key: string;
  readonly request: RequestMessageOf<'request'>;
  readonly daemon: Daemon;
  readonly caller: Sender;
  /** Runs while its method has no handler. */
  timer: Timer | undefined;
  #abort: AbortController | undefined;

  constructor(request: RequestMessageOf<'request'>, daemon: Daemon, caller: Sender) {
    this.from = request.from;
    this.key = keyOf(caller, request.id);
    this.request = request;
    this.daemon = daemon;
    this.caller = caller;
  }

  get signal(): AbortSignal {
    return (this.#abort ??= new AbortController()).signal;
  }

  get isCallerThere(): boolean {
    return this.daemon.peer(this.caller.rank)?.incarnation === this.caller.incarnation;
  }

  abort(why: string): void {
    (this.#abort ??= new AbortController()).abort(new OverlayError('ABORTED', why));
  }
}

function keyOf(caller: Sender, id: number): string {
  return `${idOf(caller)} ${id}`;
}

/** Answers other replicas' requests, and its own. Handlers run side by side. */
export class Responder {
  readonly #runtime: Pick<Runtime, 'after'>;
  readonly #name: string;
  readonly #handlers = new Map<string, Handler>();
  readonly #open = new Map<string, Asked>();
  #isHandedOver = false;

  constructor(runtime: Pick<Runtime, 'after'>, name: string) {
    this.#runtime = runtime;
    this.#name = name;
  }

  /** The service has got its cluster. Others may have seen it as a member long before, while it waited for the founders. */
  handedOver(): void {
    this.#isHandedOver = true;
  }

  respond(method: string, handler: Handler): () => void {
    const handlers = this.#handlers;
    if (handlers.has(method))
      throw new OverlayError('BAD_ARGUMENT', `the method ${show(method)} has a handler already`);
    handlers.set(method, handler);
    for (const asked of this.#open.values()) {
      if (!asked.timer || asked.request.method !== method) continue;
      asked.timer.cancel();
      // Not from within this call, whose caller may be setting more up.
      asked.timer = this.#runtime.after(0, () => void this.#run(asked, handler));
    }
    return () => {
      if (handlers.get(method) === handler) handlers.delete(method);
    };
  }

  requested(request: RequestMessageOf<'request'>, daemon: Daemon, caller: Sender): void {
    const asked = new Asked(request, daemon, caller);
    const handler = this.#handlers.get(request.method);
    this.#open.set(asked.key, asked);
    if (this.#open.size > CLUSTER_LIMITS.maxOpenRequests)
      this.#refuse(asked, 'OVERLOADED', 'is answering too many requests');
    else if (handler) void this.#run(asked, handler);
    else this.#awaitHandler(asked);
  }

  cancelled(id: number, caller: Sender): void {
    const asked = this.#open.get(keyOf(caller, id));
    if (asked) this.#drop(asked, 'the caller has given up');
  }

  viewChanged(): void {
    for (const asked of this.#open.values())
      if (!asked.isCallerThere) this.#drop(asked, 'the caller is lost');
  }

  daemonEnded(): void {
    for (const asked of this.#open.values()) this.#drop(asked, 'this replica is out of the cluster');
  }

  /** The wait counts only once the service can call `respond`. */
  #awaitHandler(asked: Asked): void {
    const counts = this.#isHandedOver;
    asked.timer = this.#runtime.after(CLUSTER_LIMITS.responderWaitMs, () => {
      if (counts) this.#refuse(asked, 'NO_HANDLER', `has no handler for ${show(asked.request.method)}`);
      else this.#awaitHandler(asked);
    });
  }

  #refuse(asked: Asked, code: 'OVERLOADED' | 'NO_HANDLER', why: string): void {
    this.#failed(asked, new OverlayError(code, `the replica ${show(this.#name)} ${why}`));
  }

  async #run(asked: Asked, handler: Handler): Promise<void> {
    const { id, payload } = asked.request;
    asked.timer = undefined;
    try {
      const value = await handler(payload === null ? undefined : decodePayload(payload, true), asked);
      this.#answer(asked, { type: 'answer', id, value: value === undefined ? null : encodePayload(value) });
    } catch (error) {
      this.#failed(asked, error);
    }
  }

  #failed(asked: Asked, error: unknown): void {
    this.#answer(asked, { type: 'failure', id: asked.request.id, failure: failureOf(error) });
  }

  /** An answer that cannot be sent leaves the caller to its timeout. */
  #answer(asked: Asked, answer: RequestMessage): void {
    if (this.#open.get(asked.key) !== asked) return;
    this.#open.delete(asked.key);
    if (asked.isCallerThere) asked.daemon.send(asked.caller.rank, TOPICS.requests, answer).catch(() => {});
  }

  #drop(asked: Asked, why: string): void {
    this.#open.delete(asked.key);
    asked.timer?.cancel();
    asked.abort(why);
  }
}
