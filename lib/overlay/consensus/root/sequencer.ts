import { assert } from '../../../errors.ts';
import { Queue } from '../../../queue.ts';
import type { Loop } from '../../link/loop.ts';
import { pack, WireError } from '../../wire/codec.ts';
import {
  draftEntry,
  type Entry,
  type FenceOutcome,
  placeEntry,
  readEntry,
  type ViewChange,
} from '../../wire/entries.ts';
import { readContent } from '../../wire/entry-content.ts';
import type { Identity } from '../../wire/messages.ts';
import type { Log, LoggedEntry } from '../log/log.ts';

/** The root's side of fences. Each root has a new one, since members repeat their contributions after a takeover. */
export interface FenceArbiter {
  /** Takes contributions that have come up the tree. */
  receive(body: Buffer): void;
  /** A view or a `mended` entry has been applied, and members will repeat their contributions. */
  newGeneration(isView: boolean): void;
  /** Ends the rounds that are complete. `append` puts an outcome in the log, and returns its index. */
  decide(append: (outcome: FenceOutcome) => number): void;
  /** Who has not entered the round of this name that `rank` is in. Null if it is in none. */
  absentees(name: string, rank: number): number[] | null;
}

export interface SequencerDeps {
  readonly loop: Pick<Loop, 'mark' | 'wake'>;
  readonly self: Identity;
  readonly log: Pick<Log, 'tip' | 'confirmed' | 'last' | 'applied' | 'add' | 'lastSerials'>;
  readonly countersStartAt: number;
  readonly fences: FenceArbiter;
}

/** The root's end of the log: it gives views, xcasts and fence outcomes their order. Nothing else makes entries. */
export class Sequencer {
  readonly #deps: SequencerDeps;
  readonly #term: number;
  /** By rank, the serial of its last proposal in the log. */
  readonly #serials: Map<number, number>;
  readonly #proposals = new Queue<{ readonly from: Identity; readonly draft: Entry }>();
  /** The index of the last view or `mended` entry. Proposals and fences wait until it has been applied. */
  #barrier: number;

  constructor(deps: SequencerDeps, term: number) {
    this.#deps = deps;
    this.#term = term;
    this.#serials = deps.log.lastSerials();
    this.#barrier = deps.log.last;
  }

  appendView(change: ViewChange): void {
    const { log, self } = this.#deps;
    for (const { rank } of change.removed) {
      assert(log.tip.member(rank) && rank !== self.rank, 'a root removes only members, and never itself');
      this.#serials.delete(rank);
    }
    for (const { rank } of change.joined) assert(!log.tip.member(rank), 'a rank has one holder at a time');
    this.#append(draftEntry('view', self.rank, 0, pack(change)));
  }

  propose(from: Identity, frame: Buffer): void {
    const draft = readEntry(Buffer.from(frame));
    if (draft.origin !== from.rank || (draft.kind !== 'xcast' && draft.kind !== 'mended')) {
      throw new WireError('a proposal is malformed');
    }
    // It is read now, while a `WireError` still ends the connection that it came on.
    readContent(draft);
    this.#proposals.push({ from, draft });
  }

  applied({ kind }: LoggedEntry): void {
    if (kind === 'view' || kind === 'mended') this.#deps.fences.newGeneration(kind === 'view');
  }

  /** Appends the fence outcomes that are ready and the proposals that have come in. */
  step(): void {
    const { log, fences, self } = this.#deps;
    if (log.applied < this.#barrier) return;
    assert(log.confirmed === log.tip, 'only views follow an unconfirmed view');
    fences.decide((outcome) => this.#append(draftEntry('fence', self.rank, 0, pack(outcome))));
    for (const { from, draft } of this.#proposals.shiftWhile(() => true)) this.#sequence(from, draft);
  }

  #sequence(from: Identity, draft: Entry): void {
    const { log, loop, countersStartAt } = this.#deps;
    if (!log.tip.has(from)) return;
    const expected = (this.#serials.get(from.rank) ?? countersStartAt) + 1;
    // A gap means that a link lost a proposal. Its repair will make the sender repeat that one and all after it.
    if (draft.serial !== expected)
      return loop.mark(draft.serial < expected ? 'duplicate-proposal' : 'proposal-gap');
    this.#serials.set(from.rank, expected);
    this.#append(draft.frame);
  }

  #append(draft: Buffer): number {
    const { log, loop } = this.#deps;
    const entry = placeEntry(draft, this.#term, log.last + 1);
    log.add(entry);
    assert(log.last === entry.index, 'the root only appends');
    loop.wake();
    if (entry.kind === 'view' || entry.kind === 'mended') this.#barrier = entry.index;
    return entry.index;
  }
}
