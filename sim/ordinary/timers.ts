// Node's timers, on a simulation's clock.
import type { Timer } from '../../lib/runtime.ts';
import type { Surroundings } from './context.ts';

/** Node takes a longer delay, and any that is no number above 1, for 1 ms. */
const MAX_DELAY_MS = 2 ** 31 - 1;
/** Far above the numbers of real timers, so that `clearTimeout` can tell them apart. */
const FIRST_ID = 2 ** 40;

type Callback = (...args: unknown[]) => void;
type Kind = 'timeout' | 'interval' | 'immediate';

/** The timers whose numbers have been asked for, until they end. */
const numbered = new Map<number, VirtualTimer>();
let lastId = FIRST_ID;

/** It has the methods of Node's `Timeout`. No timer keeps a simulation going, so `unref` changes nothing. */
export class VirtualTimer {
  readonly #start: (fire: () => void) => Timer | void;
  readonly #fired: () => void;
  #pending: Timer | undefined;
  #isCleared = false;
  #hasRef = true;
  #id: number | undefined;

  constructor(home: Surroundings, kind: Kind, callback: unknown, delay: unknown, args: readonly unknown[]) {
    if (typeof callback !== 'function') throw new TypeError('the callback of a timer must be a function');
    const delayMs = Number(delay) >= 1 && Number(delay) <= MAX_DELAY_MS ? Number(delay) : 1;
    this.#start = (fire) => (kind === 'immediate' ? home.defer(fire) : home.after(delayMs, fire));
    this.#fired = () => {
      if (this.#isCleared) return;
      if (kind === 'interval') this.refresh();
      else numbered.delete(this.#id ?? 0);
      (callback as Callback).apply(this, [...args]);
    };
    this.refresh();
  }

  /** The timer that a handle or a number stands for, if it is a virtual one. */
  static of(handle: unknown): VirtualTimer | undefined {
    if (handle instanceof VirtualTimer) return handle;
    return typeof handle === 'object' ? undefined : numbered.get(Number(handle));
  }

  refresh(): this {
    this.#pending?.cancel();
    if (!this.#isCleared) this.#pending = this.#start(this.#fired) ?? undefined;
    return this;
  }

  close(): this {
    this.#isCleared = true;
    this.#pending?.cancel();
    numbered.delete(this.#id ?? 0);
    return this;
  }

  ref(): this {
    this.#hasRef = true;
    return this;
  }

  unref(): this {
    this.#hasRef = false;
    return this;
  }

  hasRef(): boolean {
    return this.#hasRef;
  }

  [Symbol.toPrimitive](): number {
    numbered.set((this.#id ??= ++lastId), this);
    return this.#id;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

export interface WaitOptions {
  readonly signal?: AbortSignal | undefined;
}

function abortError({ reason }: AbortSignal): Error {
  return Object.assign(new Error('The operation was aborted', { cause: reason }), {
    name: 'AbortError',
    code: 'ABORT_ERR',
  });
}

/** As `setTimeout` and `setImmediate` of node:timers/promises. */
export function wait<T>(
  home: Surroundings,
  kind: Kind,
  delay: unknown,
  value: T,
  { signal }: WaitOptions = {},
): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(abortError(signal));
    const abort = (): void => {
      timer.close();
      reject(abortError(signal as AbortSignal));
    };
    const fire = (): void => {
      signal?.removeEventListener('abort', abort);
      resolve(value);
    };
    const timer = new VirtualTimer(home, kind, fire, delay, []);
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** As `setInterval` of node:timers/promises. Ticks that pass while the loop's body runs are made up for. */
export async function* ticks<T>(
  home: Surroundings,
  delay: unknown,
  value: T,
  options?: WaitOptions,
): AsyncGenerator<T> {
  const periodMs = Math.max(1, Number(delay) || 1);
  for (let dueMs = home.now() + periodMs; ; dueMs += periodMs) {
    const leftMs = dueMs - home.now();
    yield await wait(home, leftMs > 0 ? 'timeout' : 'immediate', leftMs, value, options);
  }
}

export function timeoutSignal(home: Surroundings, delayMs: number): AbortSignal {
  const controller = new AbortController();
  const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
  home.after(delayMs, () => controller.abort(reason));
  return controller.signal;
}
