// Lets code that knows nothing of the simulator run in it.
import { type Clock, SimulationStuck, START_MS } from '../world/clock.ts';
import type { CodeHost, Process } from '../world/process.ts';
import { Random } from '../world/random.ts';
import { outside, type Surroundings, surroundings } from './context.ts';
import { watchForEscapes } from './escapes.ts';
import { replaceGlobals } from './globals.ts';

let running = 0;
let undos: (() => void)[] = [];

/** The surroundings of one simulation's scenario and daemons. Node's globals are replaced only while one runs. */
export class OrdinaryCode implements CodeHost {
  readonly outside = outside;
  readonly #clock: Clock;
  /** Apart from the network's, so that code which draws a number does not change the history. */
  readonly #random: Random;
  readonly #homes = new WeakMap<Process, Surroundings>();
  #escape: SimulationStuck | undefined;

  constructor(clock: Clock, seed: number) {
    this.#clock = clock;
    this.#random = new Random(~seed);
  }

  /** Runs the scenario, and has `drive` bring it to its end. Rejects if any code has begun real work. */
  async play<T>(scenario: () => Promise<T>, drive: (goal: Promise<T>) => Promise<T>): Promise<T> {
    if (running++ === 0) undos = [replaceGlobals(), watchForEscapes()];
    try {
      const goal = surroundings.run(this.#scenarioHome(), scenario);
      return await outside(() => drive(goal)).finally(() => this.#checkEscape());
    } finally {
      if (--running === 0) {
        for (const undo of undos) undo();
        surroundings.disable();
      }
    }
  }

  within<T>(process: Process, run: () => T): T {
    const home = this.#homes.get(process) ?? this.#homeOn(process);
    this.#homes.set(process, home);
    return surroundings.run(home, run);
  }

  #scenarioHome(): Surroundings {
    const clock = this.#clock;
    const after: Surroundings['after'] = (delayMs, run) =>
      clock.after(delayMs, () => surroundings.run(home, run));
    const home = this.#homeOn({ after, defer: (run) => void after(0, run), now: () => clock.nowMs });
    return home;
  }

  #homeOn(timers: Pick<Surroundings, 'after' | 'defer' | 'now'>): Surroundings {
    const random = this.#random.fork();
    return {
      after: (delayMs, run) => timers.after(delayMs, run),
      defer: (run) => timers.defer(run),
      now: () => timers.now(),
      calendarMs: () => START_MS + Math.floor(this.#clock.nowMs),
      random: () => random.fraction(),
      escaped: (what) => this.#escaped(what),
    };
  }

  /** This runs inside a hook of Node's, where a throw would end the process. */
  #escaped(what: string): void {
    const when = this.#clock.nowMs.toFixed(3);
    this.#escape ??= new SimulationStuck(
      `at ${when} ms simulated code ${what}, which virtual time does not wait for`,
    );
    this.#clock.after(0, () => this.#checkEscape());
  }

  #checkEscape(): void {
    if (this.#escape) throw this.#escape;
  }
}
