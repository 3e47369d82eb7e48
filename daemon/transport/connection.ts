import type { Socket } from 'node:net';
import type { Connection, ConnectionListener, EndCause, Logger } from '../../lib/runtime.ts';
import { DAEMON_LIMITS } from '../limits.ts';
import { unmapped } from './addresses.ts';
import { describeSocketError } from './psk.ts';

/** The path of links between members. Clients that are not members use others. */
export const OVERLAY_PATH = '/overlay';

/** An open connection keeps an ICMP error to itself, and reports it only when it times out. */
const TIMEOUT_CODES: readonly unknown[] = ['ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'];

/** How batches are told apart on a socket: see length-prefix.ts, and websocket.ts for older peers. */
export interface Framing {
  send(batch: Uint8Array): void;
  /** Says goodbye after what has been sent. */
  close(): void;
}

export interface FramingListener {
  received(batch: Uint8Array): void;
  malformed(reason: string): void;
  /** Nothing more will be received. */
  ended(saidGoodbye: boolean): void;
}

/** A TLS socket as the protocol's `Connection`. */
export class SocketConnection implements Connection {
  readonly remote: string;
  localHost: string | undefined;
  sameMachine = false;
  hungUp = false;
  timedOut = false;
  hasReceived = false;
  readonly #socket: Socket;
  readonly #log: Logger | undefined;
  /** Undefined once the connection is over, so that nothing more is heard from it. */
  #listener: ConnectionListener | undefined;
  #over = false;
  #framing: Framing | undefined;

  constructor(socket: Socket, remote: string, log: Logger | undefined) {
    this.#log = log;
    this.#socket = socket;
    this.remote = remote;
    socket.setNoDelay(true);
  }

  /** Whether a machine has taken the dial, and the connection has not ended since. */
  get isAnswered(): boolean {
    return !this.#over && !this.#socket.connecting;
  }

  reportTo(listener: ConnectionListener): void {
    if (!this.#over) this.#listener = listener;
  }

  /** To be called once the socket is secure. A listener that is there already hears that it is open. */
  use(frame: (listener: FramingListener) => Framing): void {
    const socket = this.#socket;
    this.localHost = socket.localAddress && unmapped(socket.localAddress);
    socket.on('drain', () => this.#listener?.drained());
    let failure: string | undefined;
    let sawEnd = false;
    // An error does not end the connection yet: the framing first hands over what it has already read.
    socket.on('error', (error: NodeJS.ErrnoException) => {
      failure = describeSocketError(error);
      this.timedOut = TIMEOUT_CODES.includes(error.code);
    });
    // A write can take the error of a reset, after which a read finds only the end.
    socket.on('end', () => (sawEnd = failure === undefined));
    this.#framing = frame({
      received: (batch) => {
        this.hasReceived = true;
        this.#listener?.received(batch);
      },
      malformed: (reason) => this.#reject(reason),
      ended: (saidGoodbye) => {
        this.hungUp = sawEnd || saidGoodbye;
        this.end('broken', failure ?? 'the connection was closed');
      },
    });
    this.#listener?.opened();
  }

  send(batch: Uint8Array): boolean {
    this.#framing?.send(batch);
    // A socket that holds more than its own high-water mark always emits 'drain'.
    return this.#socket.writableLength < DAEMON_LIMITS.sendBufferBytes;
  }

  probeHost(idleMs: number | null): void {
    // The system counts in whole seconds, and takes 0 for its default of two hours.
    this.#socket.setKeepAlive(idleMs !== null, Math.max(idleMs ?? 0, 1000));
  }

  close(): void {
    if (this.#over) return;
    if (this.#framing === undefined) return this.abort();
    this.#silence();
    this.#framing.close();
    // Unsent bytes keep the process alive until the timer; waiting for the other end's goodbye does not.
    const linger = setTimeout(() => this.abort(), DAEMON_LIMITS.lingerMs).unref();
    this.#socket.unref().once('close', () => clearTimeout(linger));
  }

  abort(): void {
    this.#silence();
    this.#socket.destroy();
  }

  /** Aborts, and tells the listener why. */
  end(cause: EndCause, detail: string): void {
    const listener = this.#listener;
    this.abort();
    listener?.ended(cause, detail);
  }

  #reject(reason: string): void {
    if (!this.#over)
      this.#log?.warn({ remote: this.remote, reason }, 'dropped a connection for a bad message');
    this.end('broken', reason);
  }

  #silence(): void {
    this.#over = true;
    this.#listener = undefined;
  }
}
