import type { Mark } from '../../lib/marks.ts';
import type { Connection, ConnectionListener } from '../../lib/runtime.ts';
import type { Clock } from './clock.ts';
import type { Random } from './random.ts';

/** A machine. Each has one address, on which at most one process listens at a time. */
export interface Host {
  readonly id: number;
  readonly ip: string;
  readonly address: string;
  powered: boolean;
  /** The latest daemon to be started here. */
  process: HostProcess | undefined;
}

export type TaskKind = 'timer' | 'io';

/** What the network, its sockets and its taps need of a simulated process. */
export interface HostProcess {
  readonly id: number;
  readonly host: Host;
  readonly secret: string;
  readonly alive: boolean;
  readonly sockets: Set<HostSocket>;
  /** Takes inbound connections. Without one, the host refuses them. */
  readonly service: ((connection: Connection) => ConnectionListener) | undefined;
  /** The same for the connections of clients. */
  readonly clientService: ((connection: Connection) => ConnectionListener) | undefined;
  /** A client of a DVM shares its host with a daemon, takes no connections, and is not seen by taps. */
  readonly isClient: boolean;
  perform(kind: TaskKind, run: () => void): void;
}

/** What the network and the faults do to one end of a connection. */
export interface HostSocket {
  readonly remote: string;
  retransmit(): void;
  abort(): void;
  vanish(): void;
  sever(): void;
}

export type LogLevel = 'debug' | 'info' | 'warn' | 'error';

/** Sees what happens inside the simulation, without changing it. */
export interface Tap {
  dialled?(by: HostProcess, address: string): void;
  /** Called just before the receiver handles the batch. */
  delivered?(from: HostProcess, to: HostProcess, batch: Uint8Array, sentAtMs: number): void;
  marked?(by: HostProcess, mark: Mark): void;
  logged?(by: HostProcess, level: LogLevel, fields: object, message: string): void;
}

/** The extra delay from one host to another, in milliseconds. Infinity drops every packet. */
export type Obstacle = (from: Host, to: Host) => number;

/** How many bytes at the start of a batch may pass. The rest, and all that follows it, waits. */
export type Gate = (from: HostProcess, to: HostProcess, batch: Uint8Array) => number;

/**
 * How a firewall turns a packet away.
 * - `reset`: with a TCP reset, which refuses a dial and breaks an open connection.
 * - `icmp`: with "port unreachable", which refuses a dial. An open connection only stalls.
 * - `no-route`: with "host unreachable", which fails a dial. An open connection only stalls.
 */
export type RejectForm = (typeof REJECT_FORMS)[number];
export const REJECT_FORMS = ['reset', 'icmp', 'no-route'] as const;

/** What a firewall does with a packet, if anything. `drop-dials` drops only the packets that open a connection. */
export type Firewall = (from: Host, to: Host) => RejectForm | 'drop-dials' | undefined;

export interface NetworkOptions {
  /** Whether firewalls may stand between the hosts. If not, a refused dial proves a death, as it does on one machine. */
  readonly firewalls: boolean;
  /** The mean time that a packet takes one way. */
  readonly latencyMs: number;
  /** What a connection holds before `send` asks for a pause. */
  readonly bufferBytes: number;
}

const PORT = 7000;

export class Network {
  readonly clock: Clock;
  readonly random: Random;
  readonly options: NetworkOptions;
  readonly taps = new Set<Tap>();
  readonly #hosts = new Map<string, Host>();
  readonly #obstacles = new Set<Obstacle>();
  readonly #gates = new Set<Gate>();
  readonly #firewalls = new Set<Firewall>();
  readonly #stalled = new Set<HostSocket>();

  constructor(clock: Clock, random: Random, options: NetworkOptions) {
    this.clock = clock;
    this.random = random;
    this.options = options;
  }

  addHost(): Host {
    const id = this.#hosts.size;
    const ip = `10.${id >> 16}.${(id >> 8) & 255}.${id & 255}`;
    const host = { id, ip, address: `${ip}:${PORT}`, powered: true, process: undefined };
    this.#hosts.set(host.address, host);
    return host;
  }

  hostAt(address: string): Host | undefined {
    return this.#hosts.get(address);
  }

  boot(host: Host): void {
    host.powered = true;
    this.#retry();
  }

  /** Returns the function that removes the obstacle. */
  obstruct(obstacle: Obstacle): () => void {
    return this.#install(this.#obstacles, obstacle);
  }

  /** Returns the function that removes the gate. */
  guard(gate: Gate): () => void {
    return this.#install(this.#gates, gate);
  }

  /** Returns the function that removes the firewall. */
  filter(firewall: Firewall): () => void {
    return this.#install(this.#firewalls, firewall);
  }

  filtered(from: Host, to: Host): ReturnType<Firewall> {
    for (const firewall of this.#firewalls) {
      const action = firewall(from, to);
      if (action) return action;
    }
    return undefined;
  }

  blocked(from: Host, to: Host): boolean {
    if (!to.powered) return true;
    if (from === to) return false;
    for (const obstacle of this.#obstacles) if (obstacle(from, to) === Infinity) return true;
    return false;
  }

  /**
   * Draws a delay. Most are near the mean, but a few are long, so that frames on different paths overtake
   * each other.
   */
  drawLatencyMs(from: Host, to: Host | undefined): number {
    const spread = this.random.chance(0.03) ? 8 : 1;
    let latencyMs = this.options.latencyMs * (0.4 + spread * this.random.fraction());
    for (const obstacle of this.#obstacles) {
      const extraMs = to ? obstacle(from, to) : 0;
      if (extraMs !== Infinity) latencyMs += extraMs;
    }
    return latencyMs;
  }

  passableBytes(from: HostProcess, to: HostProcess, batch: Uint8Array): number {
    let bytes = batch.length;
    for (const gate of this.#gates) bytes = Math.min(bytes, gate(from, to, batch));
    return bytes;
  }

  /** Parks a socket that cannot send. It retransmits when an obstacle or a gate is removed, or a host boots. */
  stall(socket: HostSocket): void {
    this.#stalled.add(socket);
  }

  #install<T>(rules: Set<T>, rule: T): () => void {
    rules.add(rule);
    return () => {
      if (rules.delete(rule)) this.#retry();
    };
  }

  #retry(): void {
    const sockets = [...this.#stalled];
    this.#stalled.clear();
    for (const socket of sockets) socket.retransmit();
  }
}
