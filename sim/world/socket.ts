import { assert } from '../../lib/errors.ts';
import type { Connection, ConnectionListener, EndCause, Timer } from '../../lib/runtime.ts';
import type { Host, HostProcess, HostSocket, Network } from './network.ts';

type Content =
  | { readonly kind: 'connect' | 'accept' }
  | { readonly kind: 'batch'; readonly batch: Uint8Array }
  | { readonly kind: 'end'; readonly cause: EndCause; readonly detail: string };

interface Packet {
  readonly content: Content;
  readonly sentAtMs: number;
  readonly dueAtMs: number;
}

/** TCP backs off, so a connection that was cut for long does not resume the moment the cut heals. */
const MAX_RETRANSMIT_MS = 1000;
/** As Node sets them. */
const PROBES = 10;
const PROBE_INTERVAL_MS = 1000;
const RESET: Content = { kind: 'end', cause: 'broken', detail: 'ECONNRESET' };
const FIN: Content = { kind: 'end', cause: 'broken', detail: 'the connection was closed' };
const REFUSAL: Content = { kind: 'end', cause: 'refused', detail: 'ECONNREFUSED' };
const NO_ROUTE: Content = { kind: 'end', cause: 'broken', detail: 'EHOSTUNREACH' };

/**
 * One end of a connection, and the packets on their way from it. As in TCP they arrive in order or wait,
 * and all that can be lost is a suffix, when an end goes away.
 */
export class Socket implements Connection, HostSocket {
  readonly remote: string;
  hungUp = false;
  timedOut = false;
  readonly #network: Network;
  readonly #host: Host;
  readonly #remoteHost: Host | undefined;
  /** Undefined if nothing listens on the host. Such an end exists only to refuse the connection. */
  readonly #owner: HostProcess | undefined;
  #peer: Socket | undefined;
  #listener: ConnectionListener | undefined;
  #state: 'opening' | 'open' | 'closed' = 'opening';
  #endSent = false;
  readonly #packets: Packet[] = [];
  #moving = false;
  #cutAtMs: number | undefined;
  #bufferedBytes = 0;
  #owesDrain = false;
  #probeTimer: Timer | undefined;

  private constructor(network: Network, host: Host, owner: HostProcess | undefined, remote: string) {
    this.remote = remote;
    this.#network = network;
    this.#host = host;
    this.#remoteHost = network.hostAt(remote);
    this.#owner = owner;
    owner?.sockets.add(this);
  }

  static dial(network: Network, owner: HostProcess, address: string, listener: ConnectionListener): Socket {
    const socket = new Socket(network, owner.host, owner, address);
    socket.#listener = listener;
    if (owner.alive) socket.#post({ kind: 'connect' });
    return socket;
  }

  get localHost(): string | undefined {
    return this.#state === 'opening' ? undefined : this.#host.ip;
  }

  get sameMachine(): boolean {
    return !this.#network.options.firewalls;
  }

  send(batch: Uint8Array): boolean {
    assert(this.#state !== 'opening', 'nothing is sent on a connection before it is open');
    if (this.#state === 'closed') return true;
    this.#post({ kind: 'batch', batch });
    this.#bufferedBytes += batch.length;
    this.#owesDrain ||= this.#bufferedBytes >= this.#network.options.bufferBytes;
    return !this.#owesDrain;
  }

  probeHost(idleMs: number | null): void {
    this.#probeTimer?.cancel();
    if (idleMs !== null)
      this.#probeTimer = this.#network.clock.after(idleMs, () => this.#probe(idleMs, PROBES));
  }

  close(): void {
    if (this.#state === 'closed') return;
    if (!this.#peer) this.#packets.length = 0;
    else this.#post(FIN);
    this.#shut();
  }

  abort(): void {
    if (this.#state === 'closed') return;
    this.#loseSuffix();
    this.close();
  }

  /** The host lost power: the other end is told nothing, and nothing is sent again. */
  vanish(): void {
    this.#loseSuffix();
    if (!this.#peer || this.#isBlocked()) this.#packets.length = 0;
    this.#shut();
  }

  /** Something between the ends resets the connection: both hear of it, and both directions lose a suffix. */
  sever(): void {
    for (const end of [this, this.#peer]) {
      if (!end || end.#state !== 'open') continue;
      end.#loseSuffix();
      end.#post(RESET);
    }
  }

  retransmit(): void {
    const { clock, random } = this.#network;
    if (this.#isBlocked()) return this.#network.stall(this);
    const cutForMs = clock.nowMs - (this.#cutAtMs ?? clock.nowMs);
    this.#cutAtMs = undefined;
    clock.after(Math.min(cutForMs / 2, MAX_RETRANSMIT_MS) * random.fraction(), this.#advance);
  }

  get #isOfClient(): boolean {
    return (this.#owner?.isClient || (this.#peer && this.#peer.#owner?.isClient)) === true;
  }

  /** TCP's keepalive, which the two kernels carry on whatever their processes do. */
  #probe(idleMs: number, left: number): void {
    const peer = this.#peer;
    const isAnswered = !this.#isBlocked() && !this.#network.blocked(this.#remoteHost!, this.#host);
    if (isAnswered && peer && peer.#state !== 'closed') return this.probeHost(idleMs);
    if (!isAnswered && left > 1) {
      this.#probeTimer = this.#network.clock.after(PROBE_INTERVAL_MS, () => this.#probe(idleMs, left - 1));
      return;
    }
    this.timedOut = !isAnswered;
    const timedOut = {
      content: { kind: 'end', cause: 'broken', detail: 'ETIMEDOUT' },
      sentAtMs: 0,
      dueAtMs: 0,
    } as const;
    this.#owner?.perform('io', () => this.#read(timedOut, this));
  }

  #shut(): void {
    this.#probeTimer?.cancel();
    this.#state = 'closed';
    this.#listener = undefined;
    this.#owner?.sockets.delete(this);
  }

  #loseSuffix(): void {
    if (!this.#endSent) this.#packets.length = this.#network.random.below(this.#packets.length + 1);
  }

  #isBlocked(): boolean {
    if (!this.#remoteHost || this.#network.blocked(this.#host, this.#remoteHost)) return true;
    const action = this.#network.filtered(this.#host, this.#remoteHost);
    return action === 'drop-dials' ? !this.#peer : action !== undefined;
  }

  /** What a firewall sends back for the next packet. The other end hears nothing of it. */
  #firewallsAnswer(): Content | undefined {
    const action = this.#remoteHost && this.#network.filtered(this.#host, this.#remoteHost);
    if (this.#peer) return action === 'reset' ? RESET : undefined;
    if (action === 'no-route') return NO_ROUTE;
    return action === 'reset' || action === 'icmp' ? REFUSAL : undefined;
  }

  #post(content: Content): void {
    if (this.#endSent) return;
    this.#endSent = content.kind === 'end';
    const { clock } = this.#network;
    const dueAtMs = clock.nowMs + this.#network.drawLatencyMs(this.#host, this.#remoteHost);
    this.#packets.push({ content, sentAtMs: clock.nowMs, dueAtMs });
    if (this.#moving) return;
    this.#moving = true;
    clock.at(dueAtMs, this.#advance);
  }

  /** While `#moving`, exactly one call of this is scheduled, or the network has this socket as stalled. */
  readonly #advance = (): void => {
    const { clock } = this.#network;
    if (this.#packets.length > 0 && this.#isBlocked()) {
      const answer = this.#firewallsAnswer();
      if (answer) return this.#turnedAway(answer);
      this.#cutAtMs = clock.nowMs;
      return this.#network.stall(this);
    }
    const first = this.#packets[0];
    const packet = first && this.#takePassable(first);
    if (first && !packet) return this.#network.stall(this);
    const next = this.#packets[0];
    if (next) clock.at(next.dueAtMs, this.#advance);
    else this.#moving = false;
    if (packet) (this.#peer ?? this.#makePeer()).#arrive(packet, this);
  };

  #turnedAway(content: Content): void {
    const { nowMs } = this.#network.clock;
    this.#packets.length = 0;
    this.#moving = this.#endSent = false;
    this.#owner?.perform('io', () => this.#read({ content, sentAtMs: nowMs, dueAtMs: nowMs }, this));
  }

  /** Takes the first packet, or as much of it as the network's gates let pass. */
  #takePassable(first: Packet): Packet | undefined {
    const receiver = this.#peer && this.#peer.#owner;
    if (first.content.kind !== 'batch' || !this.#owner || !receiver || this.#isOfClient)
      return this.#packets.shift();
    const { batch } = first.content;
    const bytes = this.#network.passableBytes(this.#owner, receiver, batch);
    if (bytes === batch.length) return this.#packets.shift();
    if (bytes === 0) return undefined;
    this.#packets[0] = { ...first, content: { kind: 'batch', batch: batch.subarray(bytes) } };
    return { ...first, content: { kind: 'batch', batch: batch.subarray(0, bytes) } };
  }

  #makePeer(): Socket {
    const host = this.#remoteHost!;
    const server = host.process?.service ? host.process : undefined;
    this.#peer = new Socket(this.#network, host, server, this.#host.address);
    this.#peer.#peer = this;
    return this.#peer;
  }

  /** The kernel's part: it answers for a process that is gone, and queues for one that is paused. */
  #arrive(packet: Packet, sender: Socket): void {
    if (!this.#owner) this.#post(REFUSAL);
    else if (this.#state === 'closed') this.#post(RESET);
    else this.#owner.perform('io', () => this.#read(packet, sender));
  }

  #read({ content, sentAtMs }: Packet, sender: Socket): void {
    if (this.#state === 'closed') return;
    const listener = this.#listener;
    switch (content.kind) {
      case 'connect':
        return this.#accept(sender);
      case 'accept':
        this.#state = 'open';
        return listener?.opened();
      case 'batch':
        return this.#receive(content.batch, sentAtMs, sender);
      case 'end':
        this.hungUp = content === FIN && this.#state === 'open';
        this.#shut();
        return listener?.ended(content.cause, content.detail);
    }
  }

  #accept(dialler: Socket): void {
    const service =
      this.#owner?.service && (this.#isOfClient ? this.#owner.clientService : this.#owner.service);
    if (!service) return this.close();
    if (this.#owner?.secret !== dialler.#owner?.secret) {
      this.#post({ kind: 'end', cause: 'denied', detail: 'the secrets differ' });
      return this.#shut();
    }
    this.#state = 'open';
    this.#post({ kind: 'accept' });
    const listener = service(this);
    if (this.#state === 'open') this.#listener = listener;
  }

  #receive(batch: Uint8Array, sentAtMs: number, sender: Socket): void {
    if (!this.#isOfClient)
      for (const tap of this.#network.taps) tap.delivered?.(sender.#owner!, this.#owner!, batch, sentAtMs);
    sender.#release(batch.length);
    this.#listener?.received(batch);
  }

  #release(bytes: number): void {
    this.#bufferedBytes -= bytes;
    if (!this.#owesDrain || this.#bufferedBytes > 0) return;
    const drain = (): void => {
      if (!this.#owesDrain || this.#bufferedBytes > 0) return;
      this.#owesDrain = false;
      this.#listener?.drained();
    };
    this.#network.clock.after(0, () => this.#owner?.perform('io', drain));
  }
}
