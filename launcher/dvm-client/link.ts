import { hostname } from 'node:os';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import { DVM_PATH, type FromDvm, type ToDvm, type Welcome } from '../../daemon/dvm/protocol.ts';
import { isLoopback } from '../../daemon/transport/addresses.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { formatAddress, parseAddress } from '../../lib/address.ts';
import { deferred } from '../../lib/promises.ts';
import type { Connection, EndCause } from '../../lib/runtime.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { CLIENT_LIMITS } from './limits.ts';

export type LinkEnd = EndCause | 'silent';

/** A client's connection to one daemon. */
export class Link {
  readonly address: string;
  /** Undefined if the link ends first. */
  readonly welcome: Promise<Welcome | undefined>;
  readonly ended: Promise<LinkEnd>;
  readonly #connection: Connection;
  readonly #end: (cause: LinkEnd) => void;
  /** Messages wait here for `listen`. */
  readonly #early: FromDvm[] = [];
  #listener: (message: FromDvm) => void = (message) => void this.#early.push(message);
  #timer: NodeJS.Timeout;
  #missedPings = 0;

  constructor(dialer: SocketDialer, address: string) {
    const welcome = deferred<Welcome | undefined>();
    const ended = deferred<LinkEnd>();
    this.address = address;
    this.welcome = welcome.promise;
    this.ended = ended.promise;
    this.#end = (cause) => {
      clearTimeout(this.#timer);
      this.#listener = () => {};
      welcome.resolve(undefined);
      ended.resolve(cause);
    };
    // In ticks, so that a client that is stopped or starved does not blame the daemon.
    let ticks = 0;
    const deadline = setInterval(() => {
      if (++ticks > CLIENT_LIMITS.connectTicks) this.close('silent');
    }, CLIENT_LIMITS.connectTickMs);
    this.#timer = deadline;
    const received = (bytes: Uint8Array): void => {
      const message = decode(bytes);
      this.#missedPings = 0;
      if (!message) this.close('broken');
      else if (message.type !== 'welcome') this.#listener(message);
      else if (this.#timer === deadline) {
        this.#startPinging(message.silenceMs);
        welcome.resolve(message);
      }
    };
    this.#connection = dialer.dial(
      address,
      { opened() {}, drained() {}, received, ended: this.#end },
      DVM_PATH,
    );
  }

  listen(listener: (message: FromDvm) => void): void {
    this.#listener = listener;
    // One of them may end the link.
    for (const message of this.#early.splice(0)) this.#listener(message);
  }

  send(message: ToDvm): void {
    this.#connection.send(encodePayload(message));
  }

  close(cause: LinkEnd = 'broken'): void {
    this.#end(cause);
    this.#connection.abort();
  }

  /**
   * Silence is counted in pings, so that a pause of this process is not held against the daemon. A silent link
   * stays open, because a daemon that is only slow would take its close for the death of the client.
   */
  #startPinging(dvmSilenceMs: number): void {
    const { minSilenceMs, maxSilenceMs, pingsInSilence } = CLIENT_LIMITS;
    const silenceMs = Math.min(Math.max(dvmSilenceMs || 0, minSilenceMs), maxSilenceMs);
    clearTimeout(this.#timer);
    this.#timer = setInterval(() => {
      if (this.#missedPings++ < pingsInSilence) this.send({ type: 'ping' });
      else this.#end('silent');
    }, silenceMs / pingsInSilence);
  }
}

function decode(bytes: Uint8Array): FromDvm | undefined {
  try {
    return decodePayload(bytes) as FromDvm;
  } catch {
    return undefined;
  }
}

/** Opens links to the members of one DVM. */
export class Switchboard {
  readonly #dialer: SocketDialer;
  readonly #homeHosts: readonly string[];

  constructor({ secret, home }: Contact) {
    this.#dialer = new SocketDialer(secret);
    this.#homeHosts = home.name === hostname() ? [] : home.addresses;
  }

  /**
   * Dials the members in order, the next as soon as one fails or is slow, and gives the first that answers.
   * If none does, it gives how each attempt ended.
   */
  first(
    members: readonly string[],
    signal?: AbortSignal,
  ): Promise<{ link: Link; welcome: Welcome } | LinkEnd[]> {
    const addresses = members.flatMap((member) => this.#waysTo(member));
    const links: Link[] = [];
    const ends: LinkEnd[] = [];
    let stagger: NodeJS.Timeout | undefined;
    let isOver = false;
    return new Promise((resolve) => {
      const finish = (winner?: { link: Link; welcome: Welcome }): void => {
        if (isOver) return;
        isOver = true;
        clearTimeout(stagger);
        signal?.removeEventListener('abort', abort);
        for (const link of links) if (link !== winner?.link) link.close();
        resolve(winner ?? [...ends]);
      };
      const abort = (): void => finish();
      const dialNext = (): void => {
        const address = addresses[links.length];
        if (isOver || address === undefined) return;
        const link = new Link(this.#dialer, address);
        links.push(link);
        void link.welcome.then(async (welcome) => {
          if (welcome) return finish({ link, welcome });
          if (ends.push(await link.ended) === addresses.length) finish();
          dialNext();
        });
      };
      // Slowly at first: a DVM that is slow because it is busy must not get a handshake at every member.
      const wave = (count: number, waitMs: number): void => {
        for (let dialled = 0; dialled < count; dialled++) dialNext();
        stagger = setTimeout(
          () => wave(waitMs === CLIENT_LIMITS.staggerMs ? 1 : count * 2, CLIENT_LIMITS.waveMs),
          waitMs,
        );
      };
      signal?.addEventListener('abort', abort);
      if (signal?.aborted) finish();
      else wave(1, CLIENT_LIMITS.staggerMs);
    });
  }

  /** The daemons on the DVM's home machine know themselves only as loopback. */
  #waysTo(member: string): string[] {
    const { host, port } = parseAddress(member);
    if (!isLoopback(host) || this.#homeHosts.length === 0) return [member];
    return this.#homeHosts.map((each) => formatAddress(each, port));
  }
}
