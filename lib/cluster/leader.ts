import { OverlayError } from '../errors.ts';
import { type Deferred, deferred } from '../promises.ts';
import type { Runtime, Timer } from '../runtime.ts';
import type { Daemon } from './daemon.ts';
import { claimOf } from './log/locks.ts';
import type { Lock, Operation } from './log/wire.ts';
import type { Leadership } from './types.ts';

/** A leader stops when it has not been sure of its membership for this part of the keepalive timeout. */
const GRACE_TIMEOUTS = 1 / 8;
const LOOKS_PER_GRACE = 4;
/** How many graces an heir waits after a silent leader: one, a look, and room for clocks that differ. */
const HEIR_GRACES = 1.5;

/** This replica as a member of one overlay. */
export interface Seat {
  readonly daemon: Pick<Daemon, 'inTouch' | 'timeoutMs'>;
  readonly writer: { put(operation: Operation): void };
}

export interface LeaderDeps {
  readonly runtime: Pick<Runtime, 'now' | 'after'>;
  readonly instance: string;
  wallTimeMs(): number;
  newTicket(): number;
  /** Undefined while this replica is no member. */
  seat(): Seat | undefined;
  lock(): Lock | undefined;
}

/** One grant of the lock to this replica. */
interface Term {
  readonly seat: Seat;
  readonly token: number;
  readonly abort: AbortController;
  hasBegun: boolean;
  timer?: Timer;
}

/**
 * One call of `lead`: it claims the lock, and runs the work while it holds it.
 *
 * The log gives the lock to one member at a time, but a member that is evicted does not hear of that. So it leads only
 * while its daemon has lately been sure that it is a member, and its heir waits for that time to run out.
 */
export class Leader {
  readonly #deps: LeaderDeps;
  readonly #name: string;
  readonly #work: (leadership: Leadership) => unknown;
  readonly #done: Deferred<void> = deferred();
  /** Until it is released. */
  #claim: { readonly seat: Seat; readonly ticket: number } | undefined;
  #term: Term | undefined;
  #isWorking = false;
  #isResigning = false;

  constructor(deps: LeaderDeps, name: string, work: (leadership: Leadership) => unknown) {
    this.#deps = deps;
    this.#name = name;
    this.#work = work;
  }

  /** Settles as the work does when that ends by itself. After `resign` it resolves once the work has ended. */
  get done(): Promise<void> {
    return this.#done.promise;
  }

  get isLeading(): boolean {
    return this.#term?.hasBegun === true && !this.#term.abort.signal.aborted;
  }

  /** To be called whenever the seat or the lock may have changed. */
  review(): void {
    const seat = this.#deps.seat();
    if (this.#term && this.#term.seat !== seat) this.#endTerm('this replica is out of the cluster');
    if (!seat || this.#term || this.#isWorking || this.#isResigning) return;
    const { ticket } = this.#claim?.seat === seat ? this.#claim : this.#claimFrom(seat);
    const lock = this.#deps.lock();
    if (lock?.claims[0] === claimOf(this.#deps.instance, ticket)) this.#beginTerm(seat, lock);
  }

  /** The lock is handed on once the work has ended. */
  resign(): void {
    this.#isResigning = true;
    this.#term?.abort.abort(new OverlayError('CLOSED', 'this replica is handing the leadership over'));
    if (!this.#isWorking) this.#finish();
  }

  #claimFrom(seat: Seat): { readonly ticket: number } {
    const ticket = this.#deps.newTicket();
    seat.writer.put({
      type: 'claim',
      lock: this.#name,
      ticket,
      wallTimeMs: Math.floor(this.#deps.wallTimeMs()),
    });
    this.#claim = { seat, ticket };
    return this.#claim;
  }

  #beginTerm(seat: Seat, { token, isUnsafe }: Lock): void {
    const { runtime } = this.#deps;
    const term: Term = (this.#term = { seat, token, abort: new AbortController(), hasBegun: false });
    const graceMs = GRACE_TIMEOUTS * seat.daemon.timeoutMs;
    // Without keepalives nobody is ever silent, and only the end of the daemon ends a term.
    const isTimed = graceMs < Infinity;
    const startAtMs = runtime.now() + (isUnsafe && isTimed ? HEIR_GRACES * graceMs : 0);
    let sureAtMs = -Infinity;
    const look = (): void => {
      // The clock is read first, because the process may be paused between the two.
      const nowMs = runtime.now();
      const { inTouch } = seat.daemon;
      if (inTouch) sureAtMs = nowMs;
      if (term.hasBegun && nowMs - sureAtMs >= graceMs)
        return this.#endTerm('this replica has lost touch with the cluster');
      if (isTimed) term.timer = runtime.after(graceMs / LOOKS_PER_GRACE, look);
      if (!term.hasBegun && inTouch && nowMs >= startAtMs) void this.#run(term);
    };
    // The user's work never starts from within the handling of the log.
    term.timer = runtime.after(0, look);
  }

  async #run(term: Term): Promise<void> {
    const { signal } = term.abort;
    term.hasBegun = this.#isWorking = true;
    try {
      await this.#work({ signal, token: term.token });
    } catch (error) {
      // Work that was told to stop may well do so by throwing.
      if (!signal.aborted) this.#done.reject(error);
    }
    this.#isWorking = false;
    if (signal.aborted && !this.#isResigning) return this.review();
    this.#isResigning = true;
    this.#finish();
  }

  #finish(): void {
    this.#endTerm('the work has ended');
    this.#release(false);
    this.#done.resolve();
  }

  #endTerm(why: string): void {
    const term = this.#term;
    if (!term) return;
    this.#term = undefined;
    term.timer?.cancel();
    term.abort.abort(new OverlayError('ABORTED', `the leadership is over: ${why}`));
    this.#release(term.hasBegun);
  }

  #release(hasLed: boolean): void {
    const claim = this.#claim;
    this.#claim = undefined;
    claim?.seat.writer.put({ type: 'release', lock: this.#name, ticket: claim.ticket, hasLed });
  }
}
