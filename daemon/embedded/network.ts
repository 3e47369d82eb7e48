import type { Connection, ConnectionListener, EndCause } from '../../lib/runtime.ts';

type Acceptor = (connection: Connection) => ConnectionListener;

/** One end of a connection within this process. Whatever it does reaches the other end a microtask later. */
class MemoryConnection implements Connection {
  readonly localHost = '127.0.0.1';
  readonly sameMachine = true;
  readonly remote: string;
  hungUp = false;
  /** Undefined once this end is over. */
  listener: ConnectionListener | undefined;
  peer: MemoryConnection | undefined;
  readonly #open: Set<MemoryConnection>;

  /** It is a member of `open` until it ends. */
  constructor(remote: string, open: Set<MemoryConnection>) {
    this.remote = remote;
    this.#open = open.add(this);
  }

  send(batch: Uint8Array): boolean {
    const { peer } = this;
    queueMicrotask(() => peer?.listener?.received(batch));
    return true;
  }

  probeHost(): void {}

  close(): void {
    this.#disconnect(true);
  }

  abort(): void {
    this.#disconnect(false);
  }

  end(cause: EndCause, detail: string): void {
    const { listener } = this;
    this.abort();
    listener?.ended(cause, detail);
  }

  #disconnect(isOrderly: boolean): void {
    const { peer } = this;
    this.listener = this.peer = undefined;
    this.#open.delete(this);
    if (!peer) return;
    queueMicrotask(() => {
      peer.hungUp = isOrderly;
      peer.end('broken', 'the connection was closed');
    });
  }
}

/** One daemon's place on a `MemoryNetwork`. */
export interface MemoryPort {
  readonly address: string;
  dial(address: string, listener: ConnectionListener): Connection;
  /** Refuses further dials. */
  close(): void;
  /** As the death of a process: its connections break, it can open no more, and dials to it are refused. */
  kill(): void;
}

/** Connects the daemons of one process. Nothing else can reach them, so they need no socket and no secret. */
export class MemoryNetwork {
  readonly #listening = new Map<
    string,
    { readonly accept: Acceptor; readonly open: Set<MemoryConnection> }
  >();
  #lastPort = 0;

  listen(accept: Acceptor): MemoryPort {
    const address = `127.0.0.1:${++this.#lastPort}`;
    const open = new Set<MemoryConnection>();
    let isKilled = false;
    this.#listening.set(address, { accept, open });
    const close = (): void => void this.#listening.delete(address);
    return {
      address,
      dial: (to, listener) => {
        const connection = new MemoryConnection(to, open);
        connection.listener = listener;
        if (!isKilled) queueMicrotask(() => this.#connect(connection, address));
        return connection;
      },
      close,
      kill: () => {
        isKilled = true;
        close();
        for (const connection of open) connection.abort();
      },
    };
  }

  #connect(caller: MemoryConnection, from: string): void {
    if (!caller.listener) return;
    const port = this.#listening.get(caller.remote);
    if (!port) return caller.end('refused', 'no daemon is there');
    const callee = new MemoryConnection(from, port.open);
    [caller.peer, callee.peer] = [callee, caller];
    const listener = port.accept(callee);
    if (callee.peer) callee.listener = listener;
    caller.listener.opened();
  }
}
