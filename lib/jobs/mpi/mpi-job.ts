import type { JobInfo, World } from '../host/machine.ts';
import { Exchange } from './exchange.ts';
import { type Layout, layoutOf } from './layout.ts';

/**
 * The ranks that run together as one MPI_COMM_WORLD, as one of their hosts sees them. The sessions of that host's
 * ranks share it, whichever protocol they speak. Each attempt under `restart-all` has a new one.
 */
export class MpiJob {
  readonly world: World;
  readonly exchange: Exchange;
  /** A rank that started again alone could not catch up with its peers, so such ranks share nothing. */
  readonly restartsSingly: boolean;
  readonly #host: string;
  #layout: Layout | undefined;

  constructor({ host, spec }: Pick<JobInfo, 'host' | 'spec'>, world: World) {
    this.world = world;
    this.restartsSingly = spec.policy.onFailure === 'restart';
    this.#host = host;
    this.exchange = new Exchange({
      announce: (bulletin) => world.announce(bulletin),
      listen: () => world.listen(),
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

  isLocal(rank: number): boolean {
    return this.world.ranks[rank]?.host === this.#host;
  }
}
