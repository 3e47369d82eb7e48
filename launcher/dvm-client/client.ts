import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Answers,
  DVM_PROTOCOL_VERSION,
  type FromDvm,
  type JobNews,
  type Request,
  type Roster,
  type ToDvm,
  type Welcome,
} from '../../daemon/dvm/protocol.ts';
import { type Deferred, deferred } from '../../lib/promises.ts';
import { LaunchError } from '../errors.ts';
import { CLIENT_LIMITS } from './limits.ts';
import { type Link, Switchboard } from './link.ts';
import { type Located, refresh, unreachable } from './locate.ts';

/** What a client follows: a job, or the events. */
export interface Subscriber {
  /** There is a new link, on which it must ask again. */
  connected(link: Link): void;
  heard(
    message: Exclude<JobNews, { type: 'moved' }> | Extract<FromDvm, { type: 'events' }>,
    link: Link,
  ): void;
}

/** No member of the DVM can be reached any more. */
export class DvmLost extends LaunchError {
  /** Every member's host said that it has ended. */
  readonly hasEnded: boolean;

  constructor(hasEnded: boolean) {
    super(
      hasEnded
        ? 'the DVM has ended'
        : `no daemon of the DVM has answered for ${CLIENT_LIMITS.reconnectMs / 1000} s`,
    );
    this.hasEnded = hasEnded;
  }
}

/** A connection to a DVM that outlives any one daemon. Each call can be made twice, and is after a loss. */
export class DvmClient {
  readonly located: Located;
  /** Resolves if the DVM is lost, and never after `close`. */
  readonly lost: Promise<DvmLost>;
  readonly #lose: (error: DvmLost) => void;
  readonly #switchboard: Switchboard;
  readonly #closing = new AbortController();
  readonly #calls = new Map<number, { readonly request: Request; readonly answer: Deferred<unknown> }>();
  readonly #rosterListeners = new Set<() => void>();
  /** Links that went silent. See `Link`. */
  readonly #spent = new Set<Link>();
  #link: Link | undefined;
  #subscriber: Subscriber | undefined;
  #roster!: Roster;
  #nextCall = 0;
  #loss: DvmLost | undefined;

  private constructor(located: Located, switchboard: Switchboard) {
    const { promise, resolve } = deferred<DvmLost>();
    this.located = located;
    this.#switchboard = switchboard;
    this.lost = promise;
    this.#lose = resolve;
  }

  static async connect(located: Located, signal?: AbortSignal): Promise<DvmClient> {
    const switchboard = new Switchboard(located.contact);
    const found = await switchboard.first(located.contact.members, signal);
    if (Array.isArray(found)) throw signal?.aborted ? signal.reason : unreachable(located, found);
    const { version } = found.welcome;
    if (version !== DVM_PROTOCOL_VERSION) {
      found.link.close();
      throw new LaunchError(
        `the DVM in ${located.path} speaks version ${version} of the protocol, and this radixrun version ` +
          `${DVM_PROTOCOL_VERSION}: use the radixrun that started it, or end it with radixctl stop and start it anew`,
      );
    }
    const client = new DvmClient(located, switchboard);
    client.#use(found.link, found.welcome);
    return client;
  }

  get roster(): Roster {
    return this.#roster;
  }

  onRoster(listener: () => void): () => void {
    this.#rosterListeners.add(listener);
    return () => void this.#rosterListeners.delete(listener);
  }

  /** Resolves once the roster passes the test. */
  async until(test: (roster: Roster) => boolean): Promise<void> {
    const { promise, resolve, reject } = deferred();
    const check = (): void => {
      if (test(this.#roster)) resolve();
    };
    void this.lost.then(reject);
    check();
    await promise.finally(this.onRoster(check));
  }

  call<Asked extends Request>(request: Asked): Promise<Answers[Asked['type']]> {
    if (this.#loss) return Promise.reject(this.#loss);
    const id = this.#nextCall++;
    const answer = deferred<unknown>();
    this.#calls.set(id, { request, answer });
    this.send({ type: 'call', id, request });
    return answer.promise as Promise<Answers[Asked['type']]>;
  }

  subscribe(subscriber: Subscriber): void {
    this.#subscriber = subscriber;
    if (this.#link) subscriber.connected(this.#link);
  }

  /** False between two links. */
  send(message: ToDvm): boolean {
    this.#link?.send(message);
    return this.#link !== undefined;
  }

  close(): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    for (const link of [this.#link, ...this.#spent]) link?.close();
    if (this.#link) refresh(this.located, this.#roster);
    this.#link = undefined;
  }

  #use(link: Link, { roster }: Welcome): void {
    this.#link = link;
    this.#setRoster(roster);
    for (const [id, { request }] of this.#calls) link.send({ type: 'call', id, request });
    this.#subscriber?.connected(link);
    link.listen((message) => this.#heard(message, link));
    void link.ended.then((cause) => {
      if (cause === 'silent') this.#spent.add(link);
      if (this.#link === link) void this.#reconnect(link, null);
    });
    for (const spent of this.#spent) {
      setTimeout(() => this.#spent.delete(spent) && spent.close(), CLIENT_LIMITS.reconnectMs).unref();
    }
  }

  #heard(message: FromDvm, link: Link): void {
    switch (message.type) {
      case 'welcome':
      case 'pong':
        return;
      case 'roster':
        return this.#setRoster(message.roster);
      case 'answer': {
        const answer = this.#calls.get(message.id)?.answer;
        this.#calls.delete(message.id);
        return message.error === null
          ? answer?.resolve(message.value)
          : answer?.reject(new LaunchError(message.error));
      }
      case 'moved':
        link.close();
        return void this.#reconnect(link, message.address);
      default:
        return this.#subscriber?.heard(message, link);
    }
  }

  #setRoster(roster: Roster): void {
    this.#roster = roster;
    for (const listener of this.#rosterListeners) listener();
  }

  async #reconnect(last: Link, wanted: string | null): Promise<void> {
    const { signal } = this.#closing;
    const deadlineMs = performance.now() + CLIENT_LIMITS.reconnectMs;
    const known = this.#roster.members.map(({ address }) => address);
    const members = [...new Set([wanted ?? [], known.filter((each) => each !== last.address), known].flat())];
    this.#link = undefined;
    // Two daemons can send a reader back and forth until they agree on where its job is.
    for (
      await sleep(wanted === null ? CLIENT_LIMITS.restMs : 1);
      !signal.aborted;
      await sleep(CLIENT_LIMITS.restMs)
    ) {
      const found = await this.#switchboard.first(members, signal);
      if (!Array.isArray(found))
        return signal.aborted ? found.link.close() : this.#use(found.link, found.welcome);
      const hasEnded = found.every((end) => end === 'refused' || end === 'denied');
      if (!signal.aborted && (hasEnded || performance.now() > deadlineMs))
        return this.#giveUp(new DvmLost(hasEnded));
    }
  }

  #giveUp(loss: DvmLost): void {
    this.#loss = loss;
    for (const { answer } of this.#calls.values()) answer.reject(loss);
    this.#calls.clear();
    this.#lose(loss);
  }
}
