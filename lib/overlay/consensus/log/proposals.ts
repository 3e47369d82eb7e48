import { assert } from '../../../errors.ts';
import { Queue } from '../../../queue.ts';
import type { Loop } from '../../link/loop.ts';
import { pack } from '../../wire/codec.ts';
import { draftEntry, type Entry, type EntryKind } from '../../wire/entries.ts';

export interface ProposalsDeps {
  readonly loop: Pick<Loop, 'mark' | 'wake'>;
  readonly self: { readonly rank: number };
  readonly countersStartAt: number;
  admitted(): boolean;
  /** Sends along the tree to the root of the applied view. The frame may be lost. */
  sendToRoot(draft: Buffer): void;
}

interface Proposal {
  readonly serial: number;
  readonly draft: Buffer;
  readonly onLogged: ((index: number) => void) | undefined;
}

/** The entries that this daemon has asked the root to log. Each is kept, to be sent again, until it shows up in the log. */
export class Proposals {
  readonly #deps: ProposalsDeps;
  readonly #pending = new Queue<Proposal>();
  #serial: number;
  #retainedBytes = 0;

  constructor(deps: ProposalsDeps) {
    this.#deps = deps;
    this.#serial = deps.countersStartAt;
  }

  get length(): number {
    return this.#pending.length;
  }

  get retainedBytes(): number {
    return this.#retainedBytes;
  }

  submit(kind: EntryKind, parts: Uint8Array[], onLogged?: (index: number) => void): void {
    const serial = ++this.#serial;
    const draft = draftEntry(kind, this.#deps.self.rank, serial, ...parts);
    this.#pending.push({ serial, draft, onLogged });
    this.#retainedBytes += draft.length;
    this.#deps.sendToRoot(draft);
  }

  /** The link to this neighbour is back, and may have lost frames. A `mended` entry tells their senders so. */
  announceMendedLink(neighbour: number): void {
    const { loop, self } = this.#deps;
    loop.mark('link-resumed');
    if (!this.#deps.admitted()) return;
    // The root takes proposals in order, so it would drop this one if the link has lost an earlier one.
    this.replay();
    this.submit('mended', [pack([self.rank, neighbour])]);
    loop.wake();
  }

  /** Sends all that are not logged yet again. The root drops those that it has. */
  replay(): void {
    if (this.length > 0) this.#deps.loop.mark('proposals-replayed');
    for (const { draft } of this.#pending) this.#deps.sendToRoot(draft);
  }

  logged({ serial, index }: Entry): void {
    const proposal = this.#pending.shift();
    assert(proposal?.serial === serial, 'proposals are logged once each, in order');
    this.#retainedBytes -= proposal.draft.length;
    proposal.onLogged?.(index);
  }
}
