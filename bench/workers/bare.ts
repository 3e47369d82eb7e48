// The links of an overlay with no protocol on them: the least that TLS and WebSockets cost in Node.
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { OVERLAY_PATH } from '../../daemon/transport/connection.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { parseEndpoint } from '../../daemon/transport/endpoint.ts';
import { Listener } from '../../daemon/transport/listener.ts';
import type { Connection, ConnectionListener } from '../../lib/runtime.ts';
import { expectThat } from '../harness/comparison.ts';
import { serve } from '../harness/worker.ts';
import { DeliveryCheck, meanMs, sendNumbered } from './traffic.ts';

const SECRET = 'a secret for benchmarks only';
const PING_BYTES = 64;
const IGNORE: ConnectionListener = { opened() {}, received() {}, drained() {}, ended() {} };

let connection: Connection;
let tally: DeliveryCheck;
const awaitingPongs: ((pong: Uint8Array) => void)[] = [];

function connect(address: string, received: ConnectionListener['received']): Promise<void> {
  return new Promise((opened) => {
    connection = new SocketDialer(SECRET).dial(address, { ...IGNORE, opened, received });
  });
}

function ping(message: Buffer): Promise<Uint8Array> {
  connection.send(message);
  return new Promise((resolve) => awaitingPongs.push(resolve));
}

const functions = {
  /** Passes on whatever one of its two connections brings to the other. */
  async relay(): Promise<string> {
    const ends: Connection[] = [];
    const listener = new Listener(SECRET, SILENT_LOG);
    listener.serve(OVERLAY_PATH, (end) => {
      const other = 2 - ends.push(end);
      return { ...IGNORE, received: (message) => void ends[other]?.send(message) };
    });
    const { host, port } = await listener.listen(parseEndpoint('127.0.0.1:0', undefined));
    return `${host}:${port}`;
  },
  connectSender: (address: string) => connect(address, (pong) => awaitingPongs.shift()?.(pong)),
  connectReceiver: (address: string) =>
    connect(address, (message) => {
      if (message.length === PING_BYTES) connection.send(message);
      else tally.take(message);
    }),
  expect(count: number, bytes: number): void {
    tally = new DeliveryCheck(count, bytes);
  },
  received: () => tally.finished,
  send: (count: number, bytes: number) =>
    sendNumbered(
      { count, bytes, burst: 2000 },
      (message) => connection.send(message),
      () => ping(Buffer.alloc(PING_BYTES)),
    ),
  roundTrip: (count: number) =>
    meanMs(count, async (nth) => {
      const message = Buffer.alloc(PING_BYTES, nth);
      expectThat(message.equals(await ping(message)), 'the reply differs');
    }),
};

export type BareWorker = typeof functions;
serve(functions);
