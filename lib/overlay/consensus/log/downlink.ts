import type { Core } from '../../core.ts';
import { Call } from '../../link/call.ts';
import type { Channel } from '../../link/channel.ts';
import { Hop } from '../../link/hop.ts';
import { compareViews, type Roster, type Slot } from '../membership/roster.ts';
import type { Position } from '../../wire/messages.ts';
import { NO_STATUS, readStatus, type Status } from './status.ts';

/** A parent's link to one child: the log goes down it, and the child's status comes up. */
export class Downlink {
  readonly call: Call;
  readonly hop = new Hop();
  readonly #core: Core;
  /** The child has, or has been sent, the log up to here. */
  #fed = 0;
  #commitSent: Buffer | undefined;
  #reported: { term: number; epoch: number; status: Status } | undefined;

  constructor(core: Core, child: Slot, channel: Channel | undefined) {
    this.#core = core;
    this.call = new Call(
      core,
      child,
      'adopt',
      {
        connected: (connection, position) => this.#connected(connection, position),
        disconnected: () => this.hop.detach(),
        message: (message) => {
          if (message.type !== 'status') return;
          const { term, epoch } = message;
          this.#reported = { term, epoch, status: readStatus(message, core.clock.now()) };
          core.loop.wake();
        },
        frame: (frame) => core.router.receive(frame, child.rank),
        heartbeat: () => ({ pulse: core.lease.pulse, vouchedAtMs: core.lease.inheritedAtMs }),
      },
      { channel },
    );
  }

  statusIn(view: Roster): Status {
    const reported = this.#reported;
    const status = reported && compareViews(reported, view) === 0 ? reported.status : NO_STATUS;
    if (!this.call.troubled) return status;
    const { peer, heardAtMs, everHeard } = this.call;
    return {
      ...status,
      pulse: Infinity,
      edges: [{ child: peer.rank, sinceMs: heardAtMs, heard: everHeard }],
    };
  }

  /** Sends the new entries, and then `commit` unless the child has it. */
  feed(commit: Buffer | undefined): void {
    const { channel } = this.call;
    if (!channel) return;
    for (const { index, frame } of this.#core.log.after(this.#fed)) {
      channel.send(frame, 'log');
      this.#fed = index;
    }
    if (commit && commit !== this.#commitSent) channel.send(commit, 'log');
    this.#commitSent = commit;
  }

  #connected(channel: Channel, position: Position): void {
    this.#fed = this.#core.log.sharedWith(position);
    this.#commitSent = undefined;
    if (this.hop.attach(channel)) this.#core.mend(this.call.peer.rank);
  }
}
