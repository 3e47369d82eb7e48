import type { Runtime } from '../../runtime.ts';

const SLICE_MS = 10;

/**
 * Bounds a run of calls to handlers. Thousands of quick ones in a row would keep the loop from its
 * keepalives just as one slow one does.
 */
export class TimeSlice {
  readonly #runtime: Runtime;
  #endsAtMs: number | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** The first question starts the slice. */
  get spent(): boolean {
    const nowMs = this.#runtime.now();
    return nowMs >= (this.#endsAtMs ??= nowMs + SLICE_MS);
  }

  renew(): void {
    this.#endsAtMs = undefined;
  }
}
