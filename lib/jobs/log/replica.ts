import type { View } from '../../overlay/types.ts';
import { apply } from '../controller/controller.ts';
import type { Effect, Input } from '../controller/inputs.ts';
import { type ControllerState, initialState } from '../controller/state.ts';
import { type DaemonId, isSameDaemon } from '../daemon-id.ts';
import { isFounder, type Overlay } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';
import type { Messenger, SnapshotMessage } from '../wire/messages.ts';
import { type Logged, SnapshotFetcher } from './snapshot-fetcher.ts';
import { LogWriter } from './writer.ts';

export interface ReplicaListener {
  /** There is a state now, or another one in place of the last. */
  adopted(): void;
  applied(input: Input, effects: readonly Effect[]): void;
}

/**
 * This daemon's copy of the controller. The root orders the inputs, and every daemon applies them, so each
 * knows what it is to run, and an heir has nothing to find out.
 */
export class Replica {
  state = initialState();
  readonly writer: LogWriter;
  readonly #overlay: Overlay;
  readonly #messenger: Messenger;
  readonly #listener: ReplicaListener;
  #fetcher: SnapshotFetcher | undefined;
  #snapshot: (SnapshotMessage & { readonly state: ControllerState }) | undefined;
  /** The latest time in the log, which is the controller's present. */
  #loggedMs = 0;
  /** From this daemon's clock to the log's. It only grows, so all daemons follow the clock that is ahead. */
  #offsetMs: number;

  constructor(overlay: Overlay, messenger: Messenger, listener: ReplicaListener) {
    this.#overlay = overlay;
    this.#messenger = messenger;
    this.#listener = listener;
    this.#offsetMs = -overlay.clock.now();
    this.writer = new LogWriter(overlay, messenger, () => this.timeMs());
    if (isFounder(overlay)) return;
    this.#fetcher = new SnapshotFetcher(overlay);
    this.#fetcher.ask();
  }

  get hasState(): boolean {
    return !this.#fetcher;
  }

  timeMs(): number {
    return Math.floor(this.#overlay.clock.now() + this.#offsetMs);
  }

  logged(entry: Entry, from: DaemonId): void {
    if (entry.type === 'inputs') {
      this.#keepUpWith(entry.timeMs);
      if (isSameDaemon(from, this.#overlay.self)) this.writer.landed();
    } else if (entry.type === 'parcels') {
      this.#keepUpWith(entry.timeMs);
      for (const parcel of entry.parcels) this.writer.parcelLogged(parcel);
    } else if (entry.type === 'hello' && entry.helper === this.#overlay.self.daemon) {
      const state = this.hasState ? this.state : null;
      this.#messenger.send(from, { type: 'snapshot', hello: entry.hello, state, timeMs: this.#loggedMs });
    }
    if (entry.type === 'reset') return this.#adopt(initialState(), 0, []);
    if (!this.#fetcher) return this.#apply(entry);
    this.#fetcher.keep({ entry, from });
    this.#adoptSnapshot();
  }

  snapshotArrived(message: SnapshotMessage, from: DaemonId): void {
    if (!this.#fetcher) return;
    if (!message.state) return this.#fetcher.refusedBy(from.daemon);
    this.#snapshot ??= { ...message, state: message.state };
    this.#adoptSnapshot();
  }

  viewChanged({ deaths, changes }: View): void {
    this.#fetcher?.viewChanged();
    if (deaths.length + changes.left.length > 0) this.writer.giveUpOnParcel();
  }

  close(): void {
    this.writer.close();
    this.#fetcher?.stop();
  }

  /** A send may overtake the xcast that it answers. */
  #adoptSnapshot(): void {
    const snapshot = this.#snapshot;
    const entries = snapshot && this.#fetcher?.entriesAfter(snapshot.hello);
    if (entries) this.#adopt(snapshot.state, snapshot.timeMs, entries);
  }

  #adopt(state: ControllerState, timeMs: number, entries: readonly Logged[]): void {
    this.#fetcher?.stop();
    this.#fetcher = undefined;
    this.#snapshot = undefined;
    this.state = state;
    this.#loggedMs = timeMs;
    this.#keepUpWith(timeMs);
    this.#listener.adopted();
    for (const { entry } of entries) this.#apply(entry);
  }

  #apply(entry: Entry): void {
    if (entry.type !== 'inputs' && entry.type !== 'parcels') return;
    const inputs = entry.type === 'inputs' ? entry.inputs : entry.parcels.flatMap((parcel) => parcel.inputs);
    this.#loggedMs = Math.max(this.#loggedMs, entry.timeMs);
    for (const input of inputs) this.#listener.applied(input, apply(this.state, input, this.#loggedMs));
  }

  #keepUpWith(timeMs: number): void {
    this.#offsetMs = Math.max(this.#offsetMs, timeMs - this.#overlay.clock.now());
  }
}
