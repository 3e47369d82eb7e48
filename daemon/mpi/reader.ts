import { messageOf } from '../../lib/errors.ts';
import type { JobInfo } from '../../lib/jobs/host/machine.ts';
import type { Exchange } from '../../lib/jobs/mpi/exchange.ts';
import type { RankConnection } from './connection.ts';
import type { Measure } from './frames.ts';

/** How one protocol cuts a stream into requests. */
export interface Framing {
  /** The protocol's name, for a warning. */
  readonly protocol: string;
  readonly measure: Measure;
  readonly maxBytes: number;
}

/** One protocol's side of one connection. */
export interface RequestHandler {
  /** Throws `WireError`, which ends the connection. */
  handle(request: Buffer): void;
  closed?(): void;
}

/**
 * Reads the connections of one world's ranks on this host. It stops reading while a rank leaves its answers unread, or
 * while the exchange is congested, so that a fast rank blocks and the daemon's memory stays bounded.
 */
export class RequestReader {
  readonly #job: Pick<JobInfo, 'host' | 'warn'>;
  readonly #exchange: Pick<Exchange, 'congestion'>;
  readonly #firstRank: number;
  readonly #connections = new Set<RankConnection>();

  /** `firstRank` is the job's number for the world's rank 0. */
  constructor(
    job: Pick<JobInfo, 'host' | 'warn'>,
    exchange: Pick<Exchange, 'congestion'>,
    firstRank: number,
  ) {
    this.#firstRank = firstRank;
    this.#job = job;
    this.#exchange = exchange;
  }

  /** Feeds a rank's requests to the handler, until the connection or this reader is closed. It never rejects. */
  async serve(
    rank: number,
    connection: RankConnection,
    { protocol, measure, maxBytes }: Framing,
    handler: RequestHandler,
  ): Promise<void> {
    this.#connections.add(connection);
    try {
      for (;;) {
        const request = await connection.frames.next(measure, maxBytes);
        if (connection.isBackedUp) await connection.drained();
        while (this.#exchange.congestion) await this.#exchange.congestion;
        if (!request || !this.#connections.has(connection)) return;
        handler.handle(request);
      }
    } catch (error) {
      const what = `the ${protocol} connection of rank ${this.#firstRank + rank} on ${this.#job.host}`;
      this.#job.warn(protocol, `${what} was closed: ${messageOf(error)}`);
    } finally {
      this.#connections.delete(connection);
      connection.close();
      handler.closed?.();
    }
  }

  close(): void {
    for (const connection of this.#connections) connection.close();
    this.#connections.clear();
  }
}
