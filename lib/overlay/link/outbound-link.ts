import { WireError } from '../wire/codec.ts';
import {
  type Bye,
  bye,
  type Hello,
  type Identity,
  type Message,
  type MessageOf,
  type Position,
  type Pulse,
} from '../wire/messages.ts';
import type { Channel, ChannelEnd } from './channel.ts';
import type { Deaths } from './deaths.ts';
import { Dialer } from './dialer.ts';
import type { Timekeeping } from './timekeeping.ts';

/** The callee's own machine says that its port is free, or another process answers there. No firewall does either. */
const PROOFS_OF_DEATH: ReadonlySet<ChannelEnd> = new Set(['vacant', 'denied', 'version']);

export interface Callee extends Identity {
  readonly address: string;
}

/** What a ping passes on: the root's pulse, and the time on this daemon's clock up to which it can vouch. */
export interface Heartbeat {
  readonly pulse: Pulse | null;
  readonly vouchedAtMs: number | null;
}

/** The part that has opened the link. */
export interface OutboundLinkOwner {
  /** The callee accepted a connection, perhaps in place of an earlier one. Its log is at `position`. */
  connected?(channel: Channel, position: Position): void;
  disconnected?(): void;
  message?(message: Message): void;
  frame?(frame: Buffer): void;
  heartbeat?(): Heartbeat;
}

export interface OutboundLinkOptions {
  /** Counts the callee as silent from this earlier time on the listening clock. */
  readonly quietSinceMs?: number;
  /** The connection on which a joiner asked to join, to be used in place of a first dial. */
  readonly channel?: Channel | undefined;
}

export interface OutboundLinkDeps extends Timekeeping {
  readonly deaths: Pick<
    Deaths,
    'witness' | 'witnessed' | 'refused' | 'answered' | 'refusals' | 'sawKillUnderLease'
  >;
  readonly lifelines: { isOpenTo(daemon: Identity): boolean };
  readonly outageMs: number;
  /** Whether refusals that have lasted for `outageMs` count as a death, as they do under `survivors: 'majority'`. */
  readonly trustsLongRefusals: boolean;
  addressOf(callee: Callee): string;
  hello(purpose: Hello['purpose'], callee: Callee): Hello;
  sendSnapshot(channel: Channel): void;
  holdsLease(): boolean;
  heardBye(bye: Bye): void;
  closed(link: OutboundLink): void;
}

/**
 * The caller's end of a link. It dials, pings, and dials again whenever the connection breaks or stalls, until it is
 * closed. It only gathers evidence about the callee: its owner decides what a silence means.
 *
 * Times are on the listening clock unless a comment says otherwise.
 */
export class OutboundLink {
  readonly peer: Callee;
  readonly purpose: Hello['purpose'];
  readonly #deps: OutboundLinkDeps;
  readonly #owner: OutboundLinkOwner;
  readonly #dialer: Dialer;
  readonly #startedAtMs: number;
  #channel: Channel | undefined;
  /** A connection on which this end has said hello, and waits for the answer. */
  #greeting: { readonly channel: Channel; readonly sinceMs: number } | undefined;
  #heardAtMs: number;
  #everHeard = false;
  #everFailed = false;
  #revivedAtMs = -Infinity;
  /** When the latest hello or ping that the callee has answered was sent, on the runtime's clock. */
  #confirmedAtMs = -Infinity;
  #answeredPingAtMs = -Infinity;
  #gone: { readonly excused: boolean } | undefined;
  #pingedAtMs = -Infinity;
  #unansweredSinceMs: number | undefined;
  /** The callee's clock minus this daemon's. It errs low by the time that a pong takes, which shortens a lease. */
  #clockOffsetMs = 0;

  constructor(
    deps: OutboundLinkDeps,
    peer: Callee,
    purpose: Hello['purpose'],
    owner: OutboundLinkOwner,
    options: OutboundLinkOptions,
  ) {
    this.#deps = deps;
    this.peer = peer;
    this.purpose = purpose;
    this.#owner = owner;
    this.#startedAtMs = deps.clock.now();
    this.#heardAtMs = options.quietSinceMs ?? this.#startedAtMs;
    this.#dialer = new Dialer(deps, deps.addressOf(peer), {
      opened: (channel) => this.#greet(channel),
      failed: (cause, detail) => this.#fail(cause, detail),
    });
    if (options.channel) {
      deps.sendSnapshot(options.channel);
      this.#greet(options.channel);
    } else this.#dialer.start();
  }

  /** The connection that the callee has accepted, if there is one now. */
  get channel(): Channel | undefined {
    return this.#channel;
  }

  get ageMs(): number {
    return this.#deps.clock.now() - this.#startedAtMs;
  }

  get everHeard(): boolean {
    return this.#everHeard;
  }

  get heardAtMs(): number {
    return this.#heardAtMs;
  }

  get quietMs(): number {
    return this.#deps.clock.now() - this.#heardAtMs;
  }

  /** When the callee last answered after a suspicious silence. */
  get revivedAtMs(): number {
    return this.#revivedAtMs;
  }

  /** When the latest ping that the callee has answered was sent, on the runtime's clock. */
  get answeredPingAtMs(): number {
    return this.#answeredPingAtMs;
  }

  get responsive(): boolean {
    return this.#channel !== undefined && this.quietMs < this.#deps.timing.suspectMs;
  }

  /** The callee does not answer, and the link is no longer so new that this is to be expected. */
  get troubled(): boolean {
    if (this.responsive) return false;
    return this.#everFailed || this.#everHeard || this.ageMs >= this.#deps.timing.graceMs;
  }

  /** The callee has not been heard for a whole timeout. With keepalives off, it has refused for the outage limit. */
  get silent(): boolean {
    const { timeoutMs } = this.#deps.timing;
    return timeoutMs === Infinity ? this.#hasRefusedForLong : this.quietMs >= timeoutMs;
  }

  /** Dials are being refused, by the callee's host or by a firewall. */
  get refused(): boolean {
    return !this.responsive && this.#deps.deaths.refusals(this.peer) !== undefined;
  }

  /**
   * Set once there is proof that the callee's process is dead. It is `excused` from majorities only if this daemon
   * held a lease when it got the proof.
   */
  get gone(): { readonly excused: boolean } | undefined {
    const witnessed = this.#deps.deaths.witnessed(this.peer);
    return this.#gone ?? (witnessed && { excused: witnessed.underLease });
  }

  /**
   * The callee is excused from majorities without proof: it has refused for longer than any outage is meant to last.
   * That is meant for daemons that were killed together with their witnesses, while this one held a lease. Some
   * survivor then saw a kill. If none did, or the callee's own lifeline outlasted the lease, a firewall is refusing.
   */
  get presumedDead(): boolean {
    const { deaths, lifelines, trustsLongRefusals } = this.#deps;
    if (!trustsLongRefusals || !deaths.refusals(this.peer)?.beganUnderLease) return false;
    if (this.gone || lifelines.isOpenTo(this.peer)) return false;
    return this.silent && this.#hasRefusedForLong && deaths.sawKillUnderLease;
  }

  /** Another daemon heard the callee at this time, so its silence counts from then at the earliest. */
  heardElsewhere(atMs: number): void {
    this.#heardAtMs = Math.max(this.#heardAtMs, atMs);
  }

  tick(): void {
    // The old connection stays while a new one is dialled: it may only be slow, and it has lost nothing yet.
    if (this.troubled) this.#dialer.start();
    if (this.#deps.clock.now() - this.#pingedAtMs >= this.#deps.timing.periodMs) this.ping();
  }

  ping(): void {
    if (!this.#channel) return;
    const sentAtMs = this.#deps.loop.runtime.now();
    const { pulse = null, vouchedAtMs = null } = this.#owner.heartbeat?.() ?? {};
    this.#channel.tell({ type: 'ping', sentAtMs, pulse, vouchedAtMs: this.#vouch(vouchedAtMs, sentAtMs) });
    this.#pingedAtMs = this.#deps.clock.now();
    this.#unansweredSinceMs ??= this.#pingedAtMs;
  }

  /** With a null `lastWord` the callee sees a broken link. */
  close(lastWord: Bye | null = bye('released')): void {
    this.#deps.closed(this);
    this.#dialer.stop();
    for (const channel of [this.#channel, this.#greeting?.channel]) channel?.close(lastWord ?? undefined);
    this.#channel = this.#greeting = undefined;
  }

  get #hasRefusedForLong(): boolean {
    const { deaths, outageMs } = this.#deps;
    const refusals = deaths.refusals(this.peer);
    return refusals !== undefined && refusals.lastMs - refusals.sinceMs >= outageMs;
  }

  /** The time on the callee's clock from which its lease may run, given how far this daemon can vouch. */
  #vouch(vouchedAtMs: number | null, nowMs: number): number | null {
    if (vouchedAtMs === null) return null;
    // A callee that has stopped answering is on its way to eviction, so its lease must run out.
    const limitMs = Math.min(nowMs, this.#confirmedAtMs + this.#deps.timing.suspectMs);
    const atMs = Math.min(vouchedAtMs, limitMs) + this.#clockOffsetMs;
    return Number.isFinite(atMs) ? atMs : null;
  }

  /** Says hello on a new connection, unless an earlier one still has time to be answered. */
  #greet(channel: Channel): void {
    const deps = this.#deps;
    const nowMs = deps.clock.now();
    const earlier = this.#greeting;
    if (earlier && nowMs - earlier.sinceMs < deps.timing.suspectMs) return channel.abort();
    earlier?.channel.abort();
    this.#greeting = { channel, sinceMs: nowMs };
    let helloAtMs = 0;
    const sayHello = (): void => {
      helloAtMs = deps.loop.runtime.now();
      channel.tell(deps.hello(this.purpose, this.peer), 'log');
    };
    channel.handOver({
      message: (message) => {
        if (message.type === 'accept') this.#connect(channel, message, helloAtMs);
        else if (message.type === 'bye') this.#hearBye(channel, message);
        else if (message.type !== 'blank') throw new WireError(`a ${message.type} came before the handshake`);
        else {
          deps.sendSnapshot(channel);
          sayHello();
        }
      },
      ended: (cause, detail) => this.#lose(channel, cause, detail),
    });
    sayHello();
  }

  #connect(channel: Channel, accept: MessageOf<'accept'>, helloAtMs: number): void {
    if (this.#channel) this.#disconnect();
    this.#channel = channel;
    this.#greeting = this.#gone = undefined;
    this.#everHeard = true;
    this.#answered(helloAtMs, accept.clockMs);
    channel.handOver({
      message: (message) => {
        this.#hear();
        if (message.type === 'pong') {
          this.#answeredPingAtMs = message.pingSentAtMs;
          this.#answered(message.pingSentAtMs, message.clockMs);
        } else if (message.type === 'bye') this.#hearBye(channel, message);
        else if (message.type === 'dead')
          for (const daemon of message.daemons) this.#deps.deaths.witness(daemon);
        else this.#owner.message?.(message);
      },
      frame: (frame) => {
        this.#hear();
        if (!this.#owner.frame) throw new WireError('a frame came on a link that carries none');
        this.#owner.frame(frame);
      },
      ended: (cause, detail) => this.#lose(channel, cause, detail),
    });
    this.ping();
    this.#owner.connected?.(channel, accept.position);
  }

  /** The callee's frames do not show that it hears this end, so they count only up to the first unanswered ping. */
  #hear(): void {
    this.#heardAtMs = Math.max(this.#heardAtMs, this.#unansweredSinceMs ?? this.#deps.clock.now());
  }

  #answered(sentAtMs: number, calleeClockMs: number): void {
    const { clock, loop } = this.#deps;
    const wasSuspect = !this.responsive;
    this.#unansweredSinceMs = undefined;
    this.#heardAtMs = clock.now();
    this.#confirmedAtMs = sentAtMs;
    this.#clockOffsetMs = calleeClockMs - loop.runtime.now();
    this.#dialer.succeeded();
    this.#deps.deaths.answered(this.peer);
    if (wasSuspect) {
      this.#revivedAtMs = this.#heardAtMs;
      this.#pingedAtMs = -Infinity;
    }
    loop.wake();
  }

  #disconnect(): void {
    this.#channel?.abort();
    this.#channel = undefined;
    this.#owner.disconnected?.();
  }

  #hearBye(channel: Channel, message: Bye): void {
    this.#lose(channel, message.reason === 'stranger' ? 'vacant' : 'broken', message.reason);
    this.#deps.heardBye(message);
  }

  #lose(channel: Channel, cause: ChannelEnd, detail: string): void {
    channel.abort();
    if (channel === this.#channel) this.#disconnect();
    else this.#greeting = undefined;
    if (!this.responsive) this.#dialer.retry();
    this.#fail(cause, detail);
  }

  #fail(cause: ChannelEnd, detail: string): void {
    const { loop } = this.#deps;
    if (!this.#everFailed)
      loop.log.debug({ rank: this.peer.rank, purpose: this.purpose, cause, detail }, 'a link failed');
    this.#everFailed = true;
    if (cause === 'refused') this.#deps.deaths.refused(this.peer);
    if (PROOFS_OF_DEATH.has(cause)) this.#gone ??= { excused: this.#deps.holdsLease() };
    loop.wake();
  }
}
