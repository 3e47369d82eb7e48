// Fences among ranks of several worlds, and what one world knows of the others' ranks.
//
// Worlds have no log in common but the job log. So a rank's entry into such a fence is a note there, in one order with the
// ends of all ranks. It carries the rank's card, which every member's host keeps: a peer's address is needed even after
// its death.

import type { Runs } from '../../overlay/wire/ranks.ts';
import type { World, WorldView } from '../host/machine.ts';
import { JOB_LIMITS } from '../limits.ts';
import {
  isSameWorld,
  type Members,
  type News,
  type Note,
  type Peer,
  type WorldId,
  worldKey,
} from '../wire/dynamic.ts';
import { RankFences, type Waiter } from './fences.ts';
import { MPI_LIMITS } from './limits.ts';

type CardListener = (card: Uint8Array | undefined) => void;

/** A world that this one has heard of. */
interface Known {
  readonly id: WorldId;
  /** Its ranks are numbered from here on, among the ranks of all known worlds. Each host has its own numbers. */
  readonly base: number;
  /** Undefined if it had gone by then. */
  readonly view: WorldView | undefined;
}

export interface MeetingDeps {
  readonly world: Pick<World, 'id' | 'tell' | 'viewOf'>;
  isLocal(rank: number): boolean;
  cardOf(rank: number): Uint8Array;
}

export class Meetings {
  readonly #deps: MeetingDeps;
  readonly #known: Known[] = [];
  readonly #byKey = new Map<string, Known>();
  readonly #fences = new RankFences((number) => this.#hasEnded(number));
  /** By local rank, in the order of its entries. */
  readonly #waiters = new Map<number, Waiter[]>();
  readonly #cards = new Map<number, Uint8Array>();
  readonly #cardListeners = new Map<number, CardListener[]>();
  readonly #finalized = new Set<number>();
  readonly #failureListeners = new Set<(number: number) => void>();

  constructor(deps: MeetingDeps) {
    this.#deps = deps;
  }

  knows(world: WorldId): boolean {
    return this.#byKey.has(worldKey(world));
  }

  /** The first answer stands, so this daemon must have caught up with the world's start. */
  viewOf(world: WorldId): WorldView | undefined {
    return this.#know(world).view;
  }

  numbersOf(members: Members): Runs {
    return members
      .flatMap(({ world, ranks }) =>
        ranks.map(([first, count]) => [this.#know(world).base + first, count] as const),
      )
      .sort(([a], [b]) => a - b);
  }

  peerOf(number: number): Peer {
    const { id, base } = this.#worldAt(number);
    return { world: id, rank: number - base };
  }

  /** Whether it has ended without MPI_Finalize. */
  hasFailed(number: number): boolean {
    return this.#hasEnded(number) && !this.#finalized.has(number);
  }

  /** The listener hears of each such end from now on, perhaps twice. */
  watchFailures(listener: (number: number) => void): () => void {
    this.#failureListeners.add(listener);
    return () => void this.#failureListeners.delete(listener);
  }

  enter(rank: number, name: string, members: Members, data: Uint8Array | null, waiter: Waiter): void {
    this.#waiters.set(rank, [...(this.#waiters.get(rank) ?? []), waiter]);
    this.#deps.world.tell(rank, { type: 'enter', name, members, card: this.#deps.cardOf(rank), data });
  }

  /** A peer that was never met in a fence is asked for its card. Undefined if it ends first. */
  cardOf(asker: number, peer: Peer, listener: CardListener): void {
    const number = this.#numberOf(peer);
    if (this.#cards.has(number) || this.#hasEnded(number)) return listener(this.#cards.get(number));
    if (this.#cardListeners.get(number)?.push(listener)) return;
    this.#cardListeners.set(number, [listener]);
    this.#deps.world.tell(asker, { type: 'card-wanted', of: peer });
  }

  news(news: News): void {
    if (news.type === 'note') this.#noted(news.from, news.note);
    else if (news.type === 'ended' && this.knows(news.peer.world)) this.#ended(this.#numberOf(news.peer));
    else if (news.type === 'ranks-gone') {
      for (const { base, view } of this.#known.filter(({ id }) => id.job === news.job))
        for (const rank of view?.ranks.keys() ?? []) if (view?.hasEnded(rank)) this.#ended(base + rank);
    }
  }

  #noted(from: Peer, note: Note): void {
    const { world } = this.#deps;
    if (note.type === 'enter') return this.#entered(from, note);
    if (note.type === 'card-wanted') {
      const { rank } = note.of;
      if (isSameWorld(note.of.world, world.id) && this.#deps.isLocal(rank))
        world.tell(rank, { type: 'card', card: this.#deps.cardOf(rank) });
    } else if (note.type === 'finalized') {
      // A spawned rank may finalize before its parent has heard that it started.
      if (from.world.job === world.id.job || this.knows(from.world))
        this.#finalized.add(this.#numberOf(from));
    } else if (this.knows(from.world) && this.#cardListeners.has(this.#numberOf(from)))
      this.#cardArrived(this.#numberOf(from), note.card);
  }

  #entered(from: Peer, { name, members, card, data }: Extract<Note, { type: 'enter' }>): void {
    const { id } = this.#deps.world;
    if (!members.some(({ world }) => isSameWorld(world, id))) return;
    const rank = this.#numberOf(from);
    const waiter = isSameWorld(from.world, id) ? this.#waiters.get(from.rank)?.shift() : undefined;
    this.#cardArrived(rank, card);
    const arrival = { rank, name, members: this.numbersOf(members), data };
    this.#fences.enter(arrival, MPI_LIMITS.maxFenceBytes, waiter);
  }

  #cardArrived(number: number, card: Uint8Array | undefined): void {
    if (card) this.#cards.set(number, card);
    const listeners = this.#cardListeners.get(number) ?? [];
    this.#cardListeners.delete(number);
    for (const listener of listeners) listener(card);
  }

  #ended(number: number): void {
    if (!this.#finalized.has(number)) for (const listener of this.#failureListeners) listener(number);
    this.#cardArrived(number, undefined);
    this.#fences.rankEnded(number);
  }

  #hasEnded(number: number): boolean {
    const { base, view } = this.#worldAt(number);
    return view?.hasEnded(number - base) ?? true;
  }

  #numberOf({ world, rank }: Peer): number {
    return this.#know(world).base + rank;
  }

  #worldAt(number: number): Known {
    return this.#known[Math.floor(number / JOB_LIMITS.maxRanks)] as Known;
  }

  #know(id: WorldId): Known {
    let known = this.#byKey.get(worldKey(id));
    if (known) return known;
    known = { id, base: this.#known.length * JOB_LIMITS.maxRanks, view: this.#deps.world.viewOf(id) };
    this.#known.push(known);
    this.#byKey.set(worldKey(id), known);
    return known;
  }
}
