import type { Timer } from '../../runtime.ts';
import { type DaemonId, isSameDaemon, NO_INCARNATION } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Overlay } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';
import { appendEntry } from './append.ts';

export interface LoggedEntry {
  readonly entry: Entry;
  readonly from: DaemonId;
}

/**
 * For a daemon that has joined: asks the others in turn for a copy of the controller's state, and keeps the
 * entries that will follow that copy. The request is a `hello` entry, so it marks the copy's place in the
 * log.
 */
export class SnapshotFetcher {
  readonly #overlay: Overlay;
  /** Called on the root, when no daemon has the state. */
  readonly #nobodyHasIt: () => void;
  readonly #kept: LoggedEntry[] = [];
  /** The daemons that have answered that they have no state either. */
  readonly #lacking = new Set<number>();
  #hellos = 0;
  #helper = -1;
  #timer: Timer | undefined;

  constructor(overlay: Overlay, nobodyHasIt: () => void) {
    this.#nobodyHasIt = nobodyHasIt;
    this.#overlay = overlay;
  }

  ask(): void {
    const { self, view, clock } = this.#overlay;
    const { root, members } = view;
    this.#timer?.cancel();
    const others = [root, ...members.filter((rank) => rank !== root)].filter(
      (rank) => rank !== self.daemon && !this.#lacking.has(rank),
    );
    if (others.length === 0 && root === self.daemon) return this.#nobodyHasIt();
    const waitMs = Math.min(JOB_LIMITS.snapshotWaitMs * (this.#hellos + 1), JOB_LIMITS.maxBackoffMs);
    this.#timer = clock.after(waitMs, () => this.ask());
    const helper = others[(others.indexOf(this.#helper) + 1) % others.length];
    if (helper === undefined) return this.#lacking.clear();
    this.#helper = helper;
    appendEntry(this.#overlay, { type: 'hello', hello: this.#hellos++, helper });
  }

  keep(logged: LoggedEntry): void {
    this.#kept.push(logged);
  }

  refusedBy(daemon: number): void {
    this.#lacking.add(daemon);
    if (daemon === this.#helper) this.ask();
  }

  viewChanged(): void {
    if (this.#overlay.incarnationOf(this.#helper) === NO_INCARNATION) this.ask();
  }

  /** The entries after one of its hellos, or undefined while that hello has not come back. */
  entriesAfter(hello: number): LoggedEntry[] | undefined {
    const index = this.#kept.findIndex(
      ({ entry, from }) =>
        entry.type === 'hello' && entry.hello === hello && isSameDaemon(from, this.#overlay.self),
    );
    return index < 0 ? undefined : this.#kept.slice(index + 1);
  }

  stop(): void {
    this.#timer?.cancel();
  }
}
