// Each kind of bad input must end only its own connection, and leave a reason in the log.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import * as net from 'node:net';
import * as tls from 'node:tls';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { listenerOf } from '../../daemon/daemon.ts';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { OVERLAY_PATH } from '../../daemon/transport/connection.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { parseEndpoint } from '../../daemon/transport/endpoint.ts';
import { Listener } from '../../daemon/transport/listener.ts';
import { pskClientOptions } from '../../daemon/transport/psk.ts';
import { parseAddress } from '../../lib/address.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { FrameType, frameOf, VERSION_FRAME } from '../../lib/overlay/wire/frame.ts';
import { SECRET } from '../support/daemon-processes.ts';
import { found, join, recordingLogger } from '../support/daemons.ts';
import { scratchDir } from '../support/files.ts';
import { describeWith, program } from '../support/needs.ts';
import { mustRun } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const DEAF = { opened() {}, received() {}, drained() {}, ended() {} };
const OTHER_VERSION = frameOf(FrameType.VERSION, Uint8Array.of(99, 0));

/** An overlay of two, whose root is to get the input. */
async function overlay() {
  const logger = recordingLogger();
  const root = await found({ secret: SECRET, logger });
  const member = await join(root);
  const { epoch } = member.view;
  root.subscribe('probe', () => {});
  const expectUnharmed = async (reason: RegExp) => {
    await logger.logged(new RegExp(`^warn .*"remote":"127\\.0\\.0\\.1:\\d+".*${reason.source}`));
    await member.send(0, 'probe', null);
    expect(root.view).toMatchObject({ epoch, members: [0, 1] });
    expect(logger.lines.join()).not.toContain(SECRET);
  };
  return { root, logger, at: parseAddress(root.address), expectUnharmed };
}

function closing(socket: net.Socket | http.ClientRequest) {
  if (socket instanceof net.Socket) socket.resume();
  return new Promise((resolve) => socket.on('error', () => {}).on('close', resolve));
}

/** Sends batches as a holder of the secret, and resolves when the daemon hangs up. */
function say(address: string, batches: Uint8Array[], path?: string) {
  return new Promise((ended) => {
    const opened = () => batches.forEach((batch) => connection.send(batch));
    const connection = new SocketDialer(SECRET).dial(address, { ...DEAF, opened, ended }, path);
  });
}

/** A WebSocket message of any claimed length, which the ws client would not send. */
function rawMessage(at: object, opcode: number, length: number) {
  const header = Buffer.alloc(14);
  header.set([0x80 | opcode, 0xff]);
  header.writeBigUInt64BE(BigInt(length), 2);
  const socket = tls.connect({ ...pskClientOptions(SECRET), ...at });
  const fields = ['Host: a', 'Connection: Upgrade', 'Upgrade: websocket', 'Sec-WebSocket-Version: 13'];
  socket.write(
    [`GET ${OVERLAY_PATH} HTTP/1.1`, ...fields, `Sec-WebSocket-Key: ${'A'.repeat(22)}==`, '\r\n'].join(
      '\r\n',
    ),
  );
  socket.once('data', () => socket.write(header));
  return closing(socket);
}

test('a wrong secret', async () => {
  const { root, expectUnharmed } = await overlay();
  await expect(join(root, { secret: `not ${SECRET}` })).rejects.toMatchObject({ code: 'AUTH_FAILED' });
  await expectUnharmed(/another secret/);
});

test.for([
  ['a plain HTTP client', (at) => closing(http.get(at)), /plain HTTP/],
  ['an HTTPS client', (at) => closing(https.get({ ...at, rejectUnauthorized: false })), /no secret/],
  ['bytes that are not TLS', (at) => closing(net.connect(at).end('SSH-2.0-OpenSSH\r\n')), /version/],
  [
    'a request for no WebSocket',
    (at) =>
      closing(
        https.get({ ...at, createConnection: () => tls.connect({ ...pskClientOptions(SECRET), ...at }) }),
      ),
    /WebSocket/,
  ],
  [
    'an oversized message, on its header alone',
    (at) => rawMessage(at, 2, LIMITS.maxBatchBytes + 1),
    /payload size/,
  ],
  ['a text message', (at) => rawMessage(at, 1, 0), /text message/],
] as const)('%s', async ([, misbehave, reason]) => {
  const { at, expectUnharmed } = await overlay();
  await misbehave(at);
  await expectUnharmed(reason);
});

const secured = (at) => tls.connect({ ...pskClientOptions(SECRET), ...at });

test.for([
  ['before it says anything', (at) => net.connect(at), 'connect'],
  ['during TLS', secured, 'ready'],
  ['after TLS', secured, 'secureConnect'],
] as const)('a dial that is abandoned %s is noted, and is no warning', async ([, dial, stage]) => {
  const { at, logger } = await overlay();
  const socket = dial(at);
  await once(socket, stage);
  socket.destroy();
  await logger.logged(/^info .*"remote":.*hung up/);
  expect(logger.lines.filter((line) => !/^(debug|info)/.test(line))).toEqual([]);
});

const control = (body: Uint8Array) => [VERSION_FRAME, frameOf(FrameType.CONTROL, body)];

test.for([
  ['another protocol version', [OTHER_VERSION], /99/],
  ['the version of release 0.1.0', [frameOf(FrameType.VERSION, Uint8Array.of(1, 0))], /version 1, and/],
  ['a truncated frame', [VERSION_FRAME.subarray(0, -1)], /cut short/],
  ['a frame that claims 4 GiB', [VERSION_FRAME, Buffer.from('ffffffff01', 'hex')], /cut short/],
  ['a frame of an unknown type', [VERSION_FRAME, frameOf(200, Buffer.alloc(3))], /"reason"/],
  ['a frame nested a million deep', control(Buffer.alloc(1e6, 0x91)), /control message/],
  ['an array that claims four billion items', control(Buffer.from('ddfffffff0', 'hex')), /control message/],
] as const)('%s', async ([, batches, reason]) => {
  const { root, expectUnharmed } = await overlay();
  await say(root.address, [...batches]);
  await expectUnharmed(reason);
});

test('random frames', async () => {
  const { root, expectUnharmed } = await overlay();
  const frames = fc.sample(fc.tuple(fc.nat(5), fc.uint8Array({ maxLength: 64 })), { seed: 1, numRuns: 30 });
  for (const [type, body] of frames) await say(root.address, [VERSION_FRAME, frameOf(type, body)]);
  await expectUnharmed(/"reason"/);
});

test('handshakes that stall or trickle, at each of their stages', async () => {
  const { root, at, logger, expectUnharmed } = await overlay();
  const trickling = net.connect(at);
  trickling.write(Buffer.from('1603013000', 'hex'));
  const drip = setInterval(() => trickling.write('\x01'), 500);
  onTestFinished(() => clearInterval(drip));
  const sockets = [net.connect(at), trickling, tls.connect({ ...pskClientOptions(SECRET), ...at })];
  await Promise.all([...sockets.map(closing), say(root.address, [])]);
  await expectUnharmed(/handshake took over/);
  expect(logger.lines.filter((line) => line.startsWith('warn') && line.includes('"remote"'))).toHaveLength(4);
});

test('more idle connections than the limit do not lock a member out', async () => {
  const logger = recordingLogger();
  const listener = new Listener(SECRET, logger, 8);
  onTestFinished(() => listener.close());
  const at = await listener.listen(parseEndpoint('127.0.0.1:0'));
  const [oldest] = Array.from({ length: 9 }, () => closing(net.connect(at)));
  await Promise.all([oldest, logger.logged(/too many handshakes/)]);
  let served = false;
  listener.serve(OVERLAY_PATH, (connection) => {
    served = true;
    connection.close();
    return DEAF;
  });
  await say(`127.0.0.1:${at.port}`, []);
  expect(served).toBe(true);
});

test('a joiner tells a contact of another version', async () => {
  const contact = new Listener(SECRET, SILENT_LOG);
  onTestFinished(() => contact.close());
  const { port } = await contact.listen(parseEndpoint('127.0.0.1:0'));
  contact.serve(OVERLAY_PATH, (connection) => {
    connection.send(OTHER_VERSION);
    return DEAF;
  });
  const joining = join({ secret: SECRET, address: `127.0.0.1:${port}` });
  await expect(joining).rejects.toMatchObject({ code: 'VERSION_MISMATCH' });
});

test('a guest path serves holders of the secret, and an unknown one is refused', async () => {
  const { root, expectUnharmed } = await overlay();
  const heard: string[] = [];
  listenerOf(root).serve('/guest', (connection) => ({
    ...DEAF,
    received: (batch) => heard.push(String(batch)) && connection.close(),
  }));
  await say(root.address, [Buffer.from('hello')], '/guest');
  await say(root.address, [Buffer.from('lost')], '/other');
  expect(heard).toEqual(['hello']);
  await expectUnharmed(/unknown path/);
});

test('a handler that throws or rejects is a warning, and the next message arrives', async () => {
  const root = await found();
  const [warnings, got]: unknown[][] = [[], []];
  root.on('warning', ({ code }) => code === 'HANDLER_FAILED' && warnings.push(code));
  root.subscribe('work', (step) => {
    if (step === 'throw') throw new Error('thrown');
    return step === 'reject' ? Promise.reject(new Error('rejected')) : got.push(step);
  });
  const sender = await join(root);
  for (const step of ['throw', 'reject', 'fine']) await sender.send(0, 'work', step);
  await until(() => got.length > 0);
  expect([warnings.length, got]).toEqual([2, ['fine']]);
});

describeWith([program('openssl', 'openssl')], 'a server with a certificate but without the secret', () => {
  test('is told nothing', async () => {
    const pem = `${scratchDir()}/server.pem`;
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1';
    await mustRun(['openssl', ...request.split(' '), '-keyout', pem, '-out', pem]);
    let heardBytes = 0;
    const server = tls.createServer({ key: readFileSync(pem), cert: readFileSync(pem) }, (socket) =>
      socket.on('error', () => {}).on('data', (bytes) => (heardBytes += bytes.length)),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const joining = join({
      secret: SECRET,
      address: `127.0.0.1:${(server.address() as net.AddressInfo).port}`,
    });
    await expect(joining).rejects.toMatchObject({ code: 'AUTH_FAILED' });
    await once(server.close(), 'close');
    expect(heardBytes).toBe(0);
  });
});
