import type { Channel } from '../../link/channel.ts';
import { Hop } from '../../link/hop.ts';
import type { Links } from '../../link/links.ts';
import type { Callee, OutboundLink } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { bye, type Position } from '../../wire/messages.ts';
import type { Lease } from '../membership/lease.ts';
import { compareViews, type Roster } from '../membership/roster.ts';
import type { Log } from './log.ts';
import { readStatus, type Status, unreportedStatus } from './status.ts';

export interface DownlinkDeps extends Pick<Timekeeping, 'loop' | 'clock'> {
  readonly links: Pick<Links, 'dial' | 'lifelines'>;
  readonly log: Pick<Log, 'after' | 'sharedWith' | 'hasOutrun'>;
  readonly lease: Pick<Lease, 'pulse' | 'heartbeatFor'>;
  receiveRouted(frame: Buffer, neighbour: number): void;
  /** The link is back on a new connection, and the old one may have lost frames. */
  linkMended(neighbour: number): void;
}

/**
 * A parent's link to one child: the log goes down it, and the child's status comes up. The root also opens one to
 * `feed` a member that the tree does not reach. That one carries no routed frames, and renews no lease.
 */
export class Downlink {
  readonly link: OutboundLink;
  readonly hop = new Hop();
  readonly #deps: DownlinkDeps;
  /** The child has, or has been sent, the log up to here. */
  #sentIndex = 0;
  #sentCommit: Buffer | undefined;
  #reported: { term: number; epoch: number; status: Status } | undefined;

  constructor(deps: DownlinkDeps, child: Callee, purpose: 'adopt' | 'feed', joinChannel?: Channel) {
    this.#deps = deps;
    this.link = deps.links.dial(
      child,
      purpose,
      {
        connected: (channel, position) => this.#connected(channel, position),
        disconnected: () => this.hop.detach(),
        message: (message) => {
          if (message.type !== 'status') return;
          const { term, epoch } = message;
          this.#reported = { term, epoch, status: readStatus(message, deps.clock.now()) };
          deps.loop.wake();
        },
        frame: (frame) => deps.receiveRouted(frame, child.rank),
        ...(purpose === 'adopt' && { heartbeat: () => deps.lease.heartbeatFor(child) }),
      },
      { channel: joinChannel },
    );
  }

  statusIn(view: Roster): Status {
    const reported = this.#reported;
    const { peer, heardAtMs, everHeard } = this.link;
    const status =
      reported && compareViews(reported, view) === 0 ? reported.status : unreportedStatus(peer.rank);
    if (!this.link.troubled) return status;
    // The root checks on the daemons below a broken edge itself, so they must not hold the merged pulse back.
    return {
      ...status,
      pulse: Infinity,
      edges: [{ child: peer.rank, sinceMs: heardAtMs, heard: everHeard }],
    };
  }

  /** Sends the new entries, and then `commit` unless the child has it. */
  feed(commit: Buffer | undefined): void {
    const { channel } = this.link;
    if (!channel) return;
    for (const { index, frame } of this.#deps.log.after(this.#sentIndex)) {
      channel.send(frame, 'log');
      this.#sentIndex = index;
    }
    if (commit && commit !== this.#sentCommit) channel.send(commit, 'log');
    this.#sentCommit = commit;
  }

  #connected(channel: Channel, position: Position): void {
    if (this.#deps.log.hasOutrun(position)) channel.tell(bye('behind'));
    this.#sentIndex = this.#deps.log.sharedWith(position);
    this.#sentCommit = undefined;
    const { peer, purpose } = this.link;
    if (purpose === 'adopt' && !channel.sameMachine) this.#deps.links.lifelines.holdTo(peer);
    if (this.hop.attach(channel)) this.#deps.linkMended(peer.rank);
  }
}
