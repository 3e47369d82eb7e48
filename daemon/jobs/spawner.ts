import { PROCESS_LIMITS } from './limits.ts';
import type { PipePool } from './pipes.ts';
import { pipesFor, type Wiring } from './stdio.ts';

interface QueuedProcess {
  /** False once it was stopped or destroyed, and so must not start. */
  readonly isQueued: boolean;
  readonly wiring: Wiring;
}

interface SpawnRequest {
  readonly process: QueuedProcess;
  readonly spawn: () => void;
}

/**
 * Starts ranks in order, as pipes become ready, and lets the loop turn in between so that keepalives flow.
 */
export class Spawner {
  readonly #pipes: PipePool;
  readonly #queue: SpawnRequest[] = [];
  #scheduled = false;

  constructor(pipes: PipePool) {
    this.#pipes = pipes;
  }

  add(process: QueuedProcess, spawn: () => void): void {
    this.#queue.push({ process, spawn });
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => this.#turn());
  }

  #turn(): void {
    const untilMs = performance.now() + PROCESS_LIMITS.spawnTurnMs;
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      if (performance.now() > untilMs) return void setImmediate(() => this.#turn());
      if (next.process.isQueued) {
        const upcoming = this.#queue.slice(0, PROCESS_LIMITS.pipesPerHelper);
        const soon = upcoming.reduce((sum, { process }) => sum + pipesFor(process.wiring), 0);
        const making = this.#pipes.prepare(pipesFor(next.process.wiring), soon);
        if (making) return void making.then(() => this.#turn());
        next.spawn();
      }
      this.#queue.shift();
    }
    this.#scheduled = false;
  }
}
