import type { OutputChunk } from '../../lib/jobs/events.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import type { Hold } from '../../lib/jobs/spec/spec.ts';

const NEWLINE = 0x0a;

/**
 * Holds back each rank's unfinished line until it ends. The daemons usually do this. When output also goes to
 * files, which must get each byte at once, they pass everything on and the launcher holds the lines.
 */
export class HeldLines {
  readonly #show: (chunk: OutputChunk) => void;
  readonly #held = new Map<string, { chunk: OutputChunk; timer: NodeJS.Timeout | undefined }>();

  constructor(show: (chunk: OutputChunk) => void) {
    this.#show = show;
  }

  add(chunk: OutputChunk, hold: Hold): void {
    const key = `${chunk.rank} ${chunk.attempt} ${chunk.stream}`;
    const before = this.#held.get(key);
    const bytes = before ? Buffer.concat([before.chunk.bytes, chunk.bytes]) : chunk.bytes;
    const lines = bytes.lastIndexOf(NEWLINE) + 1;
    const keeps = hold !== 'none' && !chunk.last && bytes.length - lines < JOB_LIMITS.heldLineBytes;
    const shown = keeps ? lines : bytes.length;
    if (shown > 0 || chunk.last) {
      this.#drop(key);
      this.#show({ ...chunk, bytes: bytes.subarray(0, shown) });
    }
    if (shown === bytes.length) return;
    const timer =
      this.#held.get(key)?.timer ??
      (hold === 'terminal' ? setTimeout(() => this.#release(key), JOB_LIMITS.heldLineMs) : undefined);
    this.#held.set(key, { chunk: { ...chunk, bytes: Buffer.from(bytes.subarray(shown)) }, timer });
  }

  releaseAll(): void {
    for (const key of this.#held.keys()) this.#release(key);
  }

  #release(key: string): void {
    const held = this.#held.get(key);
    this.#drop(key);
    if (held) this.#show(held.chunk);
  }

  #drop(key: string): void {
    clearTimeout(this.#held.get(key)?.timer);
    this.#held.delete(key);
  }
}
