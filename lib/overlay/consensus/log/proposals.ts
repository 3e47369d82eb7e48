import type { Core } from '../../core.ts';
import { assert } from '../../../errors.ts';
import { Queue } from '../../../queue.ts';
import { draftEntry, type Entry, type EntryKind } from '../../wire/entries.ts';
import { RoutedKind } from '../../wire/routed.ts';

interface Proposal {
  readonly serial: number;
  readonly draft: Buffer;
  readonly logged: ((index: number) => void) | undefined;
}

/** The entries that this daemon has asked the root for. Each is repeated until it shows up in the log. */
export class Proposals {
  retainedBytes = 0;
  readonly #core: Core;
  readonly #pending = new Queue<Proposal>();
  #serial: number;

  constructor(core: Core) {
    this.#core = core;
    this.#serial = core.settings.countersStartAt;
  }

  get length(): number {
    return this.#pending.length;
  }

  submit(kind: EntryKind, parts: Uint8Array[], logged?: (index: number) => void): void {
    const serial = ++this.#serial;
    const draft = draftEntry(kind, this.#core.self.rank, serial, ...parts);
    this.#pending.push({ serial, draft, logged });
    this.retainedBytes += draft.length;
    this.#send(draft);
  }

  /** The path to the root was touched. The root drops what it has seen. */
  replay(): void {
    if (this.length > 0) this.#core.loop.mark('proposals-replayed');
    for (const { draft } of this.#pending) this.#send(draft);
  }

  applied({ serial, index }: Entry): void {
    const proposal = this.#pending.shift();
    assert(proposal?.serial === serial, 'proposals are logged once each, in order');
    this.retainedBytes -= proposal.draft.length;
    proposal.logged?.(index);
  }

  #send(draft: Buffer): void {
    this.#core.router.send(this.#core.roster.root, RoutedKind.REQUEST, draft);
  }
}
