import type { Timer } from '../../runtime.ts';
import type { Welcome } from '../serving/protocol.ts';
import { DvmLink, type LinkEnd } from './dvm-link.ts';
import { CLIENT_LIMITS } from './limits.ts';
import type { ClientRuntime } from './runtime.ts';

/** A link on which the daemon has answered. */
export interface Reached {
  readonly link: DvmLink;
  readonly welcome: Welcome;
}

/** Opens links to the members of one DVM. */
export class DvmDialer {
  readonly runtime: ClientRuntime;

  constructor(runtime: ClientRuntime) {
    this.runtime = runtime;
  }

  /**
   * Dials the members in order, the next as soon as one fails or is slow, and gives the first that answers.
   * If none does, it gives how each attempt ended. One whose welcome does not `suit` counts as broken.
   */
  first(
    members: readonly string[],
    signal?: AbortSignal,
    suits?: (welcome: Welcome) => boolean,
  ): Promise<Reached | LinkEnd[]> {
    const addresses = members.flatMap((member) => this.runtime.waysTo(member));
    const links: DvmLink[] = [];
    const ends: LinkEnd[] = [];
    let stagger: Timer | undefined;
    let isOver = false;
    return new Promise((resolve) => {
      const finish = (winner?: Reached): void => {
        if (isOver) return;
        isOver = true;
        stagger?.cancel();
        signal?.removeEventListener('abort', abort);
        for (const link of links) if (link !== winner?.link) link.close();
        resolve(winner ?? [...ends]);
      };
      const abort = (): void => finish();
      const dialNext = (): void => {
        const address = addresses[links.length];
        if (isOver || address === undefined) return;
        const link = new DvmLink(this.runtime, address);
        links.push(link);
        void link.welcome.then(async (welcome) => {
          if (welcome && (suits?.(welcome) ?? true)) return finish({ link, welcome });
          if (welcome) link.close();
          if (ends.push(await link.ended) === addresses.length) finish();
          dialNext();
        });
      };
      // The waves start small, because a DVM that is slow under load must not get a handshake at every member.
      const wave = (count: number, waitMs: number): void => {
        for (let dialled = 0; dialled < count; dialled++) dialNext();
        stagger = this.runtime.after(waitMs, () =>
          wave(waitMs === CLIENT_LIMITS.staggerMs ? 1 : count * 2, CLIENT_LIMITS.waveMs),
        );
      };
      signal?.addEventListener('abort', abort);
      if (signal?.aborted) finish();
      else wave(1, CLIENT_LIMITS.staggerMs);
    });
  }
}
