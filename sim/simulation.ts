import { Cluster } from '../lib/cluster/cluster.ts';
import { resolveReplicaOptions } from '../lib/cluster/options.ts';
import type { ClusterTypes, MetaOf, ReplicaOptions } from '../lib/cluster/types.ts';
import { OverlayError } from '../lib/errors.ts';
import { Engine } from '../lib/overlay/engine.ts';
import type { JoinOptions, OverlayOptions } from '../lib/overlay/options.ts';
import { inspectBatch } from '../lib/overlay/wire/inspect.ts';
import type { Logger } from '../lib/runtime.ts';
import * as v from '../lib/valibot.ts';
import { checked, oneOf, optionsObject } from '../lib/validation.ts';
import { simulatedHost } from './cluster/host.ts';
import { SimDaemon, type SimHost } from './daemon.ts';
import { OrdinaryCode } from './ordinary/index.ts';
import { numberThat, seedSchema } from './schemas.ts';
import { Clock } from './world/clock.ts';
import { type Host, Network, type NetworkOptions, type Obstacle, REJECT_FORMS } from './world/network.ts';
import { type CodeHost, OWN_CODE, Process } from './world/process.ts';
import { Random } from './world/random.ts';
import { SharedValues } from './world/shared.ts';

export interface SimulationOptions {
  /** Decides every delay and every choice in the run: an integer from 0 to 2^32 - 1. */
  readonly seed: number;
  /** The mean time that a packet takes one way (0.5). */
  readonly latencyMs?: number;
  /** What a connection holds before its sender has to wait (256 KiB). */
  readonly bufferBytes?: number;
  /**
   * Whether firewalls may stand between the hosts, which `reject` needs. A refused connection then proves no death, as
   * between real machines. By default it does, as on one machine.
   */
  readonly firewalls?: boolean;
  /** The run fails when virtual time passes this (an hour), which is how a hang shows. */
  readonly maxTimeMs?: number;
  /** The run fails after this many events (50 million), which is how a livelock shows. */
  readonly maxEvents?: number;
}

export interface SimDaemonOptions {
  /** Where the daemon runs; by default on a new host. A host that crashed boots again. */
  readonly host?: SimHost | undefined;
  readonly secret?: string | undefined;
  readonly logger?: Logger | undefined;
}

/** A daemon, or the host of one that may still be joining. */
export type Target = SimDaemon | SimHost;
/** Ends a fault. Calling it again does nothing. */
export type Undo = () => void;

/** A frame on one hop. Its type and body follow the wire format, and may change with its version. */
export interface SimFrame {
  readonly sender: SimHost;
  readonly receiver: SimHost;
  readonly type: string;
  readonly body: unknown;
}

const DEFAULT_SECRET = 'the secret of a simulated overlay';
const POLL_MS = 1;

/** Infinity stands for no limit. */
const limit = numberThat('a positive number', (value) => value > 0);
const finitePositive = numberThat('a positive, finite number', (value) => value > 0 && value < Infinity);
const sleepDelay = numberThat('a number that is not negative', (value) => value >= 0);
const packetDelay = numberThat(
  'a finite number that is not negative',
  (value) => value >= 0 && value < Infinity,
);

const simulationOptions = optionsObject({
  seed: seedSchema,
  latencyMs: v.optional(finitePositive, 0.5),
  bufferBytes: v.optional(limit, 256 * 1024),
  firewalls: v.optional(v.boolean('true or false'), false),
  maxTimeMs: v.optional(limit, 3_600_000),
  maxEvents: v.optional(limit, 50_000_000),
});

/** Runs `scenario` on a virtual clock and network. The same seed gives the same run. */
export async function simulate<T>(
  options: SimulationOptions,
  scenario: (sim: Simulation) => Promise<T>,
): Promise<T> {
  const { seed, maxTimeMs, maxEvents, ...network } = checked('simulate', simulationOptions, options);
  const clock = new Clock();
  const code = new OrdinaryCode(clock, seed);
  const sim = new Simulation(seed, network, clock, code);
  return code.play(
    () => scenario(sim),
    (goal) => clock.drive(goal, { maxTimeMs, maxEvents }),
  );
}

/** @internal The same for code that takes its time and randomness from the simulation, which is much quicker. */
export async function simulateOwnCode<T>(
  options: SimulationOptions,
  scenario: (sim: Simulation) => Promise<T>,
): Promise<T> {
  const { seed, maxTimeMs, maxEvents, ...network } = checked('simulate', simulationOptions, options);
  const clock = new Clock();
  return clock.drive(scenario(new Simulation(seed, network, clock, OWN_CODE)), { maxTimeMs, maxEvents });
}

/** A world of simulated hosts: it starts daemons, keeps the time and causes faults. */
export class Simulation {
  /** @internal */
  readonly network: Network;
  readonly #random: Random;
  readonly #code: CodeHost;
  readonly #shared = new SharedValues();
  #processes = 0;

  /** @internal */
  constructor(seed: number, network: NetworkOptions, clock: Clock, code: CodeHost) {
    this.#code = code;
    this.#random = new Random(seed);
    this.network = new Network(clock, this.#random.fork(), network);
  }

  /** As `Daemon.start`. */
  async start(options: OverlayOptions & SimDaemonOptions = {}): Promise<SimDaemon> {
    const { host, secret, logger, ...overlay } = options;
    return this.#launch({ host, secret, logger }, (engine) => engine.found(overlay));
  }

  /** As `Daemon.join`. */
  async join(options: JoinOptions & SimDaemonOptions): Promise<SimDaemon> {
    const { host, secret, logger, ...join } = options;
    return this.#launch({ host, secret, logger }, (engine) => engine.join(join));
  }

  /** Starts ranks 0 to `size - 1`, and resolves when each of them has all the others in its view. */
  async overlay(size: number, options: OverlayOptions = {}): Promise<SimDaemon[]> {
    const root = await this.start({ size, ...options });
    const strategy = typeof options.strategy === 'object' ? options.strategy : undefined;
    const joins = Array.from({ length: size - 1 }, (_, index) =>
      this.join({ contacts: [root.address], rank: index + 1, strategy }),
    );
    const daemons = [root, ...(await Promise.all(joins))];
    await this.until(() => daemons.every((daemon) => daemon.view.epoch === root.view.epoch));
    return daemons;
  }

  /**
   * As `joinCluster` of radixrun/cluster. The seeds are the addresses of hosts, and the name is the host's address by
   * default. Faults take the replica's host.
   */
  async joinCluster<T extends ClusterTypes = ClusterTypes>(
    options: ReplicaOptions<MetaOf<T>> & SimDaemonOptions & { readonly host: SimHost },
  ): Promise<Cluster<T>> {
    const { host, secret, logger, ...replica } = options;
    const settings = resolveReplicaOptions(replica, this.#hostOf(host).address);
    const process = this.#spawn({ host, secret, logger });
    return process.runNow(() => Cluster.join<T>(simulatedHost(process, this.network), settings));
  }

  addHost(): SimHost {
    return this.network.addHost();
  }

  /** Virtual milliseconds since the run began. */
  now(): number {
    return this.network.clock.nowMs;
  }

  /** As `Math.random`, but decided by the seed. */
  random(): number {
    return this.#random.fraction();
  }

  /** It belongs to no daemon, so no fault delays it. */
  sleep(delayMs: number): Promise<void> {
    checked('delayMs', sleepDelay, delayMs);
    return new Promise((resolve) => this.network.clock.after(delayMs, resolve));
  }

  /** Lets time pass until `condition` holds. It is tried less often the longer it takes. */
  async until(condition: () => unknown): Promise<void> {
    const startMs = this.now();
    while (!condition()) await this.sleep(Math.max(POLL_MS, (this.now() - startMs) / 64));
  }

  /** SIGKILL. Any suffix of what it had sent is lost, and its host resets and refuses connections. */
  kill(target: Target): void {
    this.#processOf(target).kill(false);
  }

  /** Power loss. Any suffix of what it had sent is lost, and its host answers nothing. */
  crash(target: Target): void {
    this.#processOf(target).kill(true);
  }

  /** SIGSTOP, or a handler that blocks the loop. */
  pause(target: Target): Undo {
    return this.#processOf(target).pause();
  }

  /** Suspends the daemon's machine: it answers nothing, and its timers stand still. */
  suspend(target: Target): Undo {
    const undos = [this.#processOf(target).suspend(), this.cut(target)];
    return () => undos.forEach((undo) => undo());
  }

  /** Drops every packet, as when a switch restarts. */
  outage(): Undo {
    return this.#drop(() => true);
  }

  /**
   * Has a firewall reject the packets between these hosts and all others. A `reset` refuses dials and breaks the
   * connections that send. `icmp` refuses dials and `no-route` fails them, and under both connections stall.
   */
  reject(side: readonly Target[], form: 'reset' | 'icmp' | 'no-route' = 'reset'): Undo {
    checked('form', oneOf(...REJECT_FORMS), form);
    if (!this.network.options.firewalls)
      throw new OverlayError('BAD_ARGUMENT', 'reject needs a simulation with the option firewalls');
    const hosts = new Set(side.map((target) => this.#hostOf(target)));
    return this.network.filter((from, to) => (hosts.has(from) === hosts.has(to) ? undefined : form));
  }

  /** Drops the dials to a host. Its own dials, and its open connections, still work. */
  blockDials(target: Target): Undo {
    const host = this.#hostOf(target);
    return this.network.filter((_, to) => (to === host ? 'drop-dials' : undefined));
  }

  /** Drops the packets that go `in` to a host, `out` of it, or `both`. */
  cut(target: Target, direction: 'in' | 'out' | 'both' = 'both'): Undo {
    const host = this.#hostOf(target);
    return this.#drop(
      (from, to) => (direction !== 'in' && from === host) || (direction !== 'out' && to === host),
    );
  }

  /** Drops the packets between two hosts, or with `oneWay` only those from the first to the second. */
  cutLink(first: Target, second: Target, { oneWay = false } = {}): Undo {
    const [a, b] = [this.#hostOf(first), this.#hostOf(second)];
    return this.#drop((from, to) => (from === a && to === b) || (!oneWay && from === b && to === a));
  }

  /** Drops the packets between these hosts and all others. */
  partition(side: readonly Target[]): Undo {
    const hosts = new Set(side.map((target) => this.#hostOf(target)));
    return this.#drop((from, to) => hosts.has(from) !== hosts.has(to));
  }

  /** Resets the connections between two daemons. Both directions lose a suffix. */
  resetLink(first: Target, second: Target): void {
    const { address } = this.#hostOf(second);
    for (const socket of this.#processOf(first).sockets) if (socket.remote === address) socket.sever();
  }

  /** Delays each packet to or from a host. */
  slow(target: Target, delayMs: number): Undo {
    checked('delayMs', packetDelay, delayMs);
    const host = this.#hostOf(target);
    const obstacle: Obstacle = (from, to) => (from === host || to === host ? delayMs : 0);
    return this.network.obstruct(obstacle);
  }

  /** Makes a daemon's clock run at `rate` times the true speed. */
  drift(target: Target, rate: number): void {
    checked('rate', finitePositive, rate);
    this.#processOf(target).setClockRate(rate);
  }

  /** Holds back each frame that matches, and all that follows it on its connection. */
  hold(matches: (frame: SimFrame) => boolean): Undo {
    return this.network.guard((from, to, batch) => {
      let passed = 0;
      for (const { type, body, bytes } of inspectBatch(batch)) {
        if (matches({ sender: from.host, receiver: to.host, type, body })) break;
        passed += bytes;
      }
      return passed;
    });
  }

  #spawn(options: SimDaemonOptions): Process {
    const host = options.host ? this.#hostOf(options.host) : this.network.addHost();
    if (host.process?.service) {
      throw new OverlayError('LISTEN_FAILED', `a daemon already listens on ${host.address}`);
    }
    if (!host.powered) this.network.boot(host);
    const { secret = DEFAULT_SECRET, logger } = options;
    return new Process(this.network, host, {
      id: this.#processes++,
      secret,
      logger,
      share: this.#shared.share,
      code: this.#code,
    });
  }

  async #launch(options: SimDaemonOptions, enter: (engine: Engine) => unknown): Promise<SimDaemon> {
    const process = this.#spawn(options);
    const { id, host } = process;
    const engine = new Engine(process, { nonce: `process-${id}`, address: () => host.address });
    const stopListening = (): void => (process.service = undefined);
    process.service = (connection) => engine.accept(connection);
    void engine.closed.then(stopListening);
    try {
      await enter(engine);
    } catch (error) {
      stopListening();
      throw error;
    }
    return new SimDaemon(engine, process);
  }

  #drop(applies: (from: Host, to: Host) => boolean): Undo {
    return this.network.obstruct((from, to) => (applies(from, to) ? Infinity : 0));
  }

  #hostOf(target: Target): Host {
    const host = this.network.hostAt(target?.address);
    if (host) return host;
    throw new OverlayError('BAD_ARGUMENT', 'the target must be a daemon or a host of this simulation');
  }

  #processOf(target: Target): Process {
    const process = target instanceof SimDaemon ? target.process : this.#hostOf(target).process;
    if (process instanceof Process) return process;
    throw new OverlayError('BAD_ARGUMENT', 'the target must be a host on which a daemon was started');
  }
}
