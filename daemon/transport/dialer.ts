import { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { parseAddress } from '../../lib/address.ts';
import { messageOf } from '../../lib/errors.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import type { ConnectionListener, EndCause, Logger } from '../../lib/runtime.ts';
import { isLoopback, isOwnAddress, unmapped } from './addresses.ts';
import { OVERLAY_PATH, SocketConnection } from './connection.ts';
import { lengthPrefixed, protocolFor } from './length-prefix.ts';
import { AddressOrder } from './names.ts';
import { describeSocketError, pskClientOptions } from './psk.ts';
import { connect, HTTP_PROTOCOL } from './tls.ts';

/** For a daemon that reaches some hosts under other addresses than they advertise. */
export interface Routes {
  /** The host to dial for an advertised one. */
  via(host: string): string;
  /** Something that holds the secret answered at this dialled host. */
  reached(host: string): void;
}

/** Opens connections to daemons that hold the same secret. A client that is not a member needs nothing else. */
export class SocketDialer {
  readonly #tls: ConnectionOptions;
  readonly #log: Logger | undefined;
  readonly #routes: Routes | undefined;
  readonly #order = new AddressOrder();

  constructor(secret: string, { log, routes }: { log?: Logger; routes?: Routes | undefined } = {}) {
    this.#log = log;
    this.#tls = pskClientOptions(secret);
    this.#routes = routes;
  }

  dial(address: string, listener: ConnectionListener, path: string = OVERLAY_PATH): SocketConnection {
    let connection: SocketConnection;
    try {
      connection = this.#connect(address, path);
    } catch (error) {
      connection = new SocketConnection(new Socket(), address, this.#log);
      setImmediate(() => connection.end('broken', messageOf(error)));
    }
    connection.reportTo(listener);
    return connection;
  }

  #connect(address: string, path: string): SocketConnection {
    const advertised = parseAddress(address);
    const host = this.#routes?.via(advertised.host) ?? advertised.host;
    const ALPNProtocols = [protocolFor(path), HTTP_PROTOCOL];
    const socket = connect({
      ...this.#tls,
      ALPNProtocols,
      lookup: this.#order.lookup,
      host,
      port: advertised.port,
    });
    const connection = new SocketConnection(socket, address, this.#log);
    const fail = (error: Error): void => {
      const cause = causeOf(error);
      connection.sameMachine =
        cause === 'refused' && attemptsOf(error).every(({ address }) => address && isOwnAddress(address));
      connection.end(cause, describeSocketError(error));
    };
    socket.on('error', fail).once('secureConnect', () => {
      const { remoteAddress = '', localAddress } = socket;
      connection.sameMachine = remoteAddress === localAddress || isLoopback(unmapped(remoteAddress));
      this.#routes?.reached(host);
      if (remoteAddress !== host)
        socket.once('close', () => connection.hasReceived || this.#order.noteFruitless(remoteAddress));
      socket.off('error', fail).on('error', () => {});
      if (socket.alpnProtocol === protocolFor(path))
        return connection.use((listener) => lengthPrefixed(socket, LIMITS.maxBatchBytes, listener));
      requestOlderFraming(socket, path, connection).catch((error: unknown) =>
        connection.end('broken', messageOf(error)),
      );
    });
    return connection;
  }
}

async function requestOlderFraming(
  socket: Socket,
  path: string,
  connection: SocketConnection,
): Promise<void> {
  const { requestWebSocket } = await import('./websocket.ts');
  if (socket.destroyed) connection.end('broken', 'the connection was closed');
  else requestWebSocket(socket, path, connection);
}

/** A name with several addresses is dialled at each. */
function attemptsOf(error: Error): (NodeJS.ErrnoException & { readonly address?: string })[] {
  return error instanceof AggregateError ? error.errors : [error];
}

/** A refusal is evidence of death, so a name with several addresses must be refused at all of them. */
function causeOf(error: Error): EndCause {
  const attempts = attemptsOf(error);
  if (attempts.every(({ code }) => code === 'ECONNREFUSED')) return 'refused';
  // A failed system call or a hang-up says nothing about the secret. Any other failure is TLS's own verdict.
  const isTransport = attempts.some(
    ({ code, syscall }) => code === 'ECONNRESET' || (syscall !== undefined && code !== 'EPROTO'),
  );
  return isTransport ? 'broken' : 'denied';
}
