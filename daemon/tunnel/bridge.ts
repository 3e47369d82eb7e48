// What a later ssh login runs, from `node -e`: it joins its standard input and output to the door of a running daemon.
// The host's shell reads this a byte at a time, so it stays small.
import { rmSync, writeSync } from 'node:fs';
import { readOrder } from '../launched/input.ts';
import { REPORT_MARK, type ReportState } from '../launched/protocol.ts';
import { pskClientOptions } from '../transport/psk.ts';
import { connect } from '../transport/tls.ts';
import { type BridgeOrder, type Door, thisMachine } from './door.ts';

const HANDSHAKE_MS = 10_000;
const LINGER_MS = 2000;

function report(state: ReportState, text = ''): void {
  writeSync(1, `${REPORT_MARK} ${state} ${text}\n`);
}

function fail(state: ReportState, text = ''): never {
  report(state, text);
  process.exit(1);
}

const { secret, door, purpose } = readOrder() as BridgeOrder;
const { path, machine } = JSON.parse(door) as Door;
if (machine !== thisMachine()) fail('failed', 'the login led to another machine, or the host has restarted');

const deadline = setTimeout(() => fail('failed', 'its daemon does not answer'), HANDSHAKE_MS);
const socket = connect({ ...pskClientOptions(secret), path, ALPNProtocols: [purpose] });
socket.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'ECONNREFUSED') fail('failed', error.code);
  if (path.startsWith('/')) rmSync(path, { force: true });
  fail('vacant');
});
socket.once('secureConnect', () => {
  clearTimeout(deadline);
  report('tunnel');
  socket.removeAllListeners('error').on('error', () => {});
  process.stdin.pipe(socket).pipe(process.stdout.on('error', () => process.exit(1)));
  socket.on('close', () => {
    process.stdin.destroy();
    // Unsent output keeps this process alive, and over a dead connection it is never sent.
    setTimeout(() => process.exit(), LINGER_MS).unref();
  });
});
