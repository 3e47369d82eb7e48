import * as v from '../../../valibot.ts';
import { oneOf } from '../../../validation.ts';
import type { Death, Peer, View } from '../../types.ts';
import { pack, unpack } from '../../wire/codec.ts';
import type { ViewChange } from '../../wire/entries.ts';
import { text, whole } from '../../wire/fields.ts';
import { bodyOf, FrameType, frameOf } from '../../wire/frame.ts';
import type { Identity } from '../../wire/messages.ts';
import { Tree } from '../tree.ts';

/** What a roster knows of one rank: its latest incarnation, which may have left or died. */
export interface MemberRecord extends Peer, Identity {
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
  readonly records: readonly (MemberRecord | undefined)[];
}

const encodedRoster = v.object({
  radix: whole,
  term: whole,
  epoch: whole,
  root: whole,
  size: whole,
  /** A row for each record: rank, incarnation, nonce, address, since, state. */
  slots: v.array(v.tuple([whole, whole, text, text, whole, oneOf('member', 'left', 'failed')])),
});

/** Who is who in one view. It never changes, so daemons in one process can share it. */
export class Roster {
  readonly term: number;
  readonly epoch: number;
  readonly root: MemberRecord;
  readonly tree: Tree;
  /** What led here from the previous view. */
  readonly change: ViewChange;
  /** Those whom `change` removed, unless they left. */
  readonly deaths: readonly Death[];
  readonly #fields: Fields;
  #members: readonly number[] | undefined;
  #succession: readonly number[] | undefined;
  #view: View | undefined;
  #frame: Buffer | undefined;

  private constructor(fields: Fields, change: ViewChange, previous?: Roster) {
    const { radix, root, records } = fields;
    this.#fields = fields;
    this.term = fields.term;
    this.epoch = fields.epoch;
    this.root = records[root] as MemberRecord;
    this.tree = new Tree(records.length, radix, root, (rank) => records[rank]?.state === 'member');
    this.change = change;
    this.deaths = change.removed.flatMap(({ rank, cause }) => {
      if (cause === 'left') return [];
      const heir = this.tree.occupantOf(previous?.tree.seatOf(rank) ?? -1);
      return Object.freeze({ rank, incarnation: (records[rank] as MemberRecord).incarnation, cause, heir });
    });
  }

  static found(radix: number, size: number, nonce: string, address: string): Roster {
    const records = Array.from<MemberRecord | undefined>({ length: size });
    records[0] = { rank: 0, incarnation: 1, nonce, address, since: 0, state: 'member' };
    const change = { root: 0, joined: [{ rank: 0, nonce, address }], removed: [] };
    return new Roster({ radix, term: 1, epoch: 0, root: 0, records }, change);
  }

  static decode(frame: Buffer): Roster {
    const { size, slots: rows, ...rest } = unpack(bodyOf(frame), encodedRoster, 'a roster');
    const records = Array.from<MemberRecord | undefined>({ length: size });
    for (const [rank, incarnation, nonce, address, since, state] of rows) {
      records[rank] = { rank, incarnation, nonce, address, since, state };
    }
    return new Roster({ ...rest, records }, { root: rest.root, joined: [], removed: [] });
  }

  get size(): number {
    return this.#fields.records.length;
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
    const { records, ...rest } = this.#fields;
    const row = (record: MemberRecord): unknown[] => [
      record.rank,
      record.incarnation,
      record.nonce,
      record.address,
      record.since,
      record.state,
    ];
    return (this.#frame ??= frameOf(
      FrameType.ROSTER,
      pack({
        ...rest,
        size: records.length,
        slots: records.filter((record) => record !== undefined).map(row),
      }),
    ));
  }

  record(rank: number): MemberRecord | undefined {
    return this.#fields.records[rank];
  }

  member(rank: number | null): MemberRecord | undefined {
    const record = rank === null ? undefined : this.record(rank);
    return record?.state === 'member' ? record : undefined;
  }

  has({ rank, incarnation, nonce }: Identity): boolean {
    const record = this.member(rank);
    return record?.incarnation === incarnation && record.nonce === nonce;
  }

  /** Whether this incarnation has been removed, or its place was given to another. No later view can make it a member. */
  isPast(identity: Identity): boolean {
    return !this.has(identity) && (this.record(identity.rank)?.incarnation ?? 0) >= identity.incarnation;
  }

  next(term: number, change: ViewChange): Roster {
    const epoch = this.epoch + 1;
    const records = [...this.#fields.records];
    for (const { rank, cause } of change.removed) {
      records[rank] = { ...(records[rank] as MemberRecord), state: cause === 'left' ? 'left' : 'failed' };
    }
    for (const { rank, nonce, address } of change.joined) {
      while (records.length < rank) records.push(undefined);
      records[rank] = {
        rank,
        incarnation: (records[rank]?.incarnation ?? 0) + 1,
        nonce,
        address,
        since: epoch,
        state: 'member',
      };
    }
    return new Roster({ radix: this.#fields.radix, term, epoch, root: change.root, records }, change, this);
  }

  #ranksThatAre(state: MemberRecord['state']): readonly number[] {
    return Object.freeze(
      this.#fields.records.flatMap((record) => (record?.state === state ? record.rank : [])),
    );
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

/** Below 0 if `a` is the older view. Any view of a later term is newer, whatever its epoch. */
export function compareViews(a: { term: number; epoch: number }, b: { term: number; epoch: number }): number {
  return a.term - b.term || a.epoch - b.epoch;
}
