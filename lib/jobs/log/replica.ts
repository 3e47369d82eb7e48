import type { View } from '../../overlay/types.ts';
import { conforms } from '../../validation.ts';
import { apply } from '../controller/controller.ts';
import type { Effect } from '../controller/effects.ts';
import { type Input, inputSchema } from '../controller/inputs.ts';
import { type ControllerState, initialState } from '../controller/state.ts';
import { type DaemonId, daemonKey, isSameDaemon } from '../daemon-id.ts';
import type { Messenger } from '../messenger.ts';
import { isFounder, type Overlay } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';
import type { SnapshotMessage } from '../wire/messages.ts';
import { appendEntry } from './append.ts';
import { LogClock, type LogTime } from './log-clock.ts';
import { afterReset, resetEntry } from './reset.ts';
import { type LoggedEntry, SnapshotFetcher } from './snapshot-fetcher.ts';
import { LogWriter } from './writer.ts';

export interface ReplicaListener {
  /** The replica has its first state, or another in place of the last. */
  adopted(): void;
  applied(input: Input, effects: readonly Effect[]): void;
  /** An input was malformed. Every daemon skips it, so the copies stay the same. */
  skipped(): void;
}

/**
 * This daemon's copy of the controller. The root orders the inputs, and every daemon applies them, so each
 * knows what it is to run, and a new root has nothing to find out.
 */
export class Replica {
  state = initialState();
  readonly writer: LogWriter;
  readonly clock: LogClock;
  readonly #overlay: Overlay;
  readonly #messenger: Messenger;
  readonly #listener: ReplicaListener;
  #fetcher: SnapshotFetcher | undefined;
  #snapshot: (SnapshotMessage & { readonly state: ControllerState }) | undefined;
  #root: number;

  constructor(overlay: Overlay, messenger: Messenger, listener: ReplicaListener) {
    this.#overlay = overlay;
    this.#messenger = messenger;
    this.#listener = listener;
    this.clock = new LogClock(overlay.clock);
    this.#root = overlay.view.root;
    this.writer = new LogWriter(overlay, messenger, () => this.timeMs());
    if (isFounder(overlay)) return;
    this.#fetcher = new SnapshotFetcher(overlay, () =>
      appendEntry(overlay, resetEntry(overlay, this.timeMs())),
    );
    this.#fetcher.ask();
  }

  get hasState(): boolean {
    return !this.#fetcher;
  }

  /** Only the root logs ticks and deaths, and only once it has the state. */
  get stateIfRoot(): ControllerState | undefined {
    const { self, view } = this.#overlay;
    return view.root === self.daemon && this.hasState ? this.state : undefined;
  }

  put(input: Input, delivered?: () => void): void {
    this.writer.put(input, delivered);
  }

  /** The time to stamp on an entry. */
  timeMs(): number {
    return this.clock.stampMs();
  }

  logged(entry: Entry, from: DaemonId): void {
    if ('timeMs' in entry) this.clock.keepUpWith(entry.timeMs);
    if (entry.type === 'inputs') {
      if (isSameDaemon(from, this.#overlay.self)) this.writer.batchLogged();
    } else if (entry.type === 'parcels') {
      for (const parcel of entry.parcels) this.writer.parcelLogged(parcel);
    } else if (entry.type === 'hello' && entry.helper === this.#overlay.self.daemon) {
      const state = this.hasState ? this.state : null;
      this.#messenger.send(from, {
        type: 'snapshot',
        hello: entry.hello,
        state,
        time: this.clock.snapshot,
        stampMs: this.timeMs(),
      });
    }
    if (entry.type !== 'reset') return this.#applyOrKeep({ entry, from });
    const { state, time } = afterReset(entry);
    this.#adopt(state, time, []);
  }

  snapshotArrived(message: SnapshotMessage, from: DaemonId): void {
    if (!this.#fetcher) return;
    if (!message.state) return this.#fetcher.refusedBy(from.daemon);
    this.clock.keepUpWith(message.stampMs);
    this.#snapshot ??= { ...message, state: message.state };
    this.#adoptSnapshot();
  }

  viewChanged({ epoch, root, deaths, changes }: View): void {
    // All daemons see a view at the same place in the log. Nobody could log a change of root in time: other
    // daemons' inputs would come first, and start what a lost host may have started.
    const hasNewRoot = root !== this.#root;
    this.#root = root;
    if (hasNewRoot || deaths.length > 0) {
      const dead = deaths.map(({ rank, incarnation }) => ({ daemon: rank, incarnation }));
      const inputs = [{ type: 'view', epoch, hasNewRoot, deaths: dead } satisfies Input];
      this.#applyOrKeep({ entry: { type: 'inputs', timeMs: 0, inputs }, from: this.#overlay.self });
    }
    this.#fetcher?.viewChanged();
    if (deaths.length + changes.left.length > 0) this.writer.giveUpOnParcel();
  }

  close(): void {
    this.writer.close();
    this.#fetcher?.stop();
  }

  #applyOrKeep(logged: LoggedEntry): void {
    if (!this.#fetcher) return this.#apply(logged.entry);
    this.#fetcher.keep(logged);
    this.#adoptSnapshot();
  }

  /**
   * The snapshot is a send, which may arrive before the `hello` that it answers has come back through the
   * log.
   */
  #adoptSnapshot(): void {
    const snapshot = this.#snapshot;
    const entries = snapshot && this.#fetcher?.entriesAfter(snapshot.hello);
    if (entries) this.#adopt(snapshot.state, snapshot.time, entries);
  }

  #adopt(state: ControllerState, time: LogTime, entries: readonly LoggedEntry[]): void {
    this.#fetcher?.stop();
    this.#fetcher = undefined;
    this.#snapshot = undefined;
    this.state = state;
    this.clock.adopt(time);
    this.#listener.adopted();
    for (const { entry } of entries) this.#apply(entry);
  }

  #apply(entry: Entry): void {
    if (!('timeMs' in entry)) return;
    if (entry.type === 'waited') this.clock.release(entry.hold);
    this.clock.advanceTo(entry.timeMs);
    for (const input of inputsOf(entry)) {
      if (!conforms(inputSchema, input)) this.#listener.skipped();
      else {
        if (input.type === 'daemon-lost') this.clock.hold(daemonKey(input), input.deadAfterMs);
        this.#listener.applied(input, apply(this.state, input, this.clock.loggedMs));
      }
    }
  }
}

function inputsOf(entry: Extract<Entry, { timeMs: number }>): readonly unknown[] {
  if (entry.type === 'waited') return [{ type: 'tick' } satisfies Input];
  return entry.type === 'inputs' ? entry.inputs : entry.parcels.flatMap((parcel) => parcel.inputs);
}
