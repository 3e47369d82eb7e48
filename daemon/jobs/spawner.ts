import { PROCESS_LIMITS } from './limits.ts';
import type { PipePool } from './pipes.ts';
import type { SupervisedProcess } from './rank-process.ts';
import { pipesFor } from './stdio.ts';

interface Order {
  readonly process: SupervisedProcess;
  readonly spawn: () => void;
}

/** Starts ranks in order, as pipes become ready, and lets the loop turn in between so that keepalives flow. */
export class Spawner {
  readonly #pipes: PipePool;
  readonly #queue: Order[] = [];
  #due = false;

  constructor(pipes: PipePool) {
    this.#pipes = pipes;
  }

  add(process: SupervisedProcess, spawn: () => void): void {
    this.#queue.push({ process, spawn });
    if (this.#due) return;
    this.#due = true;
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
    this.#due = false;
  }
}
