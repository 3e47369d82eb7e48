import { createHash, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { messageOf } from '../../lib/errors.ts';
import * as client from '../../lib/jobs/mpi/client-protocol.ts';
import type { Logger } from '../../lib/runtime.ts';
import { frameOf, measureFrame, parseFrame } from './client/wire.ts';
import { RankConnection } from './connection.ts';
import type { Measure } from './frames.ts';
import { RANK_SOCKET_LIMITS } from './limits.ts';
import { isOwnUser } from './peer-user.ts';
import { measureRequest as measurePmi } from './pmi/wire.ts';
import { greetAsSecond, isPmiHello, type PmiHello, parsePmiHello, pmiNamespace } from './pmi/hello.ts';
import * as pmix from './pmix/decode.ts';
import { REFUSAL } from './pmix/server.ts';

export type RankHello =
  | ({ readonly protocol: 'pmi' } & PmiHello)
  | ({ readonly protocol: 'pmix' } & pmix.Hello)
  | ({ readonly protocol: 'client' } & client.Hello);

/** Takes over a connection from the job's own user, or gives the reason why not. */
export type Admit = (connection: RankConnection, hello: RankHello) => string | undefined;

const measureHello: Measure = (bytes) => {
  if (isPmiHello(bytes)) return measurePmi(bytes);
  return (pmix.isHello(bytes) ? pmix.measureHello : measureFrame)(bytes);
};

/**
 * A daemon's one port for its ranks, on loopback. Any local user can reach it, so a caller must know its world's
 * namespace or its own id for PMI, which are secret, and the kernel must confirm that it runs as the daemon's user.
 */
export class RankListener {
  readonly #log: Logger;
  readonly #server = createServer({ noDelay: true }, (socket) => void this.#receive(socket));
  /** By the digest of their namespaces, so that the time that a lookup takes gives no namespace away. */
  readonly #jobs = new Map<string, Admit>();
  readonly #unidentified = new Set<RankConnection>();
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

  /** Hands the callers that know this namespace to `admit`, until the returned function is called. */
  register(namespace: string, admit: Admit): () => void {
    const digest = digestOf(namespace);
    this.#jobs.set(digest, admit);
    return () => void this.#jobs.delete(digest);
  }

  /** Makes up an id by which one rank can call in PMI, which has no room for a namespace. */
  registerRank(admit: Admit): { id: number; unregister: () => void } {
    for (;;) {
      const id = randomInt(2 ** 31);
      if (!this.#jobs.has(digestOf(pmiNamespace(id))))
        return { id, unregister: this.register(pmiNamespace(id), admit) };
    }
  }

  close(): void {
    this.#server.close();
    for (const connection of this.#unidentified) connection.close();
  }

  async #receive(socket: Socket): Promise<void> {
    const ports = { client: socket.remotePort ?? 0, server: socket.localPort ?? 0 };
    const connection = new RankConnection(socket);
    let frame: Buffer | undefined;
    let reason: string | undefined;
    try {
      frame = await this.#firstMessage(connection);
      if (!frame) return connection.close();
      const hello = parseHello(frame);
      const digest = digestOf(hello.namespace);
      const isTrusted = this.#jobs.has(digest) && (await isOwnUser(ports));
      const admit = this.#jobs.get(digest);
      if (!admit) reason = 'no such job runs here';
      else reason = isTrusted ? admit(connection, hello) : 'the job belongs to another user';
    } catch (error) {
      reason = messageOf(error);
    }
    if (reason === undefined) return;
    this.#log.warn({ reason }, 'refused a connection to the port for ranks');
    if (frame && !isPmiHello(frame))
      connection.refuse(pmix.isHello(frame) ? REFUSAL : frameOf({ type: 'refused', reason }));
    else connection.close();
  }

  async #firstMessage(connection: RankConnection): Promise<Buffer | undefined> {
    const [oldest] = this.#unidentified;
    if (oldest && this.#unidentified.size >= RANK_SOCKET_LIMITS.maxUnidentified) {
      this.#unidentified.delete(oldest);
      oldest.close();
    }
    this.#unidentified.add(connection);
    const timer = setTimeout(() => connection.close(), RANK_SOCKET_LIMITS.helloTimeoutMs);
    try {
      const next = (): Promise<Buffer | undefined> =>
        connection.frames.next(measureHello, RANK_SOCKET_LIMITS.maxHelloBytes);
      const first = await next();
      return first && greetAsSecond(first, connection) ? await next() : first;
    } finally {
      clearTimeout(timer);
      this.#unidentified.delete(connection);
    }
  }
}

function parseHello(frame: Buffer): RankHello {
  if (isPmiHello(frame)) return { ...parsePmiHello(frame), protocol: 'pmi' };
  if (pmix.isHello(frame)) return { ...pmix.parseHello(frame), protocol: 'pmix' };
  return { ...parseFrame(frame, client.hello), protocol: 'client' };
}

function digestOf(namespace: string): string {
  return createHash('sha256').update(namespace).digest('base64');
}
