import type { Core } from '../core.ts';
import { sendSnapshot } from '../consensus/log/snapshot.ts';
import type { Slot } from '../consensus/membership/roster.ts';
import {
  type Bye,
  bye,
  type Message,
  type MessageOf,
  type Position,
  type Purpose,
} from '../wire/messages.ts';
import { WireError } from '../wire/codec.ts';
import type { Channel, ChannelEnd } from './channel.ts';
import { Dialer } from './dialer.ts';

export interface CallOwner {
  /** The callee accepted a connection, perhaps in place of an earlier one. */
  connected?(channel: Channel, position: Position): void;
  disconnected?(): void;
  message?(message: Message): void;
  frame?(frame: Buffer): void;
  /** What to pass on with a ping: the pulse, and the time on this daemon's clock up to which it vouches. */
  heartbeat?(): { readonly pulse: MessageOf<'ping'>['pulse']; readonly vouchedAtMs: number | null };
}

export interface CallOptions {
  /** Counts the callee as silent from this earlier time on the listening clock. */
  readonly quietSinceMs?: number;
  /** A joiner's own connection, to be used instead of dialling. */
  readonly channel?: Channel | undefined;
}

/** The caller's end of a link: it dials, resumes, probes, and knows when the callee was last heard. */
export class Call {
  readonly peer: Slot;
  /** The accepted connection. */
  channel: Channel | undefined;
  /** On the listening clock. */
  heardAtMs: number;
  everHeard = false;
  /** When it last answered after a suspicious silence, on the listening clock. */
  revivedAtMs = -Infinity;
  /** When the latest ping that was answered was sent, on the runtime's clock. */
  confirmedAtMs = -Infinity;
  /** Set while the latest dial proved that the process is dead. It is `excused` if this daemon had a lease then. */
  gone: { readonly excused: boolean } | undefined;
  readonly #core: Core;
  readonly #purpose: Purpose;
  readonly #owner: CallOwner;
  readonly #dialer: Dialer;
  readonly #startedAtMs: number;
  /** A connection that has said hello and waits for the answer. */
  #greeting: { readonly channel: Channel; readonly sinceMs: number } | undefined;
  #failed = false;
  #pingedAtMs = -Infinity;
  #unansweredSinceMs: number | undefined;
  /** The callee gets no word for any earlier time, on the runtime's clock. */
  #vouchFromMs = -Infinity;
  /** The callee's clock minus this one's, erring low. */
  #clockOffsetMs = 0;

  constructor(core: Core, peer: Slot, purpose: Purpose, owner: CallOwner, options: CallOptions = {}) {
    this.#core = core;
    this.peer = peer;
    this.#purpose = purpose;
    this.#owner = owner;
    this.#startedAtMs = core.clock.now();
    this.heardAtMs = options.quietSinceMs ?? this.#startedAtMs;
    this.#dialer = new Dialer(core, core.addressOf(peer), {
      opened: (channel) => this.#greet(channel),
      failed: (cause, detail) => this.#fail(cause, detail),
    });
    core.calls.add(this);
    if (options.channel) {
      sendSnapshot(core, options.channel);
      this.#greet(options.channel);
    } else this.#dialer.start();
  }

  get quietMs(): number {
    return this.#core.clock.now() - this.heardAtMs;
  }

  get responsive(): boolean {
    return this.channel !== undefined && this.quietMs < this.#core.timing.suspectMs;
  }

  /** Not responsive, and no longer just because the call is new. */
  get troubled(): boolean {
    if (this.responsive) return false;
    return this.#failed || this.everHeard || this.ageMs >= this.#core.timing.graceMs;
  }

  get silent(): boolean {
    return this.quietMs >= this.#core.timing.timeoutMs;
  }

  get ageMs(): number {
    return this.#core.clock.now() - this.#startedAtMs;
  }

  tick(): void {
    // The old connection stays meanwhile: it may only be slow, and it has lost nothing yet.
    if (this.troubled) this.#dialer.start();
    if (this.#core.clock.now() - this.#pingedAtMs >= this.#core.timing.periodMs) this.ping();
  }

  ping(): void {
    if (!this.channel) return;
    const { clock, loop, timing } = this.#core;
    const sentAtMs = loop.runtime.now();
    const { pulse = null, vouchedAtMs = null } = this.#owner.heartbeat?.() ?? {};
    // A callee that cannot be heard is on its way to eviction, and must not be vouched for any further.
    const limitMs = Math.min(sentAtMs, this.confirmedAtMs + timing.suspectMs);
    const withheld = vouchedAtMs === null || vouchedAtMs < this.#vouchFromMs;
    const vouch = withheld ? -Infinity : Math.min(vouchedAtMs, limitMs) + this.#clockOffsetMs;
    this.channel.tell({ type: 'ping', sentAtMs, pulse, vouchedAtMs: Number.isFinite(vouch) ? vouch : null });
    this.#pingedAtMs = clock.now();
    this.#unansweredSinceMs ??= this.#pingedAtMs;
  }

  /** With a null `lastWord` the callee sees a broken link. */
  close(lastWord: Bye | null = bye('released')): void {
    this.#core.calls.delete(this);
    this.#dialer.stop();
    for (const channel of [this.channel, this.#greeting?.channel]) channel?.close(lastWord ?? undefined);
    this.channel = this.#greeting = undefined;
  }

  #greet(channel: Channel): void {
    const nowMs = this.#core.clock.now();
    const earlier = this.#greeting;
    if (earlier && nowMs - earlier.sinceMs < this.#core.timing.suspectMs) return channel.abort();
    earlier?.channel.abort();
    this.#greeting = { channel, sinceMs: nowMs };
    let helloAtMs = 0;
    const sayHello = (): void => {
      helloAtMs = this.#core.loop.runtime.now();
      channel.tell(this.#core.hello(this.#purpose, this.peer), 'log');
    };
    channel.handler = {
      message: (message) => {
        if (message.type === 'accept') this.#connect(channel, message, helloAtMs);
        else if (message.type === 'bye') this.#hearBye(channel, message);
        else if (message.type !== 'blank') throw new WireError(`a ${message.type} came before the handshake`);
        else {
          sendSnapshot(this.#core, channel);
          sayHello();
        }
      },
      ended: (cause, detail) => this.#lose(channel, cause, detail),
    };
    sayHello();
  }

  #connect(channel: Channel, accept: MessageOf<'accept'>, helloAtMs: number): void {
    if (this.channel) this.#disconnect();
    this.channel = channel;
    this.#greeting = this.gone = undefined;
    this.everHeard = true;
    this.#answered(helloAtMs, accept.clockMs);
    channel.handler = {
      message: (message) => {
        this.#hear();
        if (message.type === 'pong') this.#answered(message.pingSentAtMs, message.clockMs);
        else if (message.type === 'bye') this.#hearBye(channel, message);
        else this.#owner.message?.(message);
      },
      frame: (frame) => {
        this.#hear();
        if (!this.#owner.frame) throw new WireError('a frame came on a link that carries none');
        this.#owner.frame(frame);
      },
      ended: (cause, detail) => this.#lose(channel, cause, detail),
    };
    this.ping();
    this.#owner.connected?.(channel, accept.position);
  }

  /** Frames alone do not show that the callee hears this end, so they stop counting at an unanswered ping. */
  #hear(): void {
    this.heardAtMs = Math.max(this.heardAtMs, this.#unansweredSinceMs ?? this.#core.clock.now());
  }

  #answered(sentAtMs: number, calleeClockMs: number): void {
    const { clock, loop, timing } = this.#core;
    const wasSuspect = !this.responsive;
    // The root may evict a child that comes back this late before it hears of that. A later pulse shows that it did not.
    if (this.#purpose === 'adopt' && this.quietMs >= timing.timeoutMs - timing.graceMs)
      this.#vouchFromMs = loop.runtime.now() + 2 * timing.graceMs;
    this.#unansweredSinceMs = undefined;
    this.heardAtMs = clock.now();
    this.confirmedAtMs = sentAtMs;
    this.#clockOffsetMs = calleeClockMs - loop.runtime.now();
    this.#dialer.succeeded();
    if (wasSuspect) {
      this.revivedAtMs = this.heardAtMs;
      this.#pingedAtMs = -Infinity;
    }
    loop.wake();
  }

  #disconnect(): void {
    this.channel?.abort();
    this.channel = undefined;
    this.#owner.disconnected?.();
  }

  #hearBye(channel: Channel, message: Bye): void {
    this.#lose(channel, message.reason === 'stranger' ? 'refused' : 'broken', message.reason);
    this.#core.ending.hearBye(message);
  }

  #lose(channel: Channel, cause: ChannelEnd, detail: string): void {
    channel.abort();
    if (channel === this.channel) this.#disconnect();
    else this.#greeting = undefined;
    if (!this.responsive) this.#dialer.retry();
    this.#fail(cause, detail);
  }

  #fail(cause: ChannelEnd, detail: string): void {
    const { loop, lease } = this.#core;
    if (!this.#failed)
      loop.log.debug({ rank: this.peer.rank, purpose: this.#purpose, cause, detail }, 'a link failed');
    this.#failed = true;
    // Whatever else answers at the address, with another secret or version, has taken a dead daemon's port.
    if (cause !== 'broken') this.gone ??= { excused: lease.valid };
    loop.wake();
  }
}
