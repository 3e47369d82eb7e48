import { OverlayError } from '../../errors.ts';
import { fromRuns, type Runs } from '../../overlay/wire/ranks.ts';
import { MPI_LIMITS } from './limits.ts';

/** A rank's entry into a fence. */
export interface Arrival {
  readonly rank: number;
  /** Calls pair up only if their names and their members are the same. */
  readonly name: string;
  readonly members: Runs;
  readonly data: Uint8Array | null;
}

export interface Outcome {
  /** Counts the job's fences in the order in which they end, which is the same on every host. */
  readonly serial: number;
  /** In rank order. */
  readonly data: readonly (readonly [rank: number, bytes: Uint8Array])[];
  /** The members that ended without entering. */
  readonly absent: readonly number[];
}

export type Waiter = (outcome: Outcome | OverlayError) => void;

interface OpenRound {
  readonly awaited: Set<number>;
  readonly absent: number[];
  readonly waiters: Waiter[];
  /** Null once the data has outgrown a limit. The round then fails for all, when its last member has entered. */
  data: [number, Uint8Array][] | null;
  bytes: number;
}

/** Fences among ranks. A rank's k-th call pairs with the others' k-th. */
export class RankFences {
  readonly #hasEnded: (rank: number) => boolean;
  /** The open rounds of each fence, oldest first. */
  readonly #rounds = new Map<string, OpenRound[]>();
  #open = 0;
  #concluded = 0;
  #bytes = 0;

  constructor(hasEnded: (rank: number) => boolean) {
    this.#hasEnded = hasEnded;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Only the host of the arriving rank has a `waiter`. */
  enter({ rank, name, members, data }: Arrival, roomBytes: number, waiter?: Waiter): void {
    const key = `${members.join(';')} ${name}`;
    const round =
      this.#rounds.get(key)?.find(({ awaited }) => awaited.has(rank)) ?? this.#openRound(key, members);
    if (!round) {
      return waiter?.(new OverlayError('OVERLOADED', `the job has ${this.#open} open fences already`));
    }
    round.awaited.delete(rank);
    if (waiter) round.waiters.push(waiter);
    if (data && data.length > Math.min(roomBytes, MPI_LIMITS.maxFenceBytes - round.bytes)) round.data = null;
    if (data && round.data) {
      round.data.push([rank, data]);
      round.bytes += data.length;
      this.#bytes += data.length;
    }
    this.#conclude(key);
  }

  /** Whether others are in a fence that this rank has not entered. */
  awaits(rank: number): boolean {
    return [...this.#rounds.values()].flat().some(({ awaited }) => awaited.has(rank));
  }

  rankEnded(rank: number): void {
    for (const [key, rounds] of this.#rounds) {
      for (const { awaited, absent } of rounds) if (awaited.delete(rank)) absent.push(rank);
      this.#conclude(key);
    }
  }

  #openRound(key: string, members: Runs): OpenRound | undefined {
    if (this.#open >= MPI_LIMITS.maxOpenFences) return undefined;
    const round: OpenRound = { awaited: new Set(), absent: [], waiters: [], data: [], bytes: 0 };
    for (const rank of fromRuns(members)) {
      if (this.#hasEnded(rank)) round.absent.push(rank);
      else round.awaited.add(rank);
    }
    this.#open++;
    this.#rounds.set(key, [...(this.#rounds.get(key) ?? []), round]);
    return round;
  }

  #conclude(key: string): void {
    const rounds = this.#rounds.get(key) ?? [];
    for (let round = rounds[0]; round?.awaited.size === 0; round = rounds[0]) {
      rounds.shift();
      this.#open--;
      this.#bytes -= round.bytes;
      const outcome = outcomeOf(round, ++this.#concluded);
      for (const waiter of round.waiters) waiter(outcome);
    }
    if (rounds.length === 0) this.#rounds.delete(key);
  }
}

function outcomeOf({ data, absent }: OpenRound, serial: number): Outcome | OverlayError {
  if (data) return { serial, data: data.sort(([a], [b]) => a - b), absent: absent.sort((a, b) => a - b) };
  const { maxFenceBytes, maxWorldBytes } = MPI_LIMITS;
  return new OverlayError(
    'TOO_LARGE',
    `the fence's data takes more than ${maxFenceBytes} bytes, or with the job's values more than ${maxWorldBytes}`,
  );
}
