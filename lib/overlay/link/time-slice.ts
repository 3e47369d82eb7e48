import type { Runtime } from '../../runtime.ts';

const SLICE_MS = 10;

/**
 * Bounds how long a turn goes on calling users' handlers. Thousands of quick calls in a row would keep the daemon
 * from answering pings, just as one slow call does.
 */
export class TimeSlice {
  readonly #runtime: Pick<Runtime, 'now' | 'stopwatch'>;
  #endsAtMs: number | undefined;

  constructor(runtime: Pick<Runtime, 'now' | 'stopwatch'>) {
    this.#runtime = runtime;
  }

  /** The slice starts when this is first read. */
  get spent(): boolean {
    const nowMs = this.#runtime.stopwatch?.() ?? this.#runtime.now();
    return nowMs >= (this.#endsAtMs ??= nowMs + SLICE_MS);
  }

  renew(): void {
    this.#endsAtMs = undefined;
  }
}
