import type { Channel } from '../../link/channel.ts';
import type { InboundLink } from '../../link/inbound-link.ts';
import type { Links } from '../../link/links.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { bye, type Hello } from '../../wire/messages.ts';
import type { RootWatch } from '../election/root-watch.ts';
import type { Term } from '../election/term.ts';
import type { Log } from './log.ts';
import type { Replicator } from './replicator.ts';
import { writeStatus } from './status.ts';

export interface DirectFeedDeps extends Pick<Timekeeping, 'loop' | 'clock'> {
  readonly links: Pick<Links, 'accept'>;
  readonly log: Pick<Log, 'tip'>;
  readonly term: Pick<Term, 'promised' | 'raise'>;
  readonly rootWatch: Pick<RootWatch, 'heard'>;
  readonly replicator: Pick<Replicator, 'receive' | 'receiveCommit' | 'progress'>;
}

/** A member's end of the link on which the root sends it the log while the tree does not: see root/bypass.ts. */
export class DirectFeed {
  readonly #deps: DirectFeedDeps;
  #link: InboundLink | undefined;
  /** The last status that was sent, as JSON. */
  #told = '';

  constructor(deps: DirectFeedDeps) {
    this.#deps = deps;
  }

  accept(channel: Channel, hello: Hello): void {
    const { links, loop, term, replicator, rootWatch } = this.#deps;
    if (hello.term < term.promised) return channel.close(bye('superseded'));
    term.raise(hello.term);
    this.drop();
    this.#told = '';
    this.#link = links.accept(channel, hello, {
      message: (message) => {
        if (message.type === 'commit') replicator.receiveCommit(message);
      },
      frame: (frame) => {
        rootWatch.heard();
        replicator.receive(frame);
      },
      ended: () => (this.#link = undefined),
    });
    loop.wake();
  }

  drop(): void {
    this.#link?.close(bye('superseded'));
  }

  /** Tells the root how far this daemon has come, if that has changed. It says nothing of its subtree. */
  report(): void {
    if (!this.#link) return;
    const { log, clock, replicator } = this.#deps;
    const own = { ...replicator.progress, unreported: [], pulse: null, edges: [] };
    const status = writeStatus(own, log.tip, clock.now());
    const summary = JSON.stringify(status);
    if (summary !== this.#told) this.#link.channel.tell(status);
    this.#told = summary;
  }
}
