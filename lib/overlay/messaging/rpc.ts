import { OverlayError } from '../../errors.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../../promises.ts';
import type { Logger } from '../../runtime.ts';
import { conforms } from '../../validation.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import { LIMITS } from '../limits.ts';
import { borrowPayload } from '../wire/payload.ts';
import { RPC_TOPIC, type RpcAnswer, type RpcMessage, type RpcSubject, rpcMessage } from '../wire/rpc.ts';
import { absenceOf } from './absence.ts';
import type { Inbox } from './inbox.ts';
import type { Streams } from './streams.ts';

/** A request as the daemon that must answer it sees it. */
export interface RpcRequest {
  readonly from: number;
  readonly id: number;
  readonly name: string;
}

export interface RpcDeps {
  readonly log: Pick<Logger, 'warn'>;
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly streams: Pick<Streams, 'send'>;
  readonly inbox: Pick<Inbox, 'subscribe'>;
  /** Someone is to call `answer`, now or later. A request can come twice. */
  requested(subject: RpcSubject, request: RpcRequest): void;
  withdrawn(request: RpcRequest): void;
}

interface OpenRequest {
  readonly to: number;
  readonly message: RpcMessage;
  readonly settlement: Deferred<RpcAnswer>;
}

/** The overlay's own requests from one daemon to another, and their answers, over reliable send. */
export class Rpc {
  readonly #deps: RpcDeps;
  readonly #open = new Map<number, OpenRequest>();
  #lastId = 0;

  constructor(deps: RpcDeps) {
    this.#deps = deps;
    deps.inbox.subscribe(RPC_TOPIC, (payload, { from, incarnation }) => {
      if (deps.applied.roster.member(from)?.incarnation !== incarnation) return;
      if (conforms(rpcMessage, payload)) this.#receive(from, payload);
      else deps.log.warn({ from }, 'dropped a malformed request or answer');
    });
  }

  /** Rejects with PEER_FAILED if the other daemon dies or leaves first. */
  request(to: number, subject: RpcSubject, name: string, signal?: AbortSignal): Promise<RpcAnswer> {
    const { roster } = this.#deps.applied;
    if (!roster.member(to)) throw absenceOf(roster, to);
    if (this.#open.size >= LIMITS.maxOpenGets) {
      throw new OverlayError('OVERLOADED', `${LIMITS.maxOpenGets} calls of get are waiting already`);
    }
    const id = ++this.#lastId;
    const request: OpenRequest = { to, message: { type: 'ask', id, subject, name }, settlement: deferred() };
    this.#open.set(id, request);
    this.#send(to, request.message);
    watchSignal(request.settlement.promise, signal, (fired) => {
      if (this.#open.delete(id)) this.#send(to, { type: 'withdraw', id, name });
      request.settlement.reject(abortedError(`the get of ${JSON.stringify(name)} from daemon ${to}`, fired));
    });
    return request.settlement.promise;
  }

  answer({ from, id }: RpcRequest, answer: RpcAnswer): void {
    this.#send(from, { type: 'answer', id, answer });
  }

  /** A lossy strategy has lost a request to this rank, or an answer from it. */
  repeat(rank: number): void {
    for (const { to, message } of this.#open.values()) if (to === rank) this.#send(to, message);
  }

  membersRemoved(): void {
    const { roster } = this.#deps.applied;
    for (const [id, { to, settlement }] of this.#open) {
      if (!roster.member(to) && this.#open.delete(id)) settlement.reject(absenceOf(roster, to));
    }
  }

  fail(error: OverlayError): void {
    for (const { settlement } of this.#open.values()) settlement.reject(error);
    this.#open.clear();
  }

  #send(to: number, message: RpcMessage): void {
    // The send fails only if the other daemon is removed, and `membersRemoved` rejects the request then.
    this.#deps.streams.send(to, RPC_TOPIC, borrowPayload(message, Infinity), false).catch(() => {});
  }

  #receive(from: number, message: RpcMessage): void {
    const { id } = message;
    if (message.type === 'ask') this.#deps.requested(message.subject, { from, id, name: message.name });
    else if (message.type === 'withdraw') this.#deps.withdrawn({ from, id, name: message.name });
    else {
      this.#open.get(id)?.settlement.resolve(message.answer);
      this.#open.delete(id);
    }
  }
}
