import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { WebSocketServer } from 'ws';
import { formatAddress } from '../../lib/address.ts';
import { messageOf, OverlayError } from '../../lib/errors.ts';
import type { Connection, ConnectionListener, Logger } from '../../lib/runtime.ts';
import { DAEMON_LIMITS } from '../limits.ts';
import { unmapped } from './addresses.ts';
import { SocketConnection, WEBSOCKET_OPTIONS } from './connection.ts';
import type { Endpoint } from './endpoint.ts';
import { describeSocketError, pskServerOptions } from './psk.ts';

export type Acceptor = (connection: Connection) => ConnectionListener;

interface Handshake {
  readonly socket: Socket;
  /** Kept here, because a closed socket forgets it. */
  readonly remote: string;
  readonly deadline: NodeJS.Timeout;
}

/** This is no fault: a caller that dials several addresses at once hangs up on all but the first to answer. */
const HUNG_UP = 'it hung up during the handshake';

/** What OpenSSL's errors mean here. */
const TLS_FAILURES: Record<string, string> = {
  ERR_SSL_BINDER_DOES_NOT_VERIFY: 'it holds another secret',
  ERR_SSL_HTTP_REQUEST: 'it sent a plain HTTP request',
  ERR_SSL_NO_SUITABLE_SIGNATURE_ALGORITHM: 'it offered no secret',
  ECONNRESET: HUNG_UP,
  EPIPE: HUNG_UP,
};

function remoteOf(socket: Socket): string {
  const { remoteAddress, remotePort = 0 } = socket;
  return remoteAddress === undefined ? 'unknown' : formatAddress(unmapped(remoteAddress), remotePort);
}

/** Names a TCP connection. A TLS socket has the same name as the plain one under it. */
function nameOf(socket: Socket): string {
  return `${remoteOf(socket)} ${socket.localAddress}`;
}

/** A daemon's port. It hands on only the connections that prove the secret and ask for a known path. */
export class Listener {
  readonly #server: Server;
  readonly #log: Logger;
  readonly #maxHandshakes: number;
  readonly #served = new Map<string, { readonly accept: Acceptor; readonly webSockets: WebSocketServer }>();
  /** Unfinished handshakes, the oldest first. */
  readonly #handshakes = new Map<string, Handshake>();

  constructor(secret: string, log: Logger, maxHandshakes: number = DAEMON_LIMITS.maxHandshakes) {
    this.#maxHandshakes = maxHandshakes;
    this.#log = log;
    this.#server = createServer(pskServerOptions(secret))
      .on('connection', (socket) => this.#watch(socket as Socket))
      .on('upgrade', (request, socket, head) => this.#upgrade(request, socket as Socket, head))
      .on('request', ({ socket }) => this.#refuseSecured(socket, 'it did not ask for a WebSocket'))
      .on('clientError', (error: NodeJS.ErrnoException, socket) =>
        this.#refuseSecured(socket as Socket, TLS_FAILURES[error.code ?? ''] ?? describeSocketError(error)),
      );
  }

  /** Binds the first free one of the endpoint's ports. */
  async listen({ host, ports }: Endpoint): Promise<{ host: string; port: number }> {
    let failure: unknown;
    for (const port of ports) {
      try {
        // Without `exclusive`, the workers of node:cluster would share one port.
        const options = { host, port, backlog: DAEMON_LIMITS.maxHandshakes, exclusive: true };
        await once(this.#server.listen(options), 'listening');
        this.#server.on('error', (error) => this.#log.error({ reason: error.message }, 'cannot accept'));
        const bound = this.#server.address() as AddressInfo;
        return { host: bound.address, port: bound.port };
      } catch (error) {
        failure = error;
        if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') break;
      }
    }
    const which = ports.length > 1 ? ` on any of ${ports.length} ports` : '';
    throw new OverlayError('LISTEN_FAILED', `cannot listen${which}: ${messageOf(failure)}`, {
      cause: failure,
    });
  }

  /** Hands the connections for `path` to `accept`, which then has the duty to close them. */
  serve(path: string, accept: Acceptor, maxMessageBytes: number = WEBSOCKET_OPTIONS.maxPayload): void {
    const options = {
      ...WEBSOCKET_OPTIONS,
      maxPayload: maxMessageBytes,
      noServer: true,
      clientTracking: false,
    };
    const webSockets = new WebSocketServer(options);
    webSockets.on('wsClientError', (error, socket) => this.#refuseSecured(socket as Socket, error.message));
    this.#served.set(path, { accept, webSockets });
  }

  /** The port is free when this returns. */
  close(): void {
    this.#served.clear();
    this.#server.close();
    for (const name of this.#handshakes.keys()) this.#forget(name)?.socket.destroy();
  }

  #watch(socket: Socket): void {
    const name = nameOf(socket);
    // Two open connections never share a name, so an earlier one with this name has closed, unnoticed so far.
    this.#refuse(name, HUNG_UP);
    const [oldest] = this.#handshakes.keys();
    if (oldest !== undefined && this.#handshakes.size >= this.#maxHandshakes) {
      this.#refuse(oldest, 'too many handshakes are unfinished');
    }
    const refuse = (reason: string): void => {
      if (this.#handshakes.get(name)?.socket === socket) this.#refuse(name, reason);
    };
    // The refusal waits for one more poll: after a pause of this process, the rest of the handshake may lie unread.
    const { handshakeMs } = DAEMON_LIMITS;
    const deadline = setTimeout(
      () => setImmediate(refuse, `its handshake took over ${handshakeMs} ms`),
      handshakeMs,
    );
    this.#handshakes.set(name, { socket, remote: remoteOf(socket), deadline });
    socket.once('close', () => refuse(HUNG_UP));
  }

  #forget(name: string): Handshake | undefined {
    const handshake = this.#handshakes.get(name);
    this.#handshakes.delete(name);
    clearTimeout(handshake?.deadline);
    return handshake;
  }

  /** Only the first reason for a connection is logged: the others follow from it. */
  #refuse(name: string, reason: string): void {
    const handshake = this.#forget(name);
    if (handshake === undefined) return;
    const fields = { remote: handshake.remote, reason };
    if (reason === HUNG_UP) this.#log.info(fields, 'a caller gave up');
    else this.#log.warn(fields, 'refused a connection');
    handshake.socket.destroy();
  }

  #refuseSecured(socket: Socket, reason: string): void {
    this.#refuse(nameOf(socket), reason);
    socket.destroy();
  }

  #upgrade(request: IncomingMessage, socket: Socket, head: Buffer): void {
    const served = this.#served.get(request.url ?? '');
    if (served === undefined) return this.#refuseSecured(socket, 'it asked for an unknown path');
    served.webSockets.handleUpgrade(request, socket, head, (webSocket) => {
      this.#forget(nameOf(socket));
      const connection = new SocketConnection(socket, remoteOf(socket), this.#log);
      connection.sameMachine = socket.remoteAddress === socket.localAddress;
      connection.use(webSocket);
      connection.reportTo(served.accept(connection));
    });
  }
}
