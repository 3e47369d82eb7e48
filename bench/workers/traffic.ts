// The one workload that both radixrun and NATS carry.
import { deferred } from '../../lib/promises.ts';
import { sharedNowMs } from '../harness/worker.ts';

/** At most two bursts are under way, so the sender neither idles nor queues without bound. */
const BURST_BYTES = 4 * 1024 * 1024;

/** Sends `count` numbered messages, and returns when it began. `endBurst` resolves once the burst is out. */
export async function sendNumbered(
  { count, bytes, burst }: { count: number; bytes: number; burst: number },
  send: (message: Buffer) => unknown,
  endBurst: (results: unknown[]) => Promise<unknown>,
): Promise<number> {
  const perBurst = Math.max(1, Math.min(burst, Math.floor(BURST_BYTES / bytes)));
  const startMs = sharedNowMs();
  let previous: Promise<unknown> | undefined;
  for (let sent = 0; sent < count; ) {
    const results = [];
    for (const end = Math.min(count, sent + perBurst); sent < end; sent++) {
      const message = Buffer.allocUnsafe(bytes).fill('x');
      message.writeUInt32LE(sent);
      results.push(send(message));
    }
    const current = endBurst(results);
    await previous;
    previous = current;
  }
  await previous;
  return startMs;
}

/** Checks that numbered messages come whole and in order, unless they are reported lost. */
export class DeliveryCheck {
  lost = 0;
  longestGapMs = 0;
  readonly #finished = deferred<number>();
  readonly #count: number;
  readonly #bytes: number;
  readonly #timesGaps: boolean;
  #next = 0;
  #lastMs: number | undefined;

  constructor(count: number, bytes: number, timesGaps = false) {
    this.#count = count;
    this.#bytes = bytes;
    this.#timesGaps = timesGaps;
  }

  /** Resolves to the time of the last message. */
  get finished(): Promise<number> {
    return this.#finished.promise;
  }

  take(message: Uint8Array): void {
    const number =
      (message[0] ?? 0) + ((message[1] ?? 0) << 8) + ((message[2] ?? 0) << 16) + (message[3] ?? 0) * 2 ** 24;
    if (number !== this.#next || message.length !== this.#bytes) {
      this.#finished.reject(
        new Error(`message ${number} of ${message.length} bytes came in place of ${this.#next}`),
      );
    }
    this.#advance(1);
  }

  skip(count: number): void {
    this.lost += count;
    this.#advance(count);
  }

  #advance(count: number): void {
    if (this.#timesGaps) {
      const nowMs = performance.now();
      this.longestGapMs = Math.max(this.longestGapMs, nowMs - (this.#lastMs ?? nowMs));
      this.#lastMs = nowMs;
    }
    this.#next += count;
    if (this.#next === this.#count) this.#finished.resolve(sharedNowMs());
  }
}

/** The mean time of `count` calls in a row, in milliseconds. */
export async function meanMs(count: number, call: (nth: number) => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  for (let nth = 0; nth < count; nth++) await call(nth);
  return (performance.now() - startMs) / count;
}

/** Calls a second, of `count` calls of which `atOnce` are under way at any time. */
export async function callRate(
  count: number,
  atOnce: number,
  call: (nth: number) => Promise<unknown>,
): Promise<number> {
  const startMs = performance.now();
  let next = 0;
  const keepCalling = async (): Promise<void> => {
    while (next < count) await call(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, keepCalling));
  return (1000 * count) / (performance.now() - startMs);
}

/** The nth write to a key-value store: 64 B, to one of a thousand keys. */
export function nthPut(nth: number): { key: string; value: Buffer } {
  return { key: `key${nth % 1000}`, value: Buffer.alloc(64, nth) };
}
