import type { Mark } from './marks.ts';

/**
 * All that the protocol takes from the outside world. `daemon/` implements it with sockets and timers,
 * `sim/` with a virtual clock and network. A runtime never calls back from inside one of its own methods.
 */
export interface Runtime {
  /** Milliseconds on a monotonic clock that keeps running while the process is stopped or the machine suspended. */
  now(): number;
  /** A clock that is cheaper to read, and may stand still while the machine is suspended. Without it, `now` serves. */
  stopwatch?(): number;
  after(delayMs: number, run: () => void): Timer;
  /** Runs at the end of this turn of the loop, after pending promise callbacks (`setImmediate`). */
  defer(run: () => void): void;
  /** Starts connecting. The protocol keeps its own deadlines, so a dial may hang until it is aborted. */
  dial(address: string, listener: ConnectionListener): Connection;
  /** As `dial`, for a connection that is not worth bringing ssh tunnels into use. Without it, `dial` serves. */
  dialCheaply?(address: string, listener: ConnectionListener): Connection;
  readonly log: Logger;
  /** Notes that a rare branch was taken, so that the simulator can prove that it reaches them all. */
  mark?(mark: Mark): void;
  /**
   * Lets daemons in one process hold one copy of an immutable value; equal keys name equal values.
   * Without it, 10,000 simulated daemons would each keep their own roster of 10,000.
   */
  share?<T>(key: string, make: () => T): T;
}

export type Dialling = Pick<Runtime, 'dial' | 'dialCheaply'>;

export interface Timer {
  cancel(): void;
}

/** The part of pino's interface that radixrun uses. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** An authenticated, ordered stream of batches. A batch holds whole frames and is never changed once sent. */
export interface Connection {
  /** Takes the batch in any case. False means that enough is buffered: `drained` will follow. */
  send(batch: Uint8Array): boolean;
  /** Sends what is buffered, for a bounded time, and closes. The listener hears nothing more. */
  close(): void;
  /** Closes at once. The listener hears nothing more. */
  abort(): void;
  /**
   * From now on the connection ends if the other end's machine stops answering, even while nothing is sent. It is
   * probed after `idleMs` of silence, and answers for a stopped process too. Null turns that off.
   */
  probeHost(idleMs: number | null): void;
  /** This end's IP address once open, from which a daemon that listens on all interfaces learns its own. */
  readonly localHost: string | undefined;
  /** The other end, for logs. */
  readonly remote: string;
  /** Whether the other end, or what refused a dial, is this same machine, so that no network lay in between. */
  readonly sameMachine?: boolean;
  /** Whether the other end has closed the connection in good order, and not by a reset. */
  readonly hungUp?: boolean;
  /** Whether it has ended because the other machine answered nothing, for `HOST_PROBING_MS` at least. */
  readonly timedOut?: boolean;
}

/** TCP gives a machine up after ten probes, a second apart. Node offers no way to change that. */
export const HOST_PROBING_MS = 10_000;

export interface ConnectionListener {
  /** A dialled connection is ready for `send`. An accepted one starts out ready. */
  opened(): void;
  /** The listener may keep the batch, so the runtime must not reuse its memory. */
  received(batch: Uint8Array): void;
  drained(): void;
  ended(cause: EndCause, detail: string): void;
}

/**
 * - `refused`: nothing listens on the port, or a firewall says so.
 * - `denied`: something listens there, but it does not hold the overlay's secret.
 * - `broken`: anything else, such as a reset, a close, no route or a message that is too long.
 */
export type EndCause = 'refused' | 'denied' | 'broken';
