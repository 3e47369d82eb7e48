// The framing of release 0.1.0, which has each batch in a WebSocket message. It is loaded only when a peer knows no
// other, so that the two can still tell each other their versions.
import { createServer, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { WebSocket, WebSocketServer } from 'ws';
import { LIMITS } from '../../lib/overlay/limits.ts';
import type { Framing, FramingListener, SocketConnection } from './connection.ts';
import { describeSocketError } from './psk.ts';

/** The status that ws gives a connection which ended without a WebSocket's goodbye. */
const NO_CLOSE_FRAME = 1006;

function framingOf(webSocket: WebSocket, listener: FramingListener): Framing {
  webSocket.on('close', (code) => listener.ended(code !== NO_CLOSE_FRAME));
  webSocket.on('error', (error) => listener.malformed(error.message));
  webSocket.on('message', (data, isBinary) => {
    if (isBinary) listener.received(data as Buffer);
    else listener.malformed('a text message, where only binary ones are allowed');
  });
  return { send: (batch) => webSocket.send(batch), close: () => webSocket.close() };
}

export function requestWebSocket(socket: Socket, path: string, connection: SocketConnection): void {
  const webSocket = new WebSocket(`ws://radixd${path}`, {
    perMessageDeflate: false,
    maxPayload: LIMITS.maxBatchBytes,
    createConnection: () => socket,
  });
  const fail = (error: Error): void => connection.end('broken', describeSocketError(error));
  webSocket.on('error', fail).once('open', () => {
    webSocket.off('error', fail);
    connection.use((listener) => framingOf(webSocket, listener));
  });
}

export interface WebSocketHost {
  /** Undefined unless the path is served. */
  maxMessageBytesOf(path: string): number | undefined;
  accept(socket: Socket, path: string, frame: (listener: FramingListener) => Framing): void;
  refuse(socket: Socket, reason: string | Error): void;
}

/** A server without a port. It is given sockets that are secure already, as `connection` events. */
export function webSocketServer(host: WebSocketHost): Server {
  return createServer()
    .on('request', ({ socket }) => host.refuse(socket, 'it did not ask for a WebSocket'))
    .on('clientError', (error, socket) => host.refuse(socket as Socket, error))
    .on('upgrade', (request, _, head) => {
      const { socket, url: path = '' } = request;
      const maxPayload = host.maxMessageBytesOf(path);
      if (maxPayload === undefined) return host.refuse(socket, 'it asked for an unknown path');
      new WebSocketServer({ noServer: true, perMessageDeflate: false, maxPayload })
        .on('wsClientError', (error) => host.refuse(socket, error.message))
        .handleUpgrade(request, socket, head, (webSocket) =>
          host.accept(socket, path, (listener) => framingOf(webSocket, listener)),
        );
    });
}
