import { Tree } from '../tree.ts';
import type { Death, Peer, View } from '../../types.ts';
import type { ViewChange } from '../../wire/entries.ts';
import { bodyOf, FrameType, frameOf } from '../../wire/frame.ts';
import type { Identity } from '../../wire/messages.ts';
import * as v from 'valibot';
import { oneOf } from '../../../validation.ts';
import { pack, unpack } from '../../wire/codec.ts';
import { text, whole } from '../../wire/fields.ts';

/** The latest incarnation of a rank. */
export interface Slot extends Peer, Identity {
  /** The epoch of the view that admitted it. */
  readonly since: number;
  readonly state: 'member' | 'left' | 'failed';
}

interface Fields {
  readonly radix: number;
  /** The term of the root that made this view. */
  readonly term: number;
  readonly epoch: number;
  readonly root: number;
  readonly slots: readonly (Slot | undefined)[];
}

const encodedRoster = v.object({
  radix: whole,
  term: whole,
  epoch: whole,
  root: whole,
  size: whole,
  slots: v.array(v.tuple([whole, whole, text, text, whole, oneOf('member', 'left', 'failed')])),
});

/** Who is who in one view. It never changes, so daemons in one process can share it. */
export class Roster {
  readonly term: number;
  readonly epoch: number;
  readonly root: Slot;
  readonly tree: Tree;
  /** What led here from the previous view. */
  readonly change: ViewChange;
  /** The incarnations that `change` removed. */
  readonly deaths: readonly Death[];
  readonly #fields: Fields;
  #members: readonly number[] | undefined;
  #succession: readonly number[] | undefined;
  #view: View | undefined;
  #frame: Buffer | undefined;

  private constructor(fields: Fields, change: ViewChange, previous?: Roster) {
    const { radix, root, slots } = fields;
    this.#fields = fields;
    this.term = fields.term;
    this.epoch = fields.epoch;
    this.root = slots[root] as Slot;
    this.tree = new Tree(slots.length, radix, root, (rank) => slots[rank]?.state === 'member');
    this.change = change;
    this.deaths = change.removed.flatMap(({ rank, cause }) => {
      if (cause === 'left') return [];
      const heir = this.tree.occupantOf(previous?.tree.seatOf(rank) ?? -1);
      return Object.freeze({ rank, incarnation: (slots[rank] as Slot).incarnation, cause, heir });
    });
  }

  static found(radix: number, size: number, nonce: string, address: string): Roster {
    const slots = Array.from<Slot | undefined>({ length: size });
    slots[0] = { rank: 0, incarnation: 1, nonce, address, since: 0, state: 'member' };
    const change = { root: 0, joined: [{ rank: 0, nonce, address }], removed: [] };
    return new Roster({ radix, term: 1, epoch: 0, root: 0, slots }, change);
  }

  static decode(frame: Buffer): Roster {
    const { size, slots: rows, ...rest } = unpack(bodyOf(frame), encodedRoster, 'a roster');
    const slots = Array.from<Slot | undefined>({ length: size });
    for (const [rank, incarnation, nonce, address, since, state] of rows) {
      slots[rank] = { rank, incarnation, nonce, address, since, state };
    }
    return new Roster({ ...rest, slots }, { root: rest.root, joined: [], removed: [] });
  }

  get size(): number {
    return this.#fields.slots.length;
  }

  get members(): readonly number[] {
    return (this.#members ??= this.#ranksThatAre('member'));
  }

  /** The members, from the root to the last who would take over. */
  get succession(): readonly number[] {
    return (this.#succession ??= this.tree.succession());
  }

  get view(): View {
    return (this.#view ??= this.#makeView());
  }

  get frame(): Buffer {
    const { slots, ...rest } = this.#fields;
    const row = (slot: Slot): unknown[] => [
      slot.rank,
      slot.incarnation,
      slot.nonce,
      slot.address,
      slot.since,
      slot.state,
    ];
    return (this.#frame ??= frameOf(
      FrameType.ROSTER,
      pack({ ...rest, size: slots.length, slots: slots.filter((slot) => slot !== undefined).map(row) }),
    ));
  }

  slot(rank: number): Slot | undefined {
    return this.#fields.slots[rank];
  }

  member(rank: number | null): Slot | undefined {
    const slot = rank === null ? undefined : this.slot(rank);
    return slot?.state === 'member' ? slot : undefined;
  }

  has({ rank, incarnation, nonce }: Identity): boolean {
    const slot = this.member(rank);
    return slot?.incarnation === incarnation && slot.nonce === nonce;
  }

  /** Whether it is not a member, and no later view can make it one. */
  isPast(identity: Identity): boolean {
    return !this.has(identity) && (this.slot(identity.rank)?.incarnation ?? 0) >= identity.incarnation;
  }

  next(term: number, change: ViewChange): Roster {
    const epoch = this.epoch + 1;
    const slots = [...this.#fields.slots];
    for (const { rank, cause } of change.removed) {
      slots[rank] = { ...(slots[rank] as Slot), state: cause === 'left' ? 'left' : 'failed' };
    }
    for (const { rank, nonce, address } of change.joined) {
      while (slots.length < rank) slots.push(undefined);
      slots[rank] = {
        rank,
        incarnation: (slots[rank]?.incarnation ?? 0) + 1,
        nonce,
        address,
        since: epoch,
        state: 'member',
      };
    }
    return new Roster({ radix: this.#fields.radix, term, epoch, root: change.root, slots }, change, this);
  }

  #ranksThatAre(state: Slot['state']): readonly number[] {
    return Object.freeze(this.#fields.slots.flatMap((slot) => (slot?.state === state ? slot.rank : [])));
  }

  #makeView(): View {
    const ranks = (rows: readonly { rank: number }[]): readonly number[] =>
      Object.freeze(rows.map(({ rank }) => rank).sort((a, b) => a - b));
    const { joined, removed } = this.change;
    return Object.freeze({
      epoch: this.epoch,
      size: this.size,
      root: this.root.rank,
      members: this.members,
      failed: this.#ranksThatAre('failed'),
      changes: Object.freeze({
        joined: ranks(joined),
        left: ranks(removed.filter(({ cause }) => cause === 'left')),
        died: ranks(this.deaths),
      }),
      deaths: Object.freeze(this.deaths.toSorted((a, b) => a.rank - b.rank)),
    });
  }
}

/** Orders views, also across roots. */
export function compareViews(a: { term: number; epoch: number }, b: { term: number; epoch: number }): number {
  return a.term - b.term || a.epoch - b.epoch;
}
