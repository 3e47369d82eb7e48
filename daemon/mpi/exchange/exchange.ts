// The core that PMI-1, PMIx and radixrun/client share: values, fences and the ends of ranks.
//
// Every host of a world applies the same bulletins and the same ends in the same order, that of the job's log.
// So all hosts agree on each value and each fence without asking, and nothing is lost with a host.
// The overlay's own fence would not do: it counts daemons, and a daemon whose ranks have all ended would
// not know which fences to enter for them.

import { OverlayError } from '../../../lib/errors.ts';
import type { Exit } from '../../../lib/jobs/events.ts';
import { type Deferred, deferred } from '../../../lib/promises.ts';
import { Queue } from '../../../lib/queue.ts';
import { MPI_LIMITS } from '../limits.ts';
import { type Arrival, Fences, type Waiter } from './fences.ts';
import { Store, type Watcher } from './store.ts';

/** The owner of the values that belong to no one rank. */
export const EVERYONE = -1;

export interface Put {
  readonly rank: number;
  readonly owner: number;
  readonly key: string;
  readonly value: Uint8Array;
}

export type Bulletin = ({ readonly type: 'put' } & Put) | ({ readonly type: 'fence' } & Arrival);

export interface JobLog {
  announce(bulletin: Bulletin): void;
  /** Whether this host is the one that speaks for the rank. */
  isLocal(rank: number): boolean;
}

type PutDone = (error?: OverlayError) => void;

interface Unheard {
  readonly bytes: number;
  readonly putDone?: PutDone;
  readonly waiter?: Waiter;
}

export class Exchange {
  readonly #log: JobLog;
  readonly #ended = new Map<number, Exit>();
  readonly #store = new Store();
  readonly #fences = new Fences((rank) => this.#ended.has(rank));
  readonly #endListeners = new Set<(rank: number, exit: Exit) => void>();
  /** This host's bulletins come back in the order in which it announced them. */
  readonly #unheard = new Queue<Unheard>();
  #unheardBytes = 0;
  #congestion: Deferred<void> | undefined;

  constructor(log: JobLog) {
    this.#log = log;
  }

  /** While there is one, nothing more should be put. It resolves when that changes. */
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

  peek(owner: number, key: string): Uint8Array | undefined {
    return this.#store.get(owner, key);
  }

  /** Calls `watcher` at once if it can. Otherwise it returns a function that ends the wait. */
  get(owner: number, key: string, watcher: Watcher): (() => void) | undefined {
    const value = this.peek(owner, key);
    if (!value && !this.#ended.has(owner)) return this.#store.watch(owner, key, watcher);
    watcher(value);
    return undefined;
  }

  /** Hears the ends so far, and each later one before the fences and gets that it settles. */
  watchEnds(listener: (rank: number, exit: Exit) => void): () => void {
    this.#endListeners.add(listener);
    for (const [rank, exit] of this.#ended) listener(rank, exit);
    return () => void this.#endListeners.delete(listener);
  }

  heard(bulletin: Bulletin): void {
    const { putDone, waiter } = (this.#log.isLocal(bulletin.rank) && this.#takeUnheard()) || {};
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

  #announce(bulletin: Bulletin, unheard: Unheard): void {
    this.#unheard.push(unheard);
    this.#unheardBytes += unheard.bytes + MPI_LIMITS.entryBytes;
    if (this.#unheardBytes >= MPI_LIMITS.windowBytes) this.#congestion ??= deferred();
    this.#log.announce(bulletin);
  }

  #takeUnheard(): Unheard | undefined {
    const unheard = this.#unheard.shift();
    if (unheard) this.#unheardBytes -= unheard.bytes + MPI_LIMITS.entryBytes;
    if (this.#unheardBytes < MPI_LIMITS.windowBytes) {
      this.#congestion?.resolve();
      this.#congestion = undefined;
    }
    return unheard;
  }
}
