import { once } from 'node:events';
import type { Server as HttpServer } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { Server, TLSSocket } from 'node:tls';
import { formatAddress } from '../../lib/address.ts';
import { messageOf, OverlayError } from '../../lib/errors.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import type { Connection, ConnectionListener, Logger } from '../../lib/runtime.ts';
import { DAEMON_LIMITS } from '../limits.ts';
import { unmapped } from './addresses.ts';
import { type Framing, type FramingListener, SocketConnection } from './connection.ts';
import type { Endpoint } from './endpoint.ts';
import { lengthPrefixed, protocolFor } from './length-prefix.ts';
import { describeSocketError, pskServerOptions } from './psk.ts';
import { createServer, HTTP_PROTOCOL } from './tls.ts';

export type Acceptor = (connection: Connection) => ConnectionListener;

interface Service {
  readonly accept: Acceptor;
  readonly maxMessageBytes: number;
}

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
  /** By the name that ALPN has for their paths. */
  readonly #served = new Map<string, Service>();
  /** Unfinished handshakes, the oldest first. */
  readonly #handshakes = new Map<string, Handshake>();
  #webSockets: Promise<HttpServer> | undefined;

  constructor(
    secret: string | readonly string[],
    log: Logger,
    maxHandshakes: number = DAEMON_LIMITS.maxHandshakes,
  ) {
    this.#maxHandshakes = maxHandshakes;
    this.#log = log;
    const ALPNCallback = ({ protocols }: { protocols: string[] }): string | undefined =>
      protocols.find((name) => this.#served.has(name) || name === HTTP_PROTOCOL);
    this.#server = createServer({ ...pskServerOptions(secret), ALPNCallback })
      .on('connection', (socket: Socket) => this.#watch(socket))
      .on('secureConnection', (socket) => this.#secured(socket))
      .on('tlsClientError', (error, socket) => this.#refuseSecured(socket, error));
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
  serve(path: string, accept: Acceptor, maxMessageBytes: number = LIMITS.maxBatchBytes): void {
    this.#served.set(protocolFor(path), { accept, maxMessageBytes });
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

  #refuseSecured(socket: Socket, why: string | NodeJS.ErrnoException): void {
    const reason = typeof why === 'string' ? why : (TLS_FAILURES[why.code ?? ''] ?? describeSocketError(why));
    this.#refuse(nameOf(socket), reason);
    socket.destroy();
  }

  #secured(socket: TLSSocket): void {
    const service = this.#served.get(socket.alpnProtocol || '');
    if (service)
      return this.#accept(socket, service, (listener) =>
        lengthPrefixed(socket, service.maxMessageBytes, listener),
      );
    socket.on('error', () => {});
    (this.#webSockets ??= this.#serveWebSockets()).then(
      (server) => socket.destroyed || server.emit('connection', socket),
      (error: unknown) => this.#refuseSecured(socket, messageOf(error)),
    );
  }

  async #serveWebSockets(): Promise<HttpServer> {
    const { webSocketServer } = await import('./websocket.ts');
    const serviceAt = (path: string): Service | undefined => this.#served.get(protocolFor(path));
    return webSocketServer({
      maxMessageBytesOf: (path) => serviceAt(path)?.maxMessageBytes,
      accept: (socket, path, frame) => this.#accept(socket, serviceAt(path) as Service, frame),
      refuse: (socket, why) => this.#refuseSecured(socket, why),
    });
  }

  #accept(socket: Socket, service: Service, frame: (listener: FramingListener) => Framing): void {
    this.#forget(nameOf(socket));
    const connection = new SocketConnection(socket, remoteOf(socket), this.#log);
    connection.sameMachine = socket.remoteAddress === socket.localAddress;
    connection.use(frame);
    connection.reportTo(service.accept(connection));
  }
}
