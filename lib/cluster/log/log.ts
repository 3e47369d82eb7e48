import type { View } from '../../overlay/types.ts';
import { Queue } from '../../queue.ts';
import { type Daemon, idOf } from '../daemon.ts';
import type { Progress } from '../discovery/protocol.ts';
import { MemberList } from './members.ts';
import type { ConfirmedState } from './state.ts';
import type { Entry, EntryOf, Item, MemberRecord, Snapshot } from './wire.ts';

export interface Sender {
  readonly rank: number;
  readonly incarnation: number;
}

/**
 * This replica's copy of the log, which outlives its daemons.
 *
 * A daemon may get xcasts that the others never do, if it is cut off just then. So an item waits in the tail until it
 * is _confirmed_: the xcast of that item or of a later one has reached all members, and they were a majority.
 */
export class ClusterLog {
  members = MemberList.awaiting(0);
  /** Counts the overlays that this state has lived in. It is 0 for a replica that has none yet. */
  generation = 0;
  lossyGeneration = 0;
  /** The overlay in which this state began. Two differ only if `expect` is too low. */
  lineage = '';
  readonly #state: Pick<ConfirmedState, 'apply' | 'save' | 'restore'>;
  readonly #tail = new Queue<Item>();
  #epoch = 0;
  #applied = 0;

  constructor(state: Pick<ConfirmedState, 'apply' | 'save' | 'restore'>) {
    this.#state = state;
  }

  /** Items count from 1. */
  get applied(): number {
    return this.#applied;
  }

  get last(): number {
    return this.#applied + this.#tail.length;
  }

  /** A later view comes after all that was confirmed before it, so it beats a longer tail that was left behind. */
  get progress(): Progress {
    return [this.generation, this.#epoch, this.last];
  }

  /** The tail is kept, since some of it may have been confirmed to a replica that is gone. */
  found(
    size: number,
    { overlayId, view }: Pick<Daemon, 'overlayId' | 'view'>,
    mayLackCommands: boolean,
  ): void {
    this.lineage ||= overlayId;
    if (this.generation++ > 0 && mayLackCommands) this.lossyGeneration = this.generation;
    this.members = MemberList.awaiting(size);
    this.#epoch = view.epoch;
    this.#tail.push({ type: 'founding' });
  }

  receive(entry: Entry, from: Sender): void {
    if (entry.type === 'enter') return this.#enter(entry, from);
    if (entry.type === 'hello') return;
    const member = this.members.withId(idOf(from));
    if (entry.type === 'batch' && member)
      this.#tail.push({ type: 'batch', instance: member.instance, operations: entry.operations });
    this.confirm(entry.confirmed);
  }

  viewChanged({ epoch, deaths, changes }: View): void {
    this.#epoch = epoch;
    for (const member of this.members.all) {
      const death = deaths.find((each) => idOf(each) === member.id);
      if (death || changes.left.includes(member.rank))
        this.#remove(member, { silent: death?.cause === 'silent', hasLeft: !death });
    }
  }

  confirm(index: number): void {
    while (this.#applied < index && this.#tail.length > 0) {
      this.#applied++;
      this.#state.apply(this.#tail.shift() as Item);
    }
  }

  save(hello: number): Snapshot {
    const { lineage, generation, lossyGeneration } = this;
    const position = {
      hello,
      lineage,
      generation,
      lossyGeneration,
      epoch: this.#epoch,
      applied: this.#applied,
    };
    return { ...position, tail: [...this.#tail], roster: this.members.save(), ...this.#state.save() };
  }

  restore(snapshot: Snapshot): void {
    this.lineage = snapshot.lineage;
    this.generation = snapshot.generation;
    this.lossyGeneration = snapshot.lossyGeneration;
    this.#epoch = snapshot.epoch;
    this.#applied = snapshot.applied;
    this.#tail.truncate(0);
    for (const item of snapshot.tail) this.#tail.push(item);
    this.members = new MemberList(snapshot.roster);
    this.#state.restore(snapshot);
  }

  #enter({ name, instance, since, expect, address, meta }: EntryOf<'enter'>, from: Sender): void {
    const id = idOf(from);
    const holder = this.members.named(name);
    // The entry of a daemon that has ended can come after that of the replica's next one.
    if (holder && (holder.instance !== instance || holder.since >= since)) return;
    // A replica makes a new daemon only after its last one has ended, and it has stopped leading.
    if (holder) this.#remove(holder, { silent: false, hasLeft: false });
    this.members.add({ name, instance, since, expect, id, rank: from.rank, address, meta });
  }

  #remove(member: MemberRecord, { silent, hasLeft }: { silent: boolean; hasLeft: boolean }): void {
    this.members.remove(member, hasLeft);
    this.#tail.push({ type: 'gone', instance: member.instance, silent, hasLeft });
  }
}
