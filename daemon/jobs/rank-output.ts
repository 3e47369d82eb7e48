import type { Readable } from 'node:stream';
import type { StreamName } from '../../lib/jobs/events.ts';
import { PROCESS_LIMITS } from './limits.ts';

interface OutputListener {
  output(stream: StreamName, bytes: Uint8Array): void;
  streamClosed(): void;
}

/** Reads a rank's standard output and error, and stops reading while the job's client is behind. */
export class RankOutput {
  #streams: readonly Readable[] = [];
  #phase: 'running' | 'exited' | 'flushing' | 'closed' = 'running';
  #paused = false;
  #bytesSinceExit = 0;

  get bytesSinceExit(): number {
    return this.#bytesSinceExit;
  }

  get hasEnded(): boolean {
    return this.#streams.every((stream) => stream.destroyed);
  }

  /**
   * What the rank left in its pipes is read even while paused, so that its exit never waits for a slow
   * reader.
   */
  get isHeldBack(): boolean {
    if (!this.#paused || this.#phase === 'flushing') return false;
    return this.#phase === 'running' || this.#bytesSinceExit > 2 * PROCESS_LIMITS.pipeBytes;
  }

  read(streams: ReadonlyMap<StreamName, Readable>, listener: OutputListener): void {
    this.#streams = [...streams.values()];
    for (const [name, stream] of streams) {
      stream.on('close', () => listener.streamClosed());
      stream.on('data', (bytes: Buffer) => {
        if (this.#phase === 'closed') return;
        if (this.#phase !== 'running') this.#bytesSinceExit += bytes.length;
        listener.output(name, bytes);
        if (this.#paused) this.#regulate();
      });
    }
    this.#regulate();
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#regulate();
  }

  rankExited(): void {
    this.#phase = 'exited';
    this.#regulate();
  }

  /** The rank and its descendants are dead, so the rest is read whether paused or not. */
  flush(): void {
    this.#phase = 'flushing';
    this.#regulate();
  }

  /** The listener gets no more output. */
  close(): void {
    this.#phase = 'closed';
    for (const stream of this.#streams) stream.destroy();
  }

  #regulate(): void {
    for (const stream of this.#streams) {
      if (this.isHeldBack) stream.pause();
      else stream.resume();
    }
  }
}
