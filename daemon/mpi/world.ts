import { messageOf } from '../../lib/errors.ts';
import type { JobInfo, World } from '../../lib/jobs/host/machine.ts';
import type { Connection, Session } from './connection.ts';
import { Exchange } from './exchange/exchange.ts';
import type { Measure } from './frames.ts';
import { type Layout, layoutOf } from './layout.ts';

/** One world on one of its hosts: what the sessions of its ranks share. */
export class HostedWorld {
  readonly job: JobInfo;
  readonly world: World;
  readonly exchange: Exchange;
  readonly #connections = new Set<Connection>();
  #layout: Layout | undefined;

  constructor(job: JobInfo, world: World) {
    this.job = job;
    this.world = world;
    this.exchange = new Exchange({
      announce: (bulletin) => world.announce(bulletin),
      isLocal: (rank) => this.isLocal(rank),
    });
  }

  get size(): number {
    return this.world.ranks.length;
  }

  get layout(): Layout {
    this.#layout ??= layoutOf(this.world.ranks);
    return this.#layout;
  }

  /** A rank that started again alone could not catch up with its peers, so such ranks share nothing. */
  get restartsSingly(): boolean {
    return this.job.spec.policy.onFailure === 'restart';
  }

  isLocal(rank: number): boolean {
    return this.world.ranks[rank]?.host === this.job.host;
  }

  /** Feeds a rank's requests to its session, until the connection or the world ends. It never rejects. */
  async serve(
    connection: Connection,
    session: Session,
    { rank, protocol, measure, maxBytes }: Terms,
  ): Promise<void> {
    this.#connections.add(connection);
    try {
      for (;;) {
        const request = await connection.frames.next(measure, maxBytes);
        if (connection.isBackedUp) await connection.drained();
        while (this.exchange.congestion) await this.exchange.congestion;
        if (!request || !this.#connections.has(connection)) return;
        session.handle(request);
      }
    } catch (error) {
      const what = `the ${protocol} connection of rank ${rank} on ${this.job.host}`;
      this.job.warn(protocol, `${what} was closed: ${messageOf(error)}`);
    } finally {
      this.#connections.delete(connection);
      connection.close();
      session.closed?.();
    }
  }

  close(): void {
    for (const connection of this.#connections) connection.close();
    this.#connections.clear();
  }
}

export interface Terms {
  readonly rank: number;
  /** Its name, for a warning. */
  readonly protocol: string;
  readonly measure: Measure;
  readonly maxBytes: number;
}
