import type { Bye, Hello, Identity, Message, Position } from '../wire/messages.ts';
import type { Channel } from './channel.ts';
import { Deaths } from './deaths.ts';
import { Dialer } from './dialer.ts';
import { InboundLink, type InboundLinkDeps, type InboundLinkOwner } from './inbound-link.ts';
import { Lifelines, type LifelinesDeps } from './lifelines.ts';
import {
  type Callee,
  OutboundLink,
  type OutboundLinkDeps,
  type OutboundLinkOptions,
  type OutboundLinkOwner,
} from './outbound-link.ts';
import { AddressProbe } from './probe.ts';
import type { Timekeeping } from './timekeeping.ts';

export interface LinksDeps
  extends Timekeeping,
    Pick<OutboundLinkDeps, 'outageMs' | 'trustsLongRefusals'>,
    Pick<LifelinesDeps, 'awaitsRepair'> {
  readonly self: Identity;
  /** A hello names the caller's newest view, and an accept says how far the callee's log goes. */
  readonly log: {
    readonly overlay: string;
    readonly tip: { readonly term: number; readonly epoch: number };
    readonly position: Position;
  };
  addressOf(callee: Callee): string;
  /** Gives a joiner the overlay's state. */
  sendSnapshot(channel: Channel): void;
  holdsLease(): boolean;
  /** Undefined unless the daemon is in the newest view. */
  member(daemon: Identity): Callee | undefined;
  /** Whether the daemon has been removed so surely that no majority will count it again. */
  isForgotten(daemon: Identity): boolean;
  /** A bye may concern the whole daemon, whichever link it came on. */
  heardBye(bye: Bye): void;
}

function identityOf({ rank, incarnation, nonce }: Identity): Identity {
  return { rank, incarnation, nonce };
}

/** All of one daemon's links to other members: it opens them, keeps their keepalives going, and closes them. */
export class Links {
  readonly lifelines: Lifelines;
  readonly #deps: LinksDeps;
  readonly #deaths: Deaths;
  /** The deaths that were last told on each connection. */
  readonly #told = new WeakMap<Channel, readonly Identity[]>();
  readonly #outbound = new Set<OutboundLink>();
  readonly #inbound = new Set<InboundLink>();
  readonly #outboundDeps: OutboundLinkDeps;
  readonly #inboundDeps: InboundLinkDeps;
  #helloSerial = 0;

  constructor(deps: LinksDeps) {
    this.#deps = deps;
    const deaths = (this.#deaths = new Deaths(deps));
    const hello: OutboundLinkDeps['hello'] = (purpose, callee) => this.hello(purpose, callee);
    this.lifelines = new Lifelines({ ...deps, deaths, hello, accept: () => this.#acceptance() });
    this.#outboundDeps = {
      ...deps,
      deaths,
      hello,
      lifelines: this.lifelines,
      closed: (link) => this.#outbound.delete(link),
    };
    this.#inboundDeps = { ...deps, deaths, closed: (link) => this.#inbound.delete(link) };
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
    const link = new InboundLink(this.#inboundDeps, channel, hello, owner);
    this.#inbound.add(link);
    channel.tell(this.#acceptance());
    return link;
  }

  probe({ nonce, address }: Pick<Callee, 'nonce' | 'address'>): AddressProbe {
    // A joiner has no rank yet, and no member's incarnation is 0.
    const hello = this.hello('probe', { rank: 0, incarnation: 0, nonce, address });
    return new AddressProbe(this.#deps, address, hello);
  }

  /** Dials until somebody answers or the caller stops it, only to say this. It listens to nothing in return. */
  leaveWord(callee: Callee, word: Bye): Dialer {
    const dialer: Dialer = new Dialer(this.#deps, this.#deps.addressOf(callee), {
      opened: (channel) => {
        dialer.stop();
        channel.tell(this.hello('lifeline', callee));
        channel.close(word);
      },
      failed: () => {},
    });
    dialer.start();
    return dialer;
  }

  /** Passes witnessed deaths on towards those who decide: up the tree, and both ways on the links outside it. */
  shareDeaths(): void {
    this.#deaths.prune();
    const daemons = this.#deaths.toShare;
    if (daemons.length === 0) return;
    const outside = [...this.#outbound].filter(({ purpose }) => purpose !== 'adopt');
    for (const { channel } of [...this.#inbound, ...outside]) {
      if (!channel || this.#told.get(channel) === daemons) continue;
      this.#told.set(channel, daemons);
      channel.tell({ type: 'dead', daemons });
    }
  }

  /** To be called every `tickMs`. */
  tick(): void {
    for (const link of this.#outbound) link.tick();
    // A living caller would have dialled again long before this.
    for (const link of this.#inbound) if (link.quietMs > 2 * this.#deps.timing.timeoutMs) link.close();
  }

  dismissCallers(isUnwanted: (hello: Hello) => boolean, lastWord: Bye): void {
    for (const link of this.#inbound) if (isUnwanted(link.hello)) link.close(lastWord);
  }

  /** `lastWordFor` is told whether the other end has been answering. Without a last word it sees a broken link. */
  closeAll(lastWordFor: (responsive: boolean) => Bye | undefined): void {
    for (const link of this.#outbound) link.close(lastWordFor(link.responsive) ?? null);
    for (const link of this.#inbound) link.close(lastWordFor(link.responsive));
  }

  hello(purpose: Hello['purpose'], callee: Callee): Hello {
    const { self, log } = this.#deps;
    const { term, epoch } = log.tip;
    const serial = ++this.#helloSerial;
    const [from, to] = [identityOf(self), identityOf(callee)];
    return { type: 'hello', purpose, overlay: log.overlay, from, to, term, epoch, serial };
  }

  #acceptance(): Message {
    const { log, loop } = this.#deps;
    return { type: 'accept', position: log.position, clockMs: loop.runtime.now() };
  }
}
