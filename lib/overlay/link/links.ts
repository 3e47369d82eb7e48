import type { Bye, Hello, Identity, Position } from '../wire/messages.ts';
import type { Channel } from './channel.ts';
import { InboundLink, type InboundLinkDeps, type InboundLinkOwner } from './inbound-link.ts';
import {
  type Callee,
  OutboundLink,
  type OutboundLinkDeps,
  type OutboundLinkOptions,
  type OutboundLinkOwner,
} from './outbound-link.ts';
import type { Timekeeping } from './timekeeping.ts';

export interface LinksDeps extends Timekeeping {
  readonly self: Identity;
  /** A hello names the caller's newest view, and an accept says how far the callee's log goes. */
  readonly log: {
    readonly tip: { readonly term: number; readonly epoch: number };
    readonly position: Position;
  };
  addressOf(callee: Callee): string;
  /** Gives a joiner the overlay's state. */
  sendSnapshot(channel: Channel): void;
  holdsLease(): boolean;
  /** A bye may concern the whole daemon, whichever link it came on. */
  heardBye(bye: Bye): void;
}

function identityOf({ rank, incarnation, nonce }: Identity): Identity {
  return { rank, incarnation, nonce };
}

/** All of one daemon's links to other members: it opens them, keeps their keepalives going, and closes them. */
export class Links {
  readonly #deps: LinksDeps;
  readonly #outbound = new Set<OutboundLink>();
  readonly #inbound = new Set<InboundLink>();
  readonly #outboundDeps: OutboundLinkDeps;
  readonly #inboundDeps: InboundLinkDeps;
  #helloSerial = 0;

  constructor(deps: LinksDeps) {
    this.#deps = deps;
    this.#outboundDeps = {
      ...deps,
      hello: (purpose, callee) => this.#hello(purpose, callee),
      closed: (link) => this.#outbound.delete(link),
    };
    this.#inboundDeps = { ...deps, closed: (link) => this.#inbound.delete(link) };
  }

  dial(
    callee: Callee,
    purpose: Hello['purpose'],
    owner: OutboundLinkOwner,
    options: OutboundLinkOptions = {},
  ): OutboundLink {
    const link = new OutboundLink(this.#outboundDeps, callee, purpose, owner, options);
    this.#outbound.add(link);
    return link;
  }

  accept(channel: Channel, hello: Hello, owner: InboundLinkOwner): InboundLink {
    const { log, loop } = this.#deps;
    const link = new InboundLink(this.#inboundDeps, channel, hello.from, owner);
    this.#inbound.add(link);
    channel.tell({ type: 'accept', position: log.position, clockMs: loop.runtime.now() });
    return link;
  }

  /** To be called every `tickMs`. */
  tick(): void {
    for (const link of this.#outbound) link.tick();
    // A living caller would have dialled again long before this.
    for (const link of this.#inbound) if (link.quietMs > 2 * this.#deps.timing.timeoutMs) link.close();
  }

  dismissCallers(isUnwanted: (caller: Identity) => boolean, lastWord: Bye): void {
    for (const link of this.#inbound) if (isUnwanted(link.caller)) link.close(lastWord);
  }

  /** `lastWordFor` is told whether the other end has been answering. Without a last word it sees a broken link. */
  closeAll(lastWordFor: (responsive: boolean) => Bye | undefined): void {
    for (const link of this.#outbound) link.close(lastWordFor(link.responsive) ?? null);
    for (const link of this.#inbound) link.close(lastWordFor(link.responsive));
  }

  #hello(purpose: Hello['purpose'], callee: Callee): Hello {
    const { self, log } = this.#deps;
    const { term, epoch } = log.tip;
    const serial = ++this.#helloSerial;
    return { type: 'hello', purpose, from: identityOf(self), to: identityOf(callee), term, epoch, serial };
  }
}
