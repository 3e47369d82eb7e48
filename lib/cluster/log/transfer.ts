import type { View } from '../../overlay/types.ts';
import { type Daemon, idOf } from '../daemon.ts';
import type { Sender } from './log.ts';
import type { Entry, Snapshot } from './wire.ts';

export type Heard = { readonly entry: Entry; readonly from: Sender } | { readonly view: View };

export interface TransferDeps {
  readonly daemon: Pick<Daemon, 'rank' | 'incarnation' | 'view' | 'peer'>;
  /** Resolves once all have the entry, and never if the daemon closes. */
  append(entry: Entry): Promise<void>;
  /** `later` is what came after the snapshot. */
  received(snapshot: Snapshot, later: readonly Heard[]): void;
  /** No member of this overlay has the state any more. */
  hopeless(): void;
}

/**
 * Gets the state for a daemon that has joined. Its hello marks a place in the log, at which the oldest member takes a
 * snapshot. That member may die, so the hello is repeated whenever the members change.
 */
export class StateTransfer {
  readonly #deps: TransferDeps;
  readonly #heard: Heard[] = [];
  /** For each of its hellos that has come back, how much had been heard by then. */
  readonly #places = new Map<number, number>();
  /** The daemons whose last word was a hello. */
  readonly #stateless = new Set<string>();
  #snapshot: Snapshot | undefined;
  #serial = 0;
  #isAsking = false;
  #wanted: { readonly again: boolean } | undefined;
  #isOver = false;

  constructor(deps: TransferDeps) {
    this.#deps = deps;
    this.ask(false);
  }

  /** `again` makes a member that has sent a snapshot already send another. */
  ask(again: boolean): void {
    this.#wanted = { again: again || this.#wanted?.again === true };
    if (this.#isAsking || this.#isOver) return;
    const hello = { type: 'hello', serial: ++this.#serial, ...this.#wanted } as const;
    this.#isAsking = true;
    this.#wanted = undefined;
    void this.#deps.append(hello).then(() => {
      this.#isAsking = false;
      if (this.#wanted) this.ask(false);
    });
  }

  hear(heard: Heard): void {
    const { daemon } = this.#deps;
    this.#heard.push(heard);
    if ('view' in heard) this.ask(false);
    else if (heard.entry.type === 'enter') {
      this.#stateless.delete(idOf(heard.from));
      this.ask(false);
    } else if (heard.entry.type === 'hello') {
      this.#stateless.add(idOf(heard.from));
      if (idOf(heard.from) === idOf(daemon)) this.#places.set(heard.entry.serial, this.#heard.length);
    } else return;
    this.#finishIfWhole();
    const isStateless = (rank: number): boolean => this.#stateless.has(idOf(daemon.peer(rank) as Sender));
    if (!this.#isOver && daemon.view.members.every(isStateless)) this.#deps.hopeless();
  }

  /** It is a send, and so may come before the hello that it answers. */
  snapshotArrived(snapshot: Snapshot): void {
    this.#snapshot ??= snapshot;
    this.#finishIfWhole();
  }

  #finishIfWhole(): void {
    const snapshot = this.#snapshot;
    const place = snapshot && this.#places.get(snapshot.hello);
    if (!snapshot || place === undefined) return;
    this.#isOver = true;
    this.#deps.received(snapshot, this.#heard.slice(place));
  }
}
