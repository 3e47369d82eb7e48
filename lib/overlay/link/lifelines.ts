import { type Bye, bye, type Hello, type Identity, type Message } from '../wire/messages.ts';
import { Channel, type ChannelEnd } from './channel.ts';
import type { Deaths } from './deaths.ts';
import { Dialer } from './dialer.ts';
import type { Callee } from './outbound-link.ts';
import type { Timekeeping } from './timekeeping.ts';

/** Well below the few minutes after which NATs and load balancers forget an idle connection. */
const IDLE_MS = 60_000;
/** The longest that a lifeline waits for a repair to end, in grace periods. A kill in that time may go unproved. */
const REPAIR_GRACES = 1 / 16;

export interface LifelinesDeps extends Timekeeping {
  readonly deaths: Pick<Deaths, 'witness'>;
  addressOf(callee: Callee): string;
  hello(purpose: Hello['purpose'], callee: Callee): Hello;
  accept(): Message;
  heardBye(bye: Bye): void;
  /** Undefined unless the daemon is in the newest view. */
  member(daemon: Identity): Callee | undefined;
  /** Whether the daemon is an old member, and some members have yet to get the newest view. */
  awaitsRepair(daemon: Identity): boolean;
}

interface Lifeline {
  readonly peer: Identity;
  readonly channel: Channel;
  state: 'dialling' | 'greeting' | 'open';
  /** Called if the peer's machine stops answering probes. */
  silent?: () => void;
}

/**
 * A lifeline is a second connection between a parent and a child on different machines, and carries nothing.
 *
 * When a process dies, its kernel closes such a connection in good order, whereas it resets one that has unread data.
 * A firewall forges resets and refusals but no orderly close, and a living daemon always says bye first. So a lifeline
 * that closes without a bye, and a refused dial after it, prove a death. The dial rules out a proxy that has restarted.
 */
export class Lifelines {
  readonly #deps: LifelinesDeps;
  /** Both are by the peer's nonce. */
  readonly #toChildren = new Map<string, Lifeline>();
  readonly #fromParents = new Map<string, Lifeline>();
  readonly #postponed = new Map<string, Callee>();
  #everHeld = false;

  constructor(deps: LifelinesDeps) {
    this.#deps = deps;
  }

  /** Whether any parent has ever held a lifeline to this daemon, and has read all that came on it. */
  get everHeld(): boolean {
    return this.#everHeld;
  }

  /** To be called whenever the link to a child connects. A repair goes first, since a handshake would slow it. */
  holdTo(child: Callee): void {
    const deps = this.#deps;
    if (!deps.awaitsRepair(child)) return this.#dial(child);
    this.#postponed.set(child.nonce, child);
    deps.loop.after(REPAIR_GRACES * deps.timing.graceMs, () => {
      if (this.#postponed.has(child.nonce)) this.#dial(child);
    });
  }

  #dial(child: Callee): void {
    const deps = this.#deps;
    const lines = this.#toChildren;
    this.#postponed.delete(child.nonce);
    if (lines.get(child.nonce)?.state === 'open') return;
    this.#release(lines, child.nonce);
    const channel: Channel = new Channel(deps.loop, deps.addressOf(child), {
      opened: () => {
        line.state = 'greeting';
        channel.probeHost(IDLE_MS);
        channel.tell(deps.hello('lifeline', child));
      },
      message: ({ type }) => {
        if (type !== 'accept') return this.#release(lines, child.nonce);
        line.state = 'open';
        channel.tell({ type: 'held' });
      },
      ended: (cause) => {
        this.#ended(lines, line, cause);
        if (line.state === 'open') this.#holdAgainLater(child);
      },
    });
    const line: Lifeline = { peer: child, channel, state: 'dialling' };
    lines.set(child.nonce, line);
  }

  accept(channel: Channel, { from }: Hello): void {
    const lines = this.#fromParents;
    const line: Lifeline = { peer: from, channel, state: 'open' };
    this.#release(lines, from.nonce);
    lines.set(from.nonce, line);
    channel.handOver({
      message: (message) => {
        if (message.type === 'held') return void (this.#everHeld = true);
        this.#release(lines, from.nonce);
        if (message.type === 'bye') this.#deps.heardBye(message);
      },
      ended: (cause) => {
        if (channel.timedOut) line.silent?.();
        this.#ended(lines, line, cause);
      },
    });
    channel.tell(this.#deps.accept());
  }

  /** TCP probes only a connection that has no unacknowledged data, which a lifeline never has. */
  probeParent({ nonce }: Identity, idleMs: number | null, silent: () => void): void {
    const line = this.#fromParents.get(nonce);
    if (!line) return;
    line.silent = silent;
    line.channel.probeHost(idleMs);
  }

  isOpenTo({ nonce }: Identity): boolean {
    return this.#toChildren.get(nonce)?.state === 'open' || this.#fromParents.has(nonce);
  }

  /**
   * To be called in a stable view. Dials the postponed lifelines, and ends those to daemons that are no longer children
   * and from daemons that are no longer members. An evicted child that wakes up finds the news waiting, even if the
   * overlay has ended since.
   */
  settle(isChild: (daemon: Identity) => boolean): void {
    const deps = this.#deps;
    for (const child of this.#postponed.values()) if (isChild(child)) this.#dial(child);
    this.#postponed.clear();
    for (const [nonce, { peer }] of this.#toChildren) {
      if (!isChild(peer)) this.#release(this.#toChildren, nonce, deps.member(peer) ? 'released' : 'removed');
    }
    for (const [nonce, { peer }] of this.#fromParents)
      if (!deps.member(peer)) this.#release(this.#fromParents, nonce);
  }

  #release(lines: Map<string, Lifeline>, nonce: string, reason: Bye['reason'] = 'released'): void {
    const line = lines.get(nonce);
    lines.delete(nonce);
    if (line?.state === 'dialling') line.channel.abort();
    else line?.channel.close(bye(reason));
  }

  #ended(lines: Map<string, Lifeline>, { peer, state }: Lifeline, cause: ChannelEnd): void {
    lines.delete(peer.nonce);
    const member = this.#deps.member(peer);
    if (member && state === 'open' && cause === 'hung-up') this.#confirmDeath(member);
  }

  /** A dying process may close its port a moment after its connections, so this dials for a grace period. */
  #confirmDeath(peer: Callee): void {
    const deps = this.#deps;
    const dialer: Dialer = new Dialer(deps, deps.addressOf(peer), {
      opened: (channel) => {
        channel.abort();
        dialer.stop();
      },
      failed: (cause) => {
        if (cause !== 'refused' && cause !== 'vacant') return;
        dialer.stop();
        deps.loop.mark('death-witnessed');
        deps.deaths.witness(peer);
      },
    });
    dialer.start();
    deps.loop.after(deps.timing.graceMs, () => dialer.stop());
  }

  #holdAgainLater(child: Callee): void {
    const deps = this.#deps;
    deps.loop.after(deps.timing.graceMs, () => {
      if (deps.member(child) && !this.#toChildren.has(child.nonce)) this.#dial(child);
    });
  }
}
