import { once } from 'node:events';
import { createServer } from 'node:https';
import * as tls from 'node:tls';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { parseEndpoint } from '../../daemon/transport/endpoint.ts';
import { BatchReader } from '../../daemon/transport/length-prefix.ts';
import { Listener } from '../../daemon/transport/listener.ts';
import { pskClientOptions, pskServerOptions } from '../../daemon/transport/psk.ts';
import { SECRET } from '../support/daemon-processes.ts';

const DEAF = { opened() {}, received() {}, drained() {}, ended() {} };

function prefixed(batch: Uint8Array, length = batch.length) {
  return Buffer.concat([new Uint8Array(Uint32Array.of(length).buffer), batch]);
}

function readerOf(maxBytes: number) {
  const heard: unknown[] = [];
  const listener = { received: (batch) => heard.push([...batch]), malformed: (reason) => heard.push(reason) };
  return { heard, reader: new BatchReader(listener, maxBytes) };
}

test('batches come out as they went in, wherever the stream is cut', () => {
  const property = fc.property(
    fc.array(fc.uint8Array()),
    fc.array(fc.integer({ min: 1, max: 9 })),
    (batches, cuts) => {
      const { heard, reader } = readerOf(100);
      let stream = Buffer.concat(batches.map((batch) => prefixed(batch)));
      for (const cut of [...cuts, stream.length]) {
        reader.take(stream.subarray(0, cut));
        stream = stream.subarray(cut);
      }
      expect(heard).toEqual(batches.map((batch) => [...batch]));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a length over the limit is refused on sight, and nothing after it is read', () => {
  const { heard, reader } = readerOf(2);
  reader.take(Buffer.concat([prefixed(Buffer.of(1, 2)), prefixed(Buffer.of(), 3), prefixed(Buffer.of(4))]));
  expect(heard).toEqual([[1, 2], 'a message of 3 bytes, where 2 are allowed']);
});

test('a caller that knows only WebSockets is served', async () => {
  const listener = new Listener(SECRET, SILENT_LOG);
  onTestFinished(() => listener.close());
  const at = await listener.listen(parseEndpoint('127.0.0.1:0'));
  listener.serve('/echo', (connection) => ({ ...DEAF, received: (batch) => connection.send(batch) }));
  const caller = new WebSocket('ws://radixd/echo', {
    createConnection: () => tls.connect({ ...pskClientOptions(SECRET), ...at }),
  });
  onTestFinished(() => caller.terminate());
  await once(caller, 'open');
  caller.send(Buffer.from('old'));
  expect(String((await once(caller, 'message'))[0])).toBe('old');
});

test('a daemon that knows only WebSockets is reached', async () => {
  const server = createServer(pskServerOptions(SECRET));
  onTestFinished(() => void server.close());
  new WebSocketServer({ server }).on('connection', (socket, { url }) => socket.send(Buffer.from(url)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const greeting = await new Promise((received) => {
    const connection = new SocketDialer(SECRET).dial(`127.0.0.1:${server.address().port}`, {
      ...DEAF,
      received,
    });
    onTestFinished(() => connection.abort());
  });
  expect(String(greeting)).toBe('/overlay');
});
