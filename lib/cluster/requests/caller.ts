import { OverlayError } from '../../errors.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../../promises.ts';
import type { Runtime, Timer } from '../../runtime.ts';
import { show } from '../../validation.ts';
import { type Daemon, TOPICS } from '../daemon.ts';
import { CLUSTER_LIMITS } from '../limits.ts';
import type { MemberRecord } from '../log/wire.ts';
import { type Membership, peerFailed } from '../membership.ts';
import { errorOf, type RequestMessage, type RequestMessageOf } from './wire.ts';

interface OpenRequest {
  readonly to: string;
  readonly message: RequestMessageOf<'request'>;
  readonly settlement: Deferred<unknown>;
  readonly timer: Timer;
  /** Undefined while the request waits for this replica to be a member again. */
  sent: { readonly daemon: Daemon; readonly member: MemberRecord } | undefined;
}

export interface CallerDeps {
  readonly runtime: Pick<Runtime, 'after'>;
  readonly name: string;
  readonly membership: Pick<Membership, 'now' | 'named'>;
}

/** This replica's requests. Each is sent once, and ends with its answer, its timeout, or the loss of either end. */
export class Caller {
  readonly #deps: CallerDeps;
  readonly #open = new Map<number, OpenRequest>();
  #lastId = 0;

  constructor(deps: CallerDeps) {
    this.#deps = deps;
  }

  get size(): number {
    return this.#open.size;
  }

  request(
    to: string,
    method: string,
    value: unknown,
    timeoutMs: number,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    if (this.#open.size >= CLUSTER_LIMITS.maxOpenRequests)
      throw new OverlayError(
        'OVERLOADED',
        `${this.#open.size} requests are waiting already: await them before making more`,
      );
    const id = ++this.#lastId;
    const payload = value === undefined ? null : encodePayload(value);
    const message = { type: 'request', id, from: this.#deps.name, method, payload } as const;
    const timer = this.#deps.runtime.after(timeoutMs, () =>
      this.#giveUp(
        id,
        new OverlayError('TIMED_OUT', `${show(to)} did not answer ${show(method)} within ${timeoutMs} ms`),
      ),
    );
    const request: OpenRequest = { to, message, settlement: deferred(), timer, sent: undefined };
    this.#open.set(id, request);
    watchSignal(request.settlement.promise, signal, (fired) =>
      this.#giveUp(id, abortedError('the request', fired)),
    );
    this.#send(request);
    return request.settlement.promise;
  }

  answered(message: RequestMessageOf<'answer' | 'failure'>): void {
    if (message.type === 'failure') return this.#end(message.id)?.settlement.reject(errorOf(message.failure));
    const value = message.value === null ? undefined : decodePayload(message.value, true);
    this.#end(message.id)?.settlement.resolve(value);
  }

  membersChanged(): void {
    const { now } = this.#deps.membership;
    for (const [id, request] of this.#open) {
      const { sent, to } = request;
      if (!sent) this.#send(request);
      else if (sent.daemon !== now?.daemon || !now.members.includes(sent.member))
        this.#end(id)?.settlement.reject(peerFailed(to));
    }
  }

  fail(error: OverlayError): void {
    for (const id of this.#open.keys()) this.#giveUp(id, error);
  }

  #send(request: OpenRequest): void {
    const { membership } = this.#deps;
    const { to, message } = request;
    const daemon = membership.now?.daemon;
    const failed = (error: unknown): void => {
      const isLoss = ['PEER_FAILED', 'CLOSED'].includes((error as OverlayError).code);
      this.#end(message.id)?.settlement.reject(isLoss ? peerFailed(to) : error);
    };
    if (!daemon) return;
    try {
      request.sent = { daemon, member: membership.named(to) };
      daemon.send(request.sent.member.rank, TOPICS.requests, message).catch(failed);
    } catch (error) {
      failed(error);
    }
  }

  #giveUp(id: number, error: OverlayError): void {
    const request = this.#end(id);
    const sent = request?.sent;
    sent?.daemon
      .send(sent.member.rank, TOPICS.requests, { type: 'cancel', id } satisfies RequestMessage)
      .catch(() => {});
    request?.settlement.reject(error);
  }

  #end(id: number): OpenRequest | undefined {
    const request = this.#open.get(id);
    this.#open.delete(id);
    request?.timer.cancel();
    return request;
  }
}
