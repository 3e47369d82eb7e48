import type { JobClock } from '../overlay.ts';

/** The wait until the ranks of a lost daemon can no longer execute. */
export interface Hold {
  /** The key of that daemon. */
  readonly id: string;
  /** When it ends, in the log's time. */
  readonly untilMs: number;
  readonly waitMs: number;
}

interface TimedHold {
  readonly hold: Hold;
  /** When it is surely over, on this daemon's own clock. */
  readonly dueAtMs: number;
}

export interface LogTime {
  readonly loggedMs: number;
  readonly holds: readonly Hold[];
}

/**
 * The controller's time. Each entry has its writer's stamp, and the time is the latest stamp so far, so it is the
 * same on every daemon.
 *
 * It jumps when a daemon whose clock is ahead writes. That does no harm to a back-off or a time limit, but a jump must
 * not cut short the wait for a lost daemon's ranks. So the time stays just below the end of such a wait, until one
 * daemon has seen the whole wait pass on its own clock and says so in the log.
 */
export class LogClock {
  readonly #clock: Pick<JobClock, 'now'>;
  #loggedMs = 0;
  /** Added to this daemon's clock, it gives a stamp. It only grows, so all follow the clock that is ahead. */
  #offsetMs: number;
  readonly #holds = new Map<string, TimedHold>();

  constructor(clock: Pick<JobClock, 'now'>) {
    this.#clock = clock;
    this.#offsetMs = -clock.now();
  }

  get loggedMs(): number {
    return this.#loggedMs;
  }

  /** The log's time cannot reach this for now. */
  get limitMs(): number {
    let limitMs = Infinity;
    for (const { hold } of this.#holds.values()) limitMs = Math.min(limitMs, hold.untilMs);
    return limitMs;
  }

  /** The hold that ends first by this daemon's clock. */
  get nextHold(): TimedHold | undefined {
    let next: TimedHold | undefined;
    for (const each of this.#holds.values()) if (!next || each.dueAtMs < next.dueAtMs) next = each;
    return next;
  }

  get snapshot(): LogTime {
    return { loggedMs: this.#loggedMs, holds: Array.from(this.#holds.values(), ({ hold }) => hold) };
  }

  /** This daemon cannot tell how much of a hold has passed, so it counts each from now. */
  adopt({ loggedMs, holds }: LogTime): void {
    this.#loggedMs = loggedMs;
    this.#holds.clear();
    for (const hold of holds) this.#add(hold);
    this.keepUpWith(loggedMs);
  }

  stampMs(): number {
    return Math.floor(this.#clock.now() + this.#offsetMs);
  }

  keepUpWith(stampMs: number): void {
    this.#offsetMs = Math.max(this.#offsetMs, stampMs - this.#clock.now());
  }

  advanceTo(stampMs: number): void {
    this.#loggedMs = Math.max(this.#loggedMs, Math.min(stampMs, this.limitMs - 1));
  }

  hold(id: string, waitMs: number): void {
    if (!this.#holds.has(id)) this.#add({ id, untilMs: this.#loggedMs + waitMs, waitMs });
  }

  release(id: string): void {
    this.#holds.delete(id);
  }

  #add(hold: Hold): void {
    this.#holds.set(hold.id, { hold, dueAtMs: this.#clock.now() + hold.waitMs });
  }
}
