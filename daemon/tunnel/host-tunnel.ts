import { randomBytes } from 'node:crypto';
import type { Readable, Writable } from 'node:stream';
import type { Server, TLSSocket } from 'node:tls';
import { HostEnd } from '../../lib/tunnel/host-end.ts';
import type { Carrier } from '../../lib/tunnel/multiplexer.ts';
import { MAX_SEGMENT_BYTES } from '../../lib/tunnel/segments.ts';
import { report } from '../launched/report.ts';
import { DAEMON_LIMITS } from '../limits.ts';
import { REAL_CLOCK } from '../runtime.ts';
import { BatchReader, writeBatch } from '../transport/length-prefix.ts';
import type { Acceptor } from '../transport/listener.ts';
import { pskServerOptions } from '../transport/psk.ts';
import { createServer } from '../transport/tls.ts';
import { doorOf, PURPOSES } from './door.ts';

/** A launched daemon's tunnel. Its first carrier is this process's standard input and output, and later ones come to its door. */
export class HostTunnel {
  readonly end: HostEnd;
  /** Takes the dials that come through the tunnel. */
  accept: Acceptor | undefined;
  /** The tunnel is lost for good. */
  onCutOff: (() => void) | undefined;
  readonly #secret: string;
  #door: Server | undefined;

  constructor(secret: string, beatMs: number) {
    this.#secret = secret;
    this.end = new HostEnd({
      ...REAL_CLOCK,
      beatMs,
      accept: (connection) => (this.accept as Acceptor)(connection),
      cutOff: () => this.onCutOff?.(),
      woken: () => {
        report('tunnel');
        this.#openDoor();
      },
    });
    this.#carryOn(process.stdin, process.stdout, () => process.stdin.destroy());
  }

  close(): void {
    this.end.close();
    this.#door?.close();
  }

  #carryOn(input: Readable, output: Writable, close: () => void): void {
    const carrier: Carrier = { send: (segment) => writeBatch(output, segment), close };
    const lose = (): void => this.end.lose(carrier);
    const reader = new BatchReader(
      { received: (segment) => this.end.receive(carrier, segment), malformed: lose },
      MAX_SEGMENT_BYTES,
    );
    input.on('data', (chunk: Buffer) => reader.take(chunk));
    input.on('error', lose).on('end', lose).on('close', lose);
    this.end.attach(carrier);
  }

  #openDoor(): void {
    const door = doorOf(randomBytes(16).toString('hex'));
    const options = {
      ...pskServerOptions(this.#secret),
      ALPNProtocols: [...PURPOSES],
      handshakeTimeout: DAEMON_LIMITS.handshakeMs,
    };
    this.#door = createServer(options, (socket) => this.#admit(socket))
      .on('tlsClientError', (_, socket) => socket.destroy())
      // Without a door the tunnel still works, for as long as its first connection does.
      .on('error', () => {})
      .listen({ path: door.path, exclusive: true }, () => this.end.announce(JSON.stringify(door)));
  }

  #admit(socket: TLSSocket): void {
    const close = (): void => socket.on('error', () => {}).destroySoon();
    if (socket.alpnProtocol === 'carrier') return this.#carryOn(socket, socket, close);
    if (socket.alpnProtocol === 'farewell') this.end.orphan();
    close();
  }
}
