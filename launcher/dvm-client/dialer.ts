import { hostname } from 'node:os';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import { isLoopback } from '../../daemon/transport/addresses.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { formatAddress, parseAddress } from '../../lib/address.ts';
import type { Welcome } from '../../lib/jobs/serving/protocol.ts';
import { DvmLink, type LinkEnd } from './dvm-link.ts';
import { CLIENT_LIMITS } from './limits.ts';

/** Opens links to the members of one DVM. */
export class DvmDialer {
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
  ): Promise<{ link: DvmLink; welcome: Welcome } | LinkEnd[]> {
    const addresses = members.flatMap((member) => this.#waysTo(member));
    const links: DvmLink[] = [];
    const ends: LinkEnd[] = [];
    let stagger: NodeJS.Timeout | undefined;
    let isOver = false;
    return new Promise((resolve) => {
      const finish = (winner?: { link: DvmLink; welcome: Welcome }): void => {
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
        const link = new DvmLink(this.#dialer, address);
        links.push(link);
        void link.welcome.then(async (welcome) => {
          if (welcome) return finish({ link, welcome });
          if (ends.push(await link.ended) === addresses.length) finish();
          dialNext();
        });
      };
      // The waves start small, because a DVM that is slow under load must not get a handshake at every member.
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

  /** The daemons on the machine where the DVM was started advertise loopback, so other machines dial its addresses. */
  #waysTo(member: string): string[] {
    const { host, port } = parseAddress(member);
    if (!isLoopback(host) || this.#homeHosts.length === 0) return [member];
    return this.#homeHosts.map((each) => formatAddress(each, port));
  }
}
