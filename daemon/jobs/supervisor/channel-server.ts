import { randomBytes, timingSafeEqual } from 'node:crypto';
import { createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Logger } from '../../../lib/runtime.ts';
import { PROCESS_LIMITS } from '../limits.ts';
import type { Channel } from './protocol.ts';

/** Versions of Node differ in how they pad a shorter name. */
const ABSTRACT_NAME_BYTES = 108;

/** Takes the keepers' connections. Any local user can connect, so each must begin with a token. */
export class ChannelServer {
  readonly token = randomBytes(16).toString('hex');
  readonly address: string;
  readonly #server: Server;
  /** Connections that have not given the token yet. */
  readonly #strangers = new Set<Socket>();

  /** Without a directory the socket has one of Linux's abstract names, which need no file and leave none. */
  constructor(
    directory: string | undefined,
    log: Logger,
    connected: (keeper: number, channel: Channel, socket: Socket) => void,
  ) {
    const name = `radixrun-${randomBytes(8).toString('hex')}`;
    this.address = directory ? join(directory, 'keepers') : `\0${name}`.padEnd(ABSTRACT_NAME_BYTES, '-');
    this.#server = createServer((socket) => {
      socket.on('error', () => {}).unref();
      // A keeper writes its first line in one piece.
      socket.once('data', (bytes: Buffer) => {
        const [token = '', keeper, channel] = bytes.toString('latin1').trimEnd().split(' ');
        if (!this.#accepts(token)) return void socket.destroy();
        this.#strangers.delete(socket);
        connected(Number(keeper), channel as Channel, socket.pause());
      });
      socket.on('close', () => this.#strangers.delete(socket));
      this.#strangers.add(socket);
      if (this.#strangers.size > PROCESS_LIMITS.unnamedConnections) this.#dropOldestStranger();
    });
    this.#server.on('error', (error) => log.error({ reason: error.message }, 'keepers cannot connect'));
  }

  listen(): void {
    if (!this.#server.listening) this.#server.listen({ path: this.address, exclusive: true }).unref();
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#strangers) socket.destroy();
  }

  #accepts(token: string): boolean {
    const [given, expected] = [Buffer.from(token), Buffer.from(this.token)];
    return given.length === expected.length && timingSafeEqual(given, expected);
  }

  #dropOldestStranger(): void {
    const [oldest] = this.#strangers;
    this.#strangers.delete(oldest!);
    oldest!.destroy();
  }
}
