import { expect, test } from 'vitest';
import type { Mark } from '../../lib/marks.ts';
import type { SimDaemon } from '../../sim/daemon.ts';
import { ACTIVITIES, Workload } from '../../sim/history/workload.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import type { Director } from '../../sim/plan/director.ts';
import type { Fault } from '../../sim/plan/plan.ts';
import { workloadOptionsOf } from '../../sim/plan/settings.ts';
import type { SimFrame, Simulation } from '../../sim/simulation.ts';
import { describeTrace } from '../../sim/trace/report.ts';
import { tracePlan } from '../../sim/trace/trace.ts';

const SCRIPT_LIMIT_MS = 30_000;
const SEEDS = [1, 2, 3];

/** The verbs of a scenario. Daemons are numbered as they start, so at first by rank. */
export class Story {
  readonly sim: Simulation;
  readonly daemons: SimDaemon[];
  readonly #director: Director;

  constructor(sim: Simulation, director: Director, daemons: SimDaemon[]) {
    this.sim = sim;
    this.#director = director;
    this.daemons = daemons;
  }

  get living() {
    return this.#director.cast.up.map(({ life }) => this.daemons[life]);
  }

  /** Every daemon starts some sends, xcasts and fences, which are in flight when this resolves. */
  traffic() {
    return this.#director.take({ kind: 'drift', rate: 1, who: 0, burst: true, frames: 5 });
  }

  async kill(...lives: number[]) {
    for (const life of lives) await this.#strike({ kind: 'kill' }, life);
  }

  pause(life: number, timeouts: number) {
    return this.#strike({ kind: 'pause', timeouts }, life);
  }

  /** Resolves when some daemon next takes this recovery branch. */
  reach(mark: Mark) {
    return new Promise<void>((resolve) => {
      this.sim.network.taps.add({ marked: (_, taken) => taken === mark && resolve() });
    });
  }

  leave(life: number) {
    return this.#strike({ kind: 'leave' }, life);
  }

  /** Resolves when the newcomer is in. With `rejoin` it takes the rank, and the host, of one that is gone. */
  async join({ rejoin = false } = {}) {
    const life = this.#director.cast.actors.length;
    await this.#strike(rejoin ? { kind: 'rejoin', sameHost: true } : { kind: 'join' }, 0);
    await this.sim.until(() => this.daemons[life]);
    return this.daemons[life];
  }

  settle() {
    return this.#director.settle();
  }

  /** Holds back the frames that match. `caught` resolves when the first is held. */
  hold(matches: { type?: string; from?: number; to?: number; where?: (frame: SimFrame) => boolean }) {
    const { promise: caught, resolve } = signal();
    const release = this.sim.hold((frame) => {
      const isHeld =
        (matches.type ?? frame.type) === frame.type &&
        (matches.from === undefined || frame.sender === this.daemons[matches.from].host) &&
        (matches.to === undefined || frame.receiver === this.daemons[matches.to].host) &&
        (matches.where?.(frame) ?? true);
      if (isHeld) resolve();
      return isHeld;
    });
    return { caught, release };
  }

  /** What a daemon gets on a topic, as it comes. */
  inbox(daemon: SimDaemon, topic: string) {
    const payloads: unknown[] = [];
    daemon.subscribe(topic, (payload) => void payloads.push(payload));
    return payloads;
  }

  /** Each daemon's parent, as `child<parent`. */
  async tree() {
    await this.settle();
    const edges = this.living.filter(({ parent }) => parent !== null).sort((a, b) => a.rank - b.rank);
    return edges.map(({ rank, parent }) => `${rank}<${parent}`).join(' ');
  }

  #strike(fault: Fault, life: number) {
    const who = this.#director.cast.running.findIndex((actor) => actor.life === life);
    return this.#director.take({ ...fault, who: Math.max(who, 0) });
  }
}

function signal() {
  let resolve!: () => void;
  return { promise: new Promise<void>((settle) => (resolve = settle)), resolve };
}

/**
 * A named history on a tree of radix 2, for both strategies and a few seeds. The usual workload runs beside
 * the script, and the checker judges the whole.
 */
export function scenario(
  name: string,
  { size, ...overlay }: { size: number; countersStartAt?: number },
  script: (story: Story) => Promise<void>,
) {
  test.each(['ack', 'ring'] as const)(`${name} (%s)`, async (strategy) => {
    for (const seed of SEEDS) {
      const plan = { ...fixedWorkload(size, strategy), seed, activities: ACTIVITIES, callsPerBurst: 12 };
      const daemons: SimDaemon[] = [];
      const trace = await tracePlan(plan, {
        overlay,
        insides: false,
        application(daemon, witness) {
          daemons[witness.life] = daemon;
          return new Workload(daemon, witness, workloadOptionsOf(plan), (ms) => daemon.sleep(ms));
        },
        async direct(director, sim) {
          await director.assemble();
          const overdue = sim.sleep(SCRIPT_LIMIT_MS).then(() => expect.unreachable('the script is stuck'));
          await Promise.race([script(new Story(sim, director, daemons)), overdue]);
          await director.conclude();
        },
      });
      expect(trace.violations, describeTrace(trace)).toEqual([]);
    }
  });
}
