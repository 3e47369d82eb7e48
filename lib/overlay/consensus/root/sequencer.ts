import type { Core } from '../../core.ts';
import { type Bundle, readBundles } from '../../fence/bundle.ts';
import { Rounds } from '../../fence/rounds.ts';
import type { LoggedEntry } from '../log/log.ts';
import type { Slot } from '../membership/roster.ts';
import { Queue } from '../../../queue.ts';
import { draftEntry, type Entry, placeEntry, readEntry, type ViewChange } from '../../wire/entries.ts';
import { pack, WireError } from '../../wire/codec.ts';

/** The root's pen: it gives views, xcasts and fence outcomes their places in the log. */
export class Sequencer {
  readonly rounds: Rounds;
  readonly #core: Core;
  readonly #term: number;
  /** By rank, the serial of its last proposal in the log. */
  readonly #serials: Map<number, number>;
  readonly #proposals = new Queue<{ readonly from: Slot; readonly draft: Entry }>();
  #bundles: Bundle[] = [];
  /** The index of the last entry that starts a generation of fence contributions. */
  #barrier: number;

  constructor(core: Core, term: number) {
    this.#core = core;
    this.#term = term;
    this.#serials = core.log.requests();
    this.#barrier = core.log.last;
    this.rounds = new Rounds(core);
  }

  appendView(change: ViewChange): void {
    for (const { rank } of change.removed) this.#serials.delete(rank);
    this.#append(draftEntry('view', this.#core.self.rank, 0, pack(change)));
  }

  propose(from: Slot, frame: Buffer): void {
    const draft = readEntry(Buffer.from(frame));
    if (draft.origin !== from.rank || (draft.kind !== 'xcast' && draft.kind !== 'mended')) {
      throw new WireError('a proposal is malformed');
    }
    this.#proposals.push({ from, draft });
  }

  contribute(body: Buffer): void {
    for (const bundle of readBundles(body)) this.#bundles.push(bundle);
  }

  applied(entry: LoggedEntry): void {
    if (entry.kind === 'view' || entry.kind === 'mended') this.rounds.newGeneration(entry.kind === 'view');
  }

  /** Appends what has come in, unless a view has yet to take effect: only views may follow one. */
  step(): void {
    if (this.#core.log.applied < this.#barrier) return;
    for (const bundle of this.#bundles.splice(0)) this.rounds.add(bundle);
    this.rounds.decide((outcome) =>
      this.#append(draftEntry('fence', this.#core.self.rank, 0, pack(outcome))),
    );
    for (const { from, draft } of this.#proposals.shiftWhile(() => true)) this.#sequence(from, draft);
  }

  #sequence(from: Slot, draft: Entry): void {
    const { log, loop, settings } = this.#core;
    if (!log.tip.has(from)) return;
    const expected = (this.#serials.get(from.rank) ?? settings.countersStartAt) + 1;
    // After a gap the rest is dropped too. The repair that follows makes the sender repeat it all.
    if (draft.serial !== expected)
      return loop.mark(draft.serial < expected ? 'duplicate-proposal' : 'proposal-gap');
    this.#serials.set(from.rank, expected);
    this.#append(draft.frame);
  }

  #append(draft: Buffer): number {
    const { log, loop } = this.#core;
    const entry = placeEntry(draft, this.#term, log.last + 1);
    log.add(entry);
    loop.wake();
    if (entry.kind === 'view' || entry.kind === 'mended') this.#barrier = entry.index;
    return entry.index;
  }
}
