import { Queue } from '../../queue.ts';
import type { LoggedEntry } from '../consensus/log/log.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import type { Loop } from '../link/loop.ts';
import type { HeldTopics } from '../wire/messages.ts';
import { inRuns } from '../wire/ranks.ts';
import type { XcastPiece } from '../wire/xcast.ts';
import type { Inbox } from './inbox.ts';

export interface XcastReceiverDeps {
  readonly loop: Pick<Loop, 'wake'>;
  readonly self: MemberRecord;
  readonly inbox: Pick<Inbox, 'add'>;
}

/** Passes the log's xcasts to the inbox, and knows which of them the handlers have not finished with. */
export class XcastReceiver {
  readonly #deps: XcastReceiverDeps;
  /** By topic, the indexes of the entries that are in the inbox. */
  readonly #unhandled = new Map<string, Queue<number>>();
  /** The senders and topics of the large xcasts whose first chunk has come since the last join. */
  readonly #begun = new Set<string>();

  constructor(deps: XcastReceiverDeps) {
    this.#deps = deps;
  }

  apply(entry: LoggedEntry, { members, piece }: XcastPiece): void {
    const { self, inbox, loop } = this.#deps;
    if (members && (self.since > members.asOf || !inRuns(members.ranks, self.rank))) return;
    if (piece.shape === 'chunk') {
      const key = `${entry.origin} ${piece.topic}`;
      if (piece.offset > 0 && !this.#begun.has(key)) return;
      if (piece.messages === 0) this.#begun.add(key);
      else this.#begun.delete(key);
    }
    const indexes = this.#unhandled.get(piece.topic) ?? new Queue();
    this.#unhandled.set(piece.topic, indexes);
    indexes.push(entry.index);
    const { epoch } = entry.roster;
    const incarnation = entry.roster.record(entry.origin)?.incarnation ?? 0;
    inbox.add(piece, { from: entry.origin, incarnation, epoch, kind: 'xcast' }, () => {
      loop.wake();
      indexes.shift();
      if (indexes.length === 0) this.#unhandled.delete(piece.topic);
    });
  }

  /** The senders start their half-logged xcasts over for the joiner's sake, so the rest of the first try is ignored. */
  membersJoined(): void {
    this.#begun.clear();
  }

  heldTopics(): HeldTopics {
    return Array.from(this.#unhandled, ([topic, indexes]) => [topic, indexes.first as number]);
  }
}
