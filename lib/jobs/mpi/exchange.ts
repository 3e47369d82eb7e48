// The core that PMI-1, PMIx and radixrun/client share: values, fences and the ends of ranks.
//
// A host announces each put and each entry into a fence as a bulletin, through the world's log. Every host of the
// world applies the same bulletins and the same ends of ranks in the same order, that of the log.
// So all hosts agree on each value and each fence without asking, and nothing is lost with a host.
// The overlay's own fence would not do: it counts daemons, and a daemon whose ranks have all ended would
// not know which fences to enter for them.

import { OverlayError } from '../../errors.ts';
import { type Deferred, deferred } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { Exit } from '../events.ts';
import type { Bulletin } from '../wire/world.ts';
import { type Arrival, RankFences, type Waiter } from './fences.ts';
import { MPI_LIMITS } from './limits.ts';
import { type ValueListener, ValueStore } from './store.ts';

export interface Put {
  readonly rank: number;
  readonly owner: number;
  readonly key: string;
  readonly value: Uint8Array;
}

export interface ExchangeLog {
  announce(bulletin: Bulletin): void;
  /** Asks to hear of the ranks' ends. */
  listen(): void;
  /** Whether the rank runs on this host, which is then the one that announces its bulletins. */
  isLocal(rank: number): boolean;
}

type PutDone = (error?: OverlayError) => void;

/** A bulletin of this host that has not come back through the log yet. */
interface Pending {
  readonly bytes: number;
  readonly putDone?: PutDone;
  readonly waiter?: Waiter;
}

export class Exchange {
  readonly #log: ExchangeLog;
  readonly #ended = new Map<number, Exit>();
  readonly #store = new ValueStore();
  readonly #fences = new RankFences((rank) => this.#ended.has(rank));
  readonly #endListeners = new Set<(rank: number, exit: Exit) => void>();
  /** This host's bulletins come back in the order in which it announced them. */
  readonly #pending = new Queue<Pending>();
  #pendingBytes = 0;
  #congestion: Deferred<void> | undefined;

  constructor(log: ExchangeLog) {
    this.#log = log;
  }

  /** Defined while too much is on its way into the log, when nothing more should be put. Resolves when that ends. */
  get congestion(): Promise<void> | undefined {
    return this.#congestion?.promise;
  }

  put(put: Put, putDone?: PutDone): void {
    this.#announce({ type: 'put', ...put }, { bytes: put.key.length + put.value.length, putDone });
  }

  /** The members must include the rank. */
  fence(arrival: Arrival, waiter: Waiter): void {
    this.#announce({ type: 'fence', ...arrival }, { bytes: arrival.data?.length ?? 0, waiter });
  }

  missesFence(rank: number): boolean {
    return this.#fences.awaits(rank);
  }

  peek(owner: number, key: string): Uint8Array | undefined {
    return this.#store.get(owner, key);
  }

  /** Calls `listener` at once if it can. Otherwise it returns a function that ends the wait. */
  get(owner: number, key: string, listener: ValueListener): (() => void) | undefined {
    this.#log.listen();
    const value = this.peek(owner, key);
    if (!value && !this.#ended.has(owner)) return this.#store.watch(owner, key, listener);
    listener(value);
    return undefined;
  }

  /** The listener hears of the ranks that have ended, and of each later end before any fence or get does. */
  watchEnds(listener: (rank: number, exit: Exit) => void): () => void {
    this.#log.listen();
    this.#endListeners.add(listener);
    for (const [rank, exit] of this.#ended) listener(rank, exit);
    return () => void this.#endListeners.delete(listener);
  }

  /** Applies the log's next bulletin, which may be from any host. */
  heard(bulletin: Bulletin): void {
    const { putDone, waiter } = (this.#log.isLocal(bulletin.rank) && this.#takePending()) || {};
    const roomBytes = MPI_LIMITS.maxWorldBytes - this.#store.bytes - this.#fences.bytes;
    if (this.#ended.has(bulletin.rank)) {
      // A child of the rank has outlived it.
      (putDone ?? waiter)?.(new OverlayError('CLOSED', `rank ${bulletin.rank} has ended`));
    } else if (bulletin.type === 'fence') {
      this.#fences.enter(bulletin, roomBytes, waiter);
    } else if (this.#store.set(bulletin.owner, bulletin.key, bulletin.value, roomBytes)) {
      putDone?.();
    } else {
      const message = `the job's values would take more than ${MPI_LIMITS.maxWorldBytes} bytes`;
      putDone?.(new OverlayError('TOO_LARGE', message));
    }
  }

  rankEnded(rank: number, exit: Exit): void {
    if (this.#ended.has(rank)) return;
    this.#ended.set(rank, exit);
    for (const listener of this.#endListeners) listener(rank, exit);
    this.#store.ownerEnded(rank);
    this.#fences.rankEnded(rank);
  }

  #announce(bulletin: Bulletin, pending: Pending): void {
    this.#pending.push(pending);
    this.#pendingBytes += pending.bytes + MPI_LIMITS.entryBytes;
    if (this.#pendingBytes >= MPI_LIMITS.windowBytes) this.#congestion ??= deferred();
    this.#log.announce(bulletin);
  }

  #takePending(): Pending | undefined {
    const pending = this.#pending.shift();
    if (pending) this.#pendingBytes -= pending.bytes + MPI_LIMITS.entryBytes;
    if (this.#pendingBytes < MPI_LIMITS.windowBytes) {
      this.#congestion?.resolve();
      this.#congestion = undefined;
    }
    return pending;
  }
}
