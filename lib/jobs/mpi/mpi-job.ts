import type { Exit } from '../events.ts';
import type { JobInfo, World, WorldListener } from '../host/machine.ts';
import type { News, WorldId } from '../wire/dynamic.ts';
import type { Bulletin } from '../wire/world.ts';
import { Exchange } from './exchange.ts';
import { type Layout, layoutOf } from './layout.ts';
import { Meetings } from './meetings.ts';
import { ControllerRequests } from './requests.ts';

/**
 * The ranks that run together as one MPI_COMM_WORLD, as one of their hosts sees them. The sessions of that host's
 * ranks share it, whichever protocol they speak. Each spawn has a new one, as has each attempt under `restart-all`.
 */
export class MpiJob implements WorldListener {
  readonly world: World;
  readonly exchange: Exchange;
  /** A rank that started again alone could not catch up with its peers, so such ranks share nothing. */
  readonly restartsSingly: boolean;
  /** `MPI_UNIVERSE_SIZE`: how many ranks can run at once without oversubscribing. */
  readonly universeSize: number;
  /** By local rank, what it last committed for other hosts. */
  readonly cards = new Map<number, Uint8Array>();
  /** Called each time that a rank on this host begins to use MPI, before it is answered. */
  onInitialize = (): void => {};
  readonly #host: string;
  #layout: Layout | undefined;
  #requests: ControllerRequests | undefined;
  #meetings: Meetings | undefined;

  constructor({ host, spec }: Pick<JobInfo, 'host' | 'spec'>, world: World) {
    this.world = world;
    this.restartsSingly = spec.policy.onFailure === 'restart';
    this.universeSize = Math.max(spec.universe?.size ?? 0, world.ranks.length);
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

  get requests(): ControllerRequests {
    this.#requests ??= new ControllerRequests(this.world);
    return this.#requests;
  }

  get meetings(): Meetings {
    this.#meetings ??= new Meetings({
      world: this.world,
      isLocal: (rank) => this.isLocal(rank),
      cardOf: (rank) => this.cards.get(rank) ?? new Uint8Array(),
    });
    return this.#meetings;
  }

  isLocal(rank: number): boolean {
    return this.world.ranks[rank]?.host === this.#host;
  }

  /** A rank can hear of a world from another rank before the job log has told its own daemon. */
  catchUpWith(worlds: readonly WorldId[], rank: number, then: () => void): void {
    if (worlds.every((id) => this.meetings.knows(id) || this.world.viewOf(id))) then();
    else this.requests.ask(rank, { type: 'sync' }, then);
  }

  heard(bulletin: Bulletin): void {
    this.exchange.heard(bulletin);
  }

  rankEnded(rank: number, exit: Exit): void {
    this.exchange.rankEnded(rank, exit);
  }

  /** It holds nothing but memory. */
  close(): void {}

  news(news: News): void {
    this.#requests?.news(news);
    (news.type === 'note' ? this.meetings : this.#meetings)?.news(news);
  }
}
