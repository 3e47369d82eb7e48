import type { Duplex } from 'node:stream';
import { FrameReader } from './frames.ts';

/** A rank's socket, in any protocol. */
export class RankConnection {
  readonly frames: FrameReader;
  readonly #socket: Duplex;

  constructor(socket: Duplex) {
    this.#socket = socket;
    this.frames = new FrameReader(socket);
    // An error needs no handling here: it ends the stream, and so `frames` returns nothing more.
    socket.on('error', () => {});
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  /** True while the rank asks faster than it reads the answers. */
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

  /** Sends a last message, and closes. */
  refuse(message: Uint8Array): void {
    this.#socket.end(message, () => this.close());
  }

  close(): void {
    this.#socket.destroy();
  }
}
