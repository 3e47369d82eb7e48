import { messageOf } from '../../errors.ts';
import { type Deferred, deferred } from '../../promises.ts';
import type { Timer } from '../../runtime.ts';
import { LaunchError } from '../launch-error.ts';
import { assertConforms, fromDvmSchemas } from '../serving/from-dvm.ts';
import { type Answers, type FromDvm, type JobNews, type Roster } from '../serving/protocol.ts';
import type { Request, ToDvm } from '../serving/to-dvm.ts';
import type { DvmDialer, Reached } from './dialer.ts';
import type { DvmLink } from './dvm-link.ts';
import { CLIENT_LIMITS } from './limits.ts';
import { type ClientRuntime, sleep } from './runtime.ts';

/** What a client follows: a job, or the events. */
export interface Subscriber {
  /** There is a new link, on which the subscriber must ask again for what it follows. */
  connected(link: DvmLink): void;
  heard(
    message: Exclude<JobNews, { type: 'moved' }> | Extract<FromDvm, { type: 'events' }>,
    link: DvmLink,
  ): void;
}

/** The DVM can no longer be used. */
export class DvmLost extends LaunchError {
  /** True if every member's port refused the connection, which shows that the DVM has ended. */
  readonly hasEnded: boolean;

  constructor(message: string, hasEnded = false) {
    super(message);
    this.hasEnded = hasEnded;
  }
}

/**
 * A connection to a DVM that outlives any one daemon. When its link ends it opens one to another daemon, and repeats
 * the calls that have no answer yet. So every call must be safe to make twice.
 */
export class DvmClient {
  readonly runtime: ClientRuntime;
  /** Resolves if the DVM is lost, and never after `close`. */
  readonly lost: Promise<DvmLost>;
  readonly #lose: (error: DvmLost) => void;
  readonly #dialer: DvmDialer;
  readonly #closing = new AbortController();
  readonly #calls = new Map<number, { readonly request: Request; readonly answer: Deferred<unknown> }>();
  readonly #rosterListeners = new Set<() => void>();
  /** These stay open for a while, because a daemon that is only slow would take a close for the client's death. */
  readonly #silentLinks = new Map<DvmLink, Timer | undefined>();
  #link: DvmLink | undefined;
  #subscriber: Subscriber | undefined;
  #roster!: Roster;
  /** How long it goes without any daemon before it gives up. */
  #patienceMs = 0;
  /** The last time that a daemon sent this client to another. */
  #redirection = { atMs: -Infinity, waitMs: 0 };
  /** Runs while its daemon is isolated. */
  #search: AbortController | undefined;
  #nextCall = 0;
  #loss: DvmLost | undefined;

  /** It begins on a link whose daemon speaks this version of the protocol. */
  constructor(dialer: DvmDialer, first: Reached) {
    const { promise, resolve } = deferred<DvmLost>();
    this.runtime = dialer.runtime;
    this.#dialer = dialer;
    this.lost = promise;
    this.#lose = resolve;
    this.#use(first);
  }

  get roster(): Roster {
    return this.#roster;
  }

  get isConnected(): boolean {
    return this.#link !== undefined;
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

  /** Returns false, and drops the message, while there is no link. */
  send(message: ToDvm): boolean {
    this.#link?.send(message);
    return this.#link !== undefined;
  }

  close(): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#search?.abort();
    for (const link of [this.#link, ...this.#silentLinks.keys()]) link?.close();
    for (const timer of this.#silentLinks.values()) timer?.cancel();
    this.#link = undefined;
  }

  #use({ link, welcome }: Reached): void {
    this.#link = link;
    this.#patienceMs = CLIENT_LIMITS.reconnectMs + (Number.isFinite(welcome.outageMs) ? welcome.outageMs : 0);
    this.#setRoster(welcome.roster);
    for (const [id, { request }] of this.#calls) link.send({ type: 'call', id, request });
    this.#subscriber?.connected(link);
    link.listen((message) => this.#heard(message, link));
    void link.ended.then((cause) => {
      if (cause === 'silent' && !this.#silentLinks.has(link)) this.#silentLinks.set(link, undefined);
      if (this.#link !== link) return;
      // Every other daemon would say the same again.
      if (link.fault !== undefined)
        this.#giveUp(new DvmLost(`the DVM sent a malformed message: ${link.fault}`));
      else void this.#reconnect(link, null);
    });
    for (const [silent, timer] of this.#silentLinks) {
      const close = (): void => {
        this.#silentLinks.delete(silent);
        silent.close();
      };
      this.#silentLinks.set(silent, timer ?? this.runtime.after(CLIENT_LIMITS.reconnectMs, close));
    }
  }

  #heard(message: FromDvm, link: DvmLink): void {
    switch (message.type) {
      case 'welcome':
      case 'pong':
        return;
      case 'roster':
        return this.#setRoster(message.roster);
      case 'answer':
        return this.#answered(message);
      case 'moved':
        link.close();
        return void this.#reconnect(link, message.address);
      default:
        return this.#subscriber?.heard(message, link);
    }
  }

  #answered({ id, value, error }: Extract<FromDvm, { type: 'answer' }>): void {
    const call = this.#calls.get(id);
    if (!call) return;
    this.#calls.delete(id);
    if (error !== null) return call.answer.reject(new LaunchError(error));
    const { type } = call.request;
    try {
      assertConforms<unknown>('the answer', fromDvmSchemas().answers[type], value);
      call.answer.resolve(value);
    } catch (fault) {
      call.answer.reject(new LaunchError(`the DVM's answer to ${type} is malformed: ${messageOf(fault)}`));
    }
  }

  #setRoster(roster: Roster): void {
    this.#roster = roster;
    if (roster.isolated) this.#search ??= this.#seekMajority();
    else this.#endSearch();
    for (const listener of this.#rosterListeners) listener();
  }

  async #reconnect(last: DvmLink, wanted: string | null): Promise<void> {
    const { signal } = this.#closing;
    const deadlineMs = this.runtime.now() + this.#patienceMs;
    let refusedSinceMs = this.#trustsRefusalsAfter(last) ? -Infinity : Infinity;
    const known = this.#roster.members.map(({ address }) => address);
    const members = [...new Set([wanted ?? [], known.filter((each) => each !== last.address), known].flat())];
    this.#link = undefined;
    this.#endSearch();
    for (
      await sleep(this.runtime, wanted === null ? CLIENT_LIMITS.restMs : this.#redirectionWaitMs());
      !signal.aborted;
      await sleep(this.runtime, CLIENT_LIMITS.restMs)
    ) {
      const found = await this.#dialer.first(members, signal);
      if (!Array.isArray(found)) return signal.aborted ? found.link.close() : this.#use(found);
      if (signal.aborted) return;
      const isRefused = found.every((end) => end === 'refused' || end === 'denied');
      refusedSinceMs = isRefused ? Math.min(refusedSinceMs, this.runtime.now()) : Infinity;
      if (this.runtime.now() - refusedSinceMs >= CLIENT_LIMITS.refusedMs)
        return this.#giveUp(new DvmLost('the DVM has ended', true));
      if (this.runtime.now() > deadlineMs)
        return this.#giveUp(
          new DvmLost(`no daemon of the DVM has answered for ${Math.round(this.#patienceMs / 1000)} s`),
        );
    }
  }

  /** An isolated daemon goes on naming a dead one, and two daemons can name each other until they agree. */
  #redirectionWaitMs(): number {
    const nowMs = this.runtime.now();
    const { atMs, waitMs } = this.#redirection;
    const isInARow = nowMs - atMs < waitMs + CLIENT_LIMITS.waveMs;
    this.#redirection = { atMs: nowMs, waitMs: isInARow ? Math.min(2 * waitMs, CLIENT_LIMITS.waveMs) : 1 };
    return this.#redirection.waitMs;
  }

  /** A firewall refuses as a closed port does. One daemon's end says nothing of those on other machines. */
  #trustsRefusalsAfter(last: DvmLink): boolean {
    const { stopping, members } = this.#roster;
    const machines = new Set(members.map(({ address }) => address.slice(0, address.lastIndexOf(':'))));
    return last.endedForSure && (stopping || machines.size === 1);
  }

  /**
   * An isolated daemon answers nothing that counts, and the others may be going on without it. Its link stays until
   * one of them is found, since all may be isolated, and this one still tells what it sees.
   */
  #seekMajority(): AbortController {
    const search = new AbortController();
    const { signal } = search;
    const tryOthers = async (): Promise<void> => {
      const isolated = this.#link;
      const others = this.#roster.members.flatMap(({ address }) =>
        address === isolated?.address ? [] : address,
      );
      if (!isolated || others.length === 0) return;
      const found = await this.#dialer.first(others, signal, ({ roster }) => !roster.isolated);
      if (Array.isArray(found)) {
        if (!signal.aborted) tryLater();
        return;
      }
      if (signal.aborted) return found.link.close();
      isolated.leave();
      this.#silentLinks.set(isolated, undefined);
      this.#use(found);
    };
    let timer: Timer | undefined;
    const tryLater = (): Timer => (timer = this.runtime.after(CLIENT_LIMITS.waveMs, () => void tryOthers()));
    signal.addEventListener('abort', () => timer?.cancel());
    tryLater();
    return search;
  }

  #endSearch(): void {
    this.#search?.abort();
    this.#search = undefined;
  }

  #giveUp(loss: DvmLost): void {
    this.#loss = loss;
    for (const { answer } of this.#calls.values()) answer.reject(loss);
    this.#calls.clear();
    this.#lose(loss);
  }
}
