import type { Duplex } from 'node:stream';
import { FrameReader } from './frames.ts';

/** A rank's socket, in any of the three protocols. */
export class Connection {
  readonly frames: FrameReader;
  readonly #socket: Duplex;

  constructor(socket: Duplex) {
    this.#socket = socket;
    this.frames = new FrameReader(socket);
    // A broken socket ends `frames`.
    socket.on('error', () => {});
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  /** The rank asks faster than it reads the answers. */
  get isBackedUp(): boolean {
    return this.#socket.writableNeedDrain;
  }

  write(...parts: readonly (Uint8Array | string)[]): void {
    const socket = this.#socket;
    if (!socket.writable) return;
    socket.cork();
    for (const part of parts) socket.write(part);
    socket.uncork();
  }

  /** Resolves once all that was written has gone out, or never will. */
  drained(): Promise<void> {
    return new Promise((resolve) => this.#socket.write('', () => resolve()));
  }

  /** Sends a last word, and closes. */
  refuse(word: Uint8Array): void {
    this.#socket.end(word, () => this.close());
  }

  close(): void {
    this.#socket.destroy();
  }
}

/** One protocol's side of one connection. */
export interface Session {
  /** Throws `WireError`, which ends the connection. */
  handle(request: Buffer): void;
  closed?(): void;
}
