import { type Deferred, deferred } from '../../promises.ts';
import type { Timer } from '../../runtime.ts';
import { type DaemonId, isSameDaemon } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Messenger } from '../messenger.ts';
import { isAlive, type Overlay } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';
import { appendEntry } from './append.ts';

interface Barrier {
  readonly serial: number;
  readonly confirmed: Deferred<void>;
  readonly timer: Timer;
  /** The daemons that have said that they have applied the log up to it. */
  readonly passed: DaemonId[];
  isAppliedHere: boolean;
  isEverywhere: boolean;
}

/**
 * A daemon applies an entry as soon as it arrives, but if the daemon is cut off, the others may go on without that
 * entry. So before a client is told something that must stay true, a barrier goes through the log behind it.
 *
 * An entry survives if any daemon that has applied it does. The barrier is confirmed when all daemons have it. One
 * silent host must not hold every client up until it is evicted, so after a short wait a majority is enough.
 */
export class Confirmer {
  readonly #overlay: Overlay;
  readonly #messenger: Pick<Messenger, 'send'>;
  readonly #hasState: () => boolean;
  #serial = 0;
  #current: Barrier | undefined;
  /** For those who asked after the current barrier had left. They share the next. */
  #next: Deferred<void> | undefined;

  constructor(overlay: Overlay, messenger: Pick<Messenger, 'send'>, hasState: () => boolean) {
    this.#overlay = overlay;
    this.#messenger = messenger;
    this.#hasState = hasState;
  }

  /**
   * Resolves once all that this daemon has applied so far is confirmed, and it has applied all that was confirmed
   * before the call. It never resolves if the daemon closes first.
   */
  confirm(): Promise<void> {
    if (!this.#next && !this.#current) this.#overlay.clock.defer(() => this.#sendNext());
    this.#next ??= deferred();
    return this.#next.promise;
  }

  logged({ serial, counted }: Extract<Entry, { type: 'barrier' }>, from: DaemonId): void {
    // A daemon that has no copy of the jobs yet could not carry them on.
    if (counted && this.#hasState()) this.#messenger.send(from, { type: 'barrier-passed', serial });
    if (isSameDaemon(from, this.#overlay.self))
      this.#note(serial, (barrier) => (barrier.isAppliedHere = true));
  }

  passed(serial: number, by: DaemonId): void {
    this.#note(serial, ({ passed }) => passed.push(by));
  }

  close(): void {
    this.#current?.timer.cancel();
  }

  #sendNext(): void {
    const confirmed = this.#next;
    if (!confirmed) return;
    const serial = ++this.#serial;
    const timer = this.#overlay.clock.after(JOB_LIMITS.confirmAllMs, () =>
      appendEntry(this.#overlay, { type: 'barrier', serial, counted: true }),
    );
    this.#next = undefined;
    this.#current = { serial, confirmed, timer, passed: [], isAppliedHere: false, isEverywhere: false };
    appendEntry(this.#overlay, { type: 'barrier', serial, counted: false }, () =>
      this.#note(serial, (barrier) => (barrier.isEverywhere = true)),
    );
  }

  #note(serial: number, change: (barrier: Barrier) => void): void {
    const barrier = this.#current;
    if (barrier?.serial !== serial) return;
    change(barrier);
    if (!barrier.isAppliedHere || !(barrier.isEverywhere || this.#isMajority(barrier.passed))) return;
    barrier.timer.cancel();
    barrier.confirmed.resolve();
    this.#current = undefined;
    this.#sendNext();
  }

  #isMajority(daemons: readonly DaemonId[]): boolean {
    const half = this.#overlay.view.members.length / 2;
    return daemons.length > half && daemons.filter((id) => isAlive(this.#overlay, id)).length > half;
  }
}
