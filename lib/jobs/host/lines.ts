import { JOB_LIMITS } from '../limits.ts';

const NEWLINE = 0x0a;

/** Splits one stream into what may be sent and the unfinished line that is held back. */
export class LineBuffer {
  readonly #ready: Uint8Array[] = [];
  #held: Uint8Array[] = [];
  #heldBytes = 0;

  get isHolding(): boolean {
    return this.#heldBytes > 0;
  }

  /** Keeps `bytes`, and returns how many more are now ready. */
  push(bytes: Uint8Array): number {
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    let readyBytes = 0;
    if (end > 0) {
      readyBytes = this.release() + end;
      this.#ready.push(bytes.subarray(0, end));
    }
    if (end < bytes.length) {
      this.#held.push(bytes.subarray(end));
      this.#heldBytes += bytes.length - end;
    }
    if (this.#heldBytes >= JOB_LIMITS.heldLineBytes) return readyBytes + this.release();
    // A line that comes a byte at a time must not cost an object for each.
    if (this.#held.length > 64) this.#held = [Buffer.concat(this.#held)];
    return readyBytes;
  }

  /** Lets the unfinished line go, and returns its length. */
  release(): number {
    const released = this.#heldBytes;
    this.#ready.push(...this.#held);
    this.#held = [];
    this.#heldBytes = 0;
    return released;
  }

  take(): Uint8Array[] {
    return this.#ready.splice(0);
  }
}

/** The last lines of a stream, for the report of a failure. */
export class Tail {
  #bytes: Uint8Array = new Uint8Array();

  push(bytes: Uint8Array): void {
    const limit = -JOB_LIMITS.stderrTailBytes;
    this.#bytes = Buffer.concat([this.#bytes, bytes.subarray(limit)]).subarray(limit);
  }

  /** As a terminal would show it, so a progress bar gives its latest state. */
  lastLine(): string {
    return (
      this.text()
        .split(/[\r\n]/)
        .at(-1) ?? ''
    );
  }

  text(): string {
    const lines = new TextDecoder().decode(this.#bytes).trimEnd().split('\n');
    return lines.slice(-JOB_LIMITS.stderrTailLines).join('\n');
  }
}
