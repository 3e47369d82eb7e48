import type { MemberRecord, Snapshot } from './wire.ts';

/** The replicas that hold the state, by name. It follows the log as that arrives, since confirming depends on it. */
export class MemberList {
  /** The oldest member comes first. */
  #members: readonly MemberRecord[];
  /** How many replicas there should be: the most that were members at once, less those that have left or were replaced. */
  #size: number;
  #isComplete: boolean;
  /** By rank, the name that had it last. */
  readonly #ranks: Map<number, string>;

  constructor({ members, size, isComplete, ranks }: Snapshot['roster']) {
    this.#members = members;
    this.#size = size;
    this.#isComplete = isComplete;
    this.#ranks = new Map(ranks.map(([rank, name]) => [rank, name]));
  }

  static awaiting(size: number): MemberList {
    return new MemberList({ members: [], size, isComplete: false, ranks: [] });
  }

  /** It stays the same array until the members change. */
  get all(): readonly MemberRecord[] {
    return this.#members;
  }

  get hasQuorum(): boolean {
    return 2 * this.#members.length > this.#size;
  }

  /** Whether all the replicas that founded the overlay have been members of it. */
  get isComplete(): boolean {
    return this.#isComplete;
  }

  named(name: string): MemberRecord | undefined {
    return this.#members.find((member) => member.name === name);
  }

  withId(id: string): MemberRecord | undefined {
    return this.#members.find((member) => member.id === id);
  }

  /** The rank that this name had last, unless another has taken it since. */
  rankOf(name: string): number | undefined {
    return [...this.#ranks].findLast(([, holder]) => holder === name)?.[0];
  }

  add(member: MemberRecord): void {
    this.#members = [...this.#members, member];
    this.#ranks.delete(member.rank);
    this.#ranks.set(member.rank, member.name);
    this.#isComplete ||= this.#members.length >= this.#size;
    this.#size = Math.max(this.#size, this.#members.length);
  }

  remove(gone: MemberRecord, hasLeft: boolean): void {
    // A replica's replacement may have joined under another name before it was evicted.
    const isSurplus = this.#members.every(({ expect }) => expect < this.#size);
    this.#members = this.#members.filter((member) => member !== gone);
    if (hasLeft || isSurplus) this.#size--;
  }

  save(): Snapshot['roster'] {
    return {
      members: this.#members,
      size: this.#size,
      isComplete: this.#isComplete,
      ranks: [...this.#ranks],
    };
  }
}
