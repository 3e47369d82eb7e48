import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { messageOf } from '../../lib/errors.ts';
import type { Logger } from '../../lib/runtime.ts';
import * as client from './client/protocol.ts';
import { refusal } from './client/session.ts';
import { Connection } from './connection.ts';
import type { Measure } from './frames.ts';
import { MPI_LIMITS } from './limits.ts';
import { isOwnUser } from './peer-user.ts';
import * as pmix from './pmix/decode.ts';
import { REFUSAL } from './pmix/server.ts';

export type Greeting =
  ({ readonly protocol: 'pmix' } & pmix.Hello) | ({ readonly protocol: 'client' } & client.Hello);

/** Takes over a connection from the job's own user, or gives the reason why not. */
export type Admit = (connection: Connection, greeting: Greeting) => string | undefined;

const measureHello: Measure = (bytes) =>
  (pmix.isHello(bytes) ? pmix.measureHello : client.measureFrame)(bytes);

/**
 * A daemon's one port for PMIx and radixrun/client, on loopback. Any local user can reach it, so a caller
 * must know its world's secret name, and the kernel must vouch for its user.
 */
export class Gate {
  readonly #log: Logger;
  readonly #server = createServer({ noDelay: true }, (socket) => void this.#receive(socket));
  /** By the digest of their names, so that the time of a lookup tells nothing of them. */
  readonly #worlds = new Map<string, Admit>();
  readonly #strangers = new Set<Connection>();
  #port: Promise<number> | undefined;

  constructor(log: Logger) {
    this.#log = log;
    this.#server.on('error', (error) => log.warn({ reason: error.message }, 'the port for ranks failed'));
  }

  /** Listens from the first call on. */
  port(): Promise<number> {
    this.#port ??= once(this.#server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening').then(
      () => (this.#server.address() as AddressInfo).port,
      (error: unknown) => {
        this.#port = undefined;
        throw new Error(`the daemon cannot listen on 127.0.0.1: ${messageOf(error)}`);
      },
    );
    return this.#port;
  }

  /** Returns a function that ends this. */
  open(namespace: string, admit: Admit): () => void {
    const digest = digestOf(namespace);
    this.#worlds.set(digest, admit);
    return () => void this.#worlds.delete(digest);
  }

  close(): void {
    this.#server.close();
    for (const connection of this.#strangers) connection.close();
  }

  async #receive(socket: Socket): Promise<void> {
    const ports = { client: socket.remotePort ?? 0, server: socket.localPort ?? 0 };
    const connection = new Connection(socket);
    let hello: Buffer | undefined;
    let reason: string | undefined;
    try {
      hello = await this.#firstMessage(connection);
      if (!hello) return connection.close();
      const greeting = greetingIn(hello);
      const digest = digestOf(greeting.namespace);
      const isTrusted = this.#worlds.has(digest) && (await isOwnUser(ports));
      const admit = this.#worlds.get(digest);
      if (!admit) reason = 'no such job runs here';
      else reason = isTrusted ? admit(connection, greeting) : 'the job belongs to another user';
    } catch (error) {
      reason = messageOf(error);
    }
    if (reason === undefined) return;
    this.#log.warn({ reason }, 'refused a connection to the port for ranks');
    if (hello) connection.refuse(pmix.isHello(hello) ? REFUSAL : refusal(reason));
    else connection.close();
  }

  async #firstMessage(connection: Connection): Promise<Buffer | undefined> {
    const [oldest] = this.#strangers;
    if (oldest && this.#strangers.size >= MPI_LIMITS.maxStrangers) {
      this.#strangers.delete(oldest);
      oldest.close();
    }
    this.#strangers.add(connection);
    const timer = setTimeout(() => connection.close(), MPI_LIMITS.helloTimeoutMs);
    try {
      return await connection.frames.next(measureHello, MPI_LIMITS.maxHelloBytes);
    } finally {
      clearTimeout(timer);
      this.#strangers.delete(connection);
    }
  }
}

function greetingIn(hello: Buffer): Greeting {
  if (pmix.isHello(hello)) return { ...pmix.parseHello(hello), protocol: 'pmix' };
  return { ...client.parseFrame(hello, client.hello), protocol: 'client' };
}

function digestOf(namespace: string): string {
  return createHash('sha256').update(namespace).digest('base64');
}
