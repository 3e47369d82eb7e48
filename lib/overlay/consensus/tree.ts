import * as v from '../../valibot.ts';
import { checked, optionsObject, wholeNumber } from '../../validation.ts';
import { LIMITS } from '../limits.ts';

export interface TreeOptions {
  readonly size: number;
  readonly radix: number;
  /** Ranks that are dead, have left, or have not joined. Their order makes no difference. */
  readonly absent?: Iterable<number> | undefined;
  /** The rank that trades places with 0. If it is absent, its heir is the root. */
  readonly root?: number | undefined;
}

export interface RoutingTree {
  /** Null if every rank is absent. */
  readonly root: number | null;
  /** Null for the root and for an absent rank. */
  parent(rank: number): number | null;
  /** Sorted. */
  children(rank: number): number[];
  /** The neighbour of `from` on the way to `to`. Null if they are the same, or if either is absent. */
  nextHop(from: number, to: number): number | null;
  /** The place that a rank holds, numbered like the ranks of a full tree. Null if it is absent. */
  seatOf(rank: number): number | null;
  occupantOf(seat: number): number | null;
}

const NOBODY = -1;

/**
 * PRRTE's radix tree. Level d is radix^d seats wide, and a seat's children lie 1 to radix widths after it.
 * A vacant seat takes the occupant of its highest occupied child seat, which is then refilled likewise.
 */
export class Tree implements RoutingTree {
  readonly #size: number;
  readonly #radix: number;
  readonly #swapped: number;
  readonly #occupants: Int32Array;
  readonly #seats: Int32Array;

  constructor(size: number, radix: number, root: number, isPresent: (rank: number) => boolean) {
    this.#size = size;
    this.#radix = radix;
    this.#swapped = root;
    this.#occupants = new Int32Array(size).fill(NOBODY);
    this.#seats = new Int32Array(size).fill(NOBODY);
    // Bottom-up, so that a seat is empty only if all below it are.
    for (let seat = size - 1; seat >= 0; seat--) {
      const rank = this.#ownerOf(seat);
      if (isPresent(rank)) this.#occupants[seat] = rank;
      else this.#promoteInto(seat);
    }
    this.#occupants.forEach((rank, seat) => {
      if (rank !== NOBODY) this.#seats[rank] = seat;
    });
  }

  get root(): number | null {
    return this.occupantOf(0);
  }

  seatOf(rank: number): number | null {
    const seat = this.#seats[rank] ?? NOBODY;
    return seat === NOBODY ? null : seat;
  }

  occupantOf(seat: number): number | null {
    const rank = this.#occupants[seat] ?? NOBODY;
    return rank === NOBODY ? null : rank;
  }

  parent(rank: number): number | null {
    const seat = this.seatOf(rank);
    return seat === null || seat === 0 ? null : this.occupantOf(parentSeat(seat, this.#radix));
  }

  children(rank: number): number[] {
    const seat = this.seatOf(rank);
    if (seat === null) return [];
    return this.#childSeats(seat)
      .flatMap((child) => this.occupantOf(child) ?? [])
      .sort((a, b) => a - b);
  }

  nextHop(from: number, to: number): number | null {
    const start = this.seatOf(from);
    let seat = this.seatOf(to);
    if (start === null || seat === null || start === seat) return null;
    while (seat > start) {
      const above = parentSeat(seat, this.#radix);
      if (above === start) return this.occupantOf(seat);
      seat = above;
    }
    return this.parent(from);
  }

  /** The ranks from `from` to `to`, both included. */
  path(from: number, to: number): number[] {
    const ranks = [];
    for (let rank: number | null = from; rank !== null; rank = this.nextHop(rank, to)) ranks.push(rank);
    return ranks;
  }

  /** A rank and all below it. */
  subtree(rank: number): number[] {
    const ranks = this.seatOf(rank) === null ? [] : [rank];
    for (const each of ranks) ranks.push(...this.children(each));
    return ranks;
  }

  /** The root, its heir, the one who would take over if both died, and so on. */
  succession(): number[] {
    const ranks = [];
    const stack = [0];
    for (let seat = stack.pop(); seat !== undefined; seat = stack.pop()) {
      const owner = this.#ownerOf(seat);
      if (this.seatOf(owner) !== null) ranks.push(owner);
      for (const child of this.#childSeats(seat)) stack.push(child);
    }
    return ranks;
  }

  /** The rank whose seat this is while nobody is absent. */
  #ownerOf(seat: number): number {
    if (seat === 0) return this.#swapped;
    return seat === this.#swapped ? 0 : seat;
  }

  #promoteInto(seat: number): void {
    const source = this.#childSeats(seat).findLast((child) => this.occupantOf(child) !== null);
    this.#occupants[seat] = source === undefined ? NOBODY : (this.occupantOf(source) ?? NOBODY);
    if (source !== undefined) this.#promoteInto(source);
  }

  #childSeats(seat: number): number[] {
    let width = 1;
    for (let levelEnd = 1; seat >= levelEnd; levelEnd += width) width *= this.#radix;
    const seats = [];
    for (let nth = 1; nth <= this.#radix && seat + nth * width < this.#size; nth++) {
      seats.push(seat + nth * width);
    }
    return seats;
  }
}

/** @internal The seat above any seat but 0. */
export function parentSeat(seat: number, radix: number): number {
  let start = 0;
  let width = 1;
  while (seat >= start + width + width * radix) {
    start += width;
    width *= radix;
  }
  return start + ((seat - start) % width);
}

const treeOptions = optionsObject({
  size: wholeNumber(1, LIMITS.maxSize),
  radix: wholeNumber(2, LIMITS.maxRadix),
  absent: v.optional(
    v.custom<Iterable<unknown>>(
      (value) => typeof Object(value)[Symbol.iterator] === 'function',
      'a list of ranks',
    ),
    [],
  ),
  root: v.nullish(v.unknown(), 0),
});

/** The tree that an overlay forms: a function of these options alone. */
export function routingTree(options: TreeOptions): RoutingTree {
  const { size, radix, root, absent } = checked('routingTree', treeOptions, options);
  const rankSchema = wholeNumber(0, size - 1);
  const rootRank = checked('root', rankSchema, root);
  const missing = new Set(Array.from(absent, (rank) => checked('a rank in absent', rankSchema, rank)));
  return new Tree(size, radix, rootRank, (rank) => !missing.has(rank));
}
