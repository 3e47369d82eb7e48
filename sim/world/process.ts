import type { Mark } from '../../lib/marks.ts';
import type { Connection, ConnectionListener, Logger, Runtime, Timer } from '../../lib/runtime.ts';
import type { Host, HostProcess, HostSocket, LogLevel, Network, TaskKind } from './network.ts';
import { Socket } from './socket.ts';

/** The longest that a turn of the event loop takes. What arrives meanwhile is handled in the same turn. */
const TURN_MS = 0.05;

/** Tells users' code apart from the rest, and one process's from another's. See sim/ordinary. */
export interface CodeHost {
  within<T>(process: Process, run: () => T): T;
  outside<T>(run: () => T): T;
}

/** For a simulation that runs only radixrun's own code, which asks its runtime for everything. */
export const OWN_CODE: CodeHost = { within: (_, run) => run(), outside: (run) => run() };

export interface ProcessOptions {
  readonly id: number;
  readonly secret: string;
  readonly logger: Logger | undefined;
  readonly share: <T>(key: string, make: () => T) => T;
  readonly isClient?: boolean;
  readonly code?: CodeHost;
}

/** A simulated operating-system process: the runtime of one daemon, which can be paused and killed. */
export class Process implements Runtime, HostProcess {
  readonly id: number;
  readonly host: Host;
  readonly secret: string;
  readonly log: Logger;
  readonly share: ProcessOptions['share'];
  readonly sockets = new Set<HostSocket>();
  service: ((connection: Connection) => ConnectionListener) | undefined;
  clientService: ((connection: Connection) => ConnectionListener) | undefined;
  readonly isClient: boolean;
  alive = true;
  readonly #deathListeners: Array<(powerLoss: boolean) => void> = [];
  readonly #network: Network;
  readonly #code: CodeHost;
  #pauses = 0;
  /** What came due during a pause, and what has to queue behind that. */
  #backlog: Array<{ readonly kind: TaskKind; readonly run: () => void }> = [];
  /** The time for which the machine has been suspended, which timers do not count. */
  #suspendedMs = 0;
  /** Suspensions may overlap, and their time counts once. */
  #suspensions = 0;
  #suspendedSinceMs = 0;
  #turnEndsAtMs = 0;
  #clockRate = 1;
  #clockOffsetMs: number;

  constructor(network: Network, host: Host, options: ProcessOptions) {
    this.id = options.id;
    this.host = host;
    this.secret = options.secret;
    this.share = options.share;
    this.#network = network;
    this.#code = options.code ?? OWN_CODE;
    // Monotonic clocks have no common origin, so a daemon that compares another's time with its own is caught.
    this.#clockOffsetMs = network.random.below(1_000_000);
    const write = (level: LogLevel) => (fields: object, message: string) => {
      if (options.logger) this.#code.outside(() => options.logger?.[level](fields, message));
      for (const tap of network.taps) tap.logged?.(this, level, fields, message);
    };
    this.log = { debug: write('debug'), info: write('info'), warn: write('warn'), error: write('error') };
    this.isClient = options.isClient ?? false;
    if (!this.isClient) host.process = this;
  }

  now(): number {
    return this.#clockOffsetMs + this.#network.clock.nowMs * this.#clockRate;
  }

  after(delayMs: number, run: () => void): Timer {
    let cancelled = false;
    let suspendedMs = this.#suspendedMs;
    const fire = (): void => {
      if (cancelled) return;
      const owedMs = this.#suspendedMs - suspendedMs;
      suspendedMs = this.#suspendedMs;
      if (owedMs === 0) return run();
      dueAtMs += owedMs;
      this.#network.clock.at(dueAtMs, () => this.perform('timer', fire));
    };
    // As in Node, a timer takes at least a millisecond and is a little late.
    const waitMs = Math.max(delayMs, 1) / this.#clockRate + this.#drawTurnMs();
    let dueAtMs = this.#network.clock.nowMs + waitMs;
    const alarm = this.#network.clock.after(waitMs, () => this.perform('timer', fire));
    return {
      cancel() {
        cancelled = true;
        alarm.cancel();
      },
    };
  }

  defer(run: () => void): void {
    const { clock } = this.#network;
    if (this.#turnEndsAtMs <= clock.nowMs) this.#turnEndsAtMs = clock.nowMs + this.#drawTurnMs();
    clock.at(this.#turnEndsAtMs, () => this.perform('io', run));
  }

  dial(address: string, listener: ConnectionListener): Connection {
    if (!this.isClient) for (const tap of this.#network.taps) tap.dialled?.(this, address);
    return Socket.dial(this.#network, this, address, listener);
  }

  mark(mark: Mark): void {
    for (const tap of this.#network.taps) tap.marked?.(this, mark);
  }

  /** Runs code of this process. It waits while the process is paused, and is dropped if the process is dead. */
  perform(kind: TaskKind, run: () => void): void {
    if (!this.alive) return;
    if (this.#pauses > 0 || this.#backlog.length > 0) this.#backlog.push({ kind, run });
    else this.runNow(run);
  }

  /** Runs code of this process at once, whatever its state. */
  runNow<T>(run: () => T): T {
    return this.#code.within(this, run);
  }

  /** Stops the process as SIGSTOP does. Returns the function that continues it. */
  pause(): () => void {
    let paused = true;
    this.#pauses++;
    return () => {
      if (!paused) return;
      paused = false;
      if (--this.#pauses > 0) return;
      // A process wakes anywhere in its loop: overdue timers may run before the waiting input, or after it.
      const first = this.#network.random.chance(0.7) ? 'timer' : 'io';
      this.#backlog.sort((a, b) => Number(b.kind === first) - Number(a.kind === first));
      this.#network.clock.after(0, this.#catchUp);
    };
  }

  /** As `pause`, but the timers stand still too. The clock does not. */
  suspend(): () => void {
    const { clock } = this.#network;
    const resume = this.pause();
    let isSuspended = true;
    if (this.#suspensions++ === 0) this.#suspendedSinceMs = clock.nowMs;
    return () => {
      if (isSuspended && --this.#suspensions === 0) this.#suspendedMs += clock.nowMs - this.#suspendedSinceMs;
      isSuspended = false;
      resume();
    };
  }

  /** SIGKILL, or with `powerLoss` the end of the whole host, which then answers nothing. */
  kill(powerLoss: boolean): void {
    if (powerLoss && this.host.process === this) this.host.powered = false;
    this.alive = false;
    this.service = undefined;
    this.#backlog = [];
    for (const socket of this.sockets) {
      if (powerLoss) socket.vanish();
      else socket.abort();
    }
    for (const listener of this.#deathListeners) listener(powerLoss);
  }

  onDeath(listener: (powerLoss: boolean) => void): void {
    this.#deathListeners.push(listener);
  }

  setClockRate(rate: number): void {
    this.#clockOffsetMs = this.now() - this.#network.clock.nowMs * rate;
    this.#clockRate = rate;
  }

  readonly #catchUp = (): void => {
    if (this.#pauses > 0) return;
    const task = this.#backlog.shift();
    if (task) this.runNow(task.run);
    if (this.#backlog.length > 0) this.#network.clock.after(0, this.#catchUp);
  };

  #drawTurnMs(): number {
    return TURN_MS * this.#network.random.fraction();
  }
}
