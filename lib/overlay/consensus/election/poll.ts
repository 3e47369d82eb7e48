import type { Links } from '../../link/links.ts';
import type { Callee, OutboundLink } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { encodeMessage, type PeerStatus, type Request } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { Lease } from '../membership/lease.ts';
import type { Excused } from './excused.ts';
import type { RootWatch } from './root-watch.ts';

export interface PollDeps extends Pick<Timekeeping, 'loop' | 'clock'> {
  readonly links: Pick<Links, 'dial'>;
  readonly log: Pick<Log, 'position'>;
  readonly lease: Pick<Lease, 'valid'>;
  readonly rootWatch: Pick<RootWatch, 'presumedSilenceMs'>;
  readonly excused: Pick<Excused, 'add'>;
  /** Takes an entry that was fetched. */
  receiveEntry(frame: Buffer): void;
}

/** A link to another member during a search for a root, with the latest thing that each end has said. */
export class PolledPeer {
  readonly link: OutboundLink;
  readonly #deps: PollDeps;
  #status: PeerStatus | undefined;
  #leaving = false;
  #request: Buffer | undefined;
  #fetching = false;

  constructor(deps: PollDeps, peer: Callee) {
    this.#deps = deps;
    this.link = deps.links.dial(
      peer,
      'seek',
      {
        connected: (channel) => {
          if (this.#request) channel.send(this.#request, 'control');
        },
        disconnected: () => {
          this.#status = undefined;
          this.#fetching = false;
        },
        message: (message) => {
          if (message.type === 'standing') this.#hear(message.standing);
        },
        frame: (frame) => deps.receiveEntry(frame),
      },
      { quietSinceMs: deps.clock.now() - deps.rootWatch.presumedSilenceMs },
    );
  }

  /** Undefined unless the peer is answering. */
  get status(): PeerStatus | undefined {
    return this.link.responsive ? this.#status : undefined;
  }

  /** Set if the peer will never vote again. */
  get departure(): 'gone' | 'left' | undefined {
    if (this.#leaving) return 'left';
    return this.link.gone ? 'gone' : undefined;
  }

  /** Sends an encoded request unless it is the one sent last, and sends it again on each new connection. */
  ask(frame: Buffer): void {
    if (this.#request?.equals(frame)) return;
    this.#request = frame;
    this.link.channel?.send(frame, 'control');
  }

  /** Asks for the entries that this daemon lacks, once for each status that the peer has sent. */
  fetch(): void {
    if (!this.#fetching) this.link.channel?.tell({ type: 'fetch', position: this.#deps.log.position });
    this.#fetching = true;
  }

  #hear(status: PeerStatus): void {
    const { lease, loop } = this.#deps;
    if (status.role === 'leaving' && !this.#leaving && lease.valid)
      this.#deps.excused.add(this.link.peer.nonce);
    this.#leaving = status.role === 'leaving';
    this.#status = status;
    this.#fetching = false;
    loop.wake();
  }
}

/**
 * The links of a search for a root. In each turn the search names the peers that it wants to hear from, and then ends
 * the step. Links to new peers are dialled, and links that were not named are closed.
 */
export class Poll {
  readonly #deps: PollDeps;
  readonly #peers = new Map<string, PolledPeer>();
  #wanted = new Set<PolledPeer>();

  constructor(deps: PollDeps) {
    this.#deps = deps;
  }

  want(member: Callee): PolledPeer {
    const peer = this.#peers.get(member.nonce) ?? new PolledPeer(this.#deps, member);
    this.#peers.set(member.nonce, peer);
    this.#wanted.add(peer);
    if (peer.link.gone?.excused || peer.link.presumedDead) this.#deps.excused.add(member.nonce);
    return peer;
  }

  /** Makes the request of every peer that was wanted in this step. Without a request, it closes all links. */
  endStep(request: Request | undefined): void {
    const frame = request && encodeMessage({ type: 'request', request });
    for (const [nonce, peer] of this.#peers) {
      if (frame && this.#wanted.has(peer)) peer.ask(frame);
      else {
        peer.link.close();
        this.#peers.delete(nonce);
      }
    }
    this.#wanted = new Set();
  }

  /** Returns the links, which from now on are the caller's to close. */
  release(): OutboundLink[] {
    const links = Array.from(this.#peers.values(), ({ link }) => link);
    this.#peers.clear();
    return links;
  }
}
