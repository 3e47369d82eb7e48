import type { Timer } from '../../lib/runtime.ts';

/** The real event loop gets a turn this often, so that a long run does not starve its test runner. */
const EVENTS_PER_REAL_TURN = 20_000;

/** Every simulation begins at this time of the calendar. */
export const START_MS = Date.UTC(2030, 0, 1);

class Alarm implements Timer {
  readonly atMs: number;
  readonly order: number;
  run: (() => void) | undefined;

  constructor(atMs: number, order: number, run: () => void) {
    this.atMs = atMs;
    this.order = order;
    this.run = run;
  }

  cancel(): void {
    this.run = undefined;
  }

  precedes(other: Alarm): boolean {
    return this.atMs < other.atMs || (this.atMs === other.atMs && this.order < other.order);
  }
}

/** The simulation cannot finish: nothing is left to happen, or it has run past a limit. */
export class SimulationStuck extends Error {
  override readonly name = 'SimulationStuck';
}

export interface ClockLimits {
  readonly maxTimeMs: number;
  readonly maxEvents: number;
}

/** Virtual time: events run one at a time, by time and then in the order in which they were scheduled. */
export class Clock {
  nowMs = 0;
  readonly #heap: Alarm[] = [];
  #scheduled = 0;

  at(atMs: number, run: () => void): Timer {
    const alarm = new Alarm(Math.max(atMs, this.nowMs), this.#scheduled++, run);
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0) {
      const above = heap[(index - 1) >> 1]!;
      if (!alarm.precedes(above)) break;
      heap[index] = above;
      index = (index - 1) >> 1;
    }
    heap[index] = alarm;
    return alarm;
  }

  after(delayMs: number, run: () => void): Timer {
    return this.at(this.nowMs + delayMs, run);
  }

  /** Runs events until `goal` settles. All promise callbacks that one event causes run before the next. */
  drive<T>(goal: Promise<T>, limits: ClockLimits): Promise<T> {
    return new Promise((resolve, reject) => {
      let settled = false;
      let events = 0;
      goal.then(resolve, reject).then(() => (settled = true), reject);
      // Node runs a tick that a promise callback has queued only when no promise callback is left.
      const idle = Promise.resolve();
      const queueTurn = (): void => process.nextTick(turn);
      const turnWhenIdle = (): void => void idle.then(queueTurn);
      const turn = (): void => {
        if (settled) return;
        try {
          if (++events > limits.maxEvents) throw this.#stuck(`it passed maxEvents (${limits.maxEvents})`);
          this.#runNext(limits.maxTimeMs);
        } catch (error) {
          return reject(error);
        }
        if (events % EVENTS_PER_REAL_TURN === 0) setImmediate(turnWhenIdle);
        else turnWhenIdle();
      };
      turnWhenIdle();
    });
  }

  #runNext(maxTimeMs: number): void {
    let alarm = this.#pop();
    while (alarm && !alarm.run) alarm = this.#pop();
    if (!alarm?.run) {
      throw this.#stuck(
        'it awaits something that no simulated event will bring, such as a real timer or I/O',
      );
    }
    if (alarm.atMs > maxTimeMs) throw this.#stuck(`it passed maxTimeMs (${maxTimeMs})`);
    this.nowMs = alarm.atMs;
    alarm.run();
  }

  #stuck(why: string): SimulationStuck {
    return new SimulationStuck(`the simulation is stuck at ${this.nowMs.toFixed(3)} ms: ${why}`);
  }

  #pop(): Alarm | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || last === first) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (heap[child + 1]?.precedes(heap[child]!)) child++;
      if (!heap[child]!.precedes(last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
