import { expect, test } from 'vitest';
import type { Mark } from '../../lib/marks.ts';
import type { SimDaemon } from '../../sim/daemon.ts';
import { ACTIVITIES, Workload } from '../../sim/history/workload.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import type { Fault } from '../../sim/plan/plan.ts';
import type { PlanRunner } from '../../sim/plan/runner.ts';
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
  readonly #runner: PlanRunner;

  constructor(sim: Simulation, runner: PlanRunner, daemons: SimDaemon[]) {
    this.sim = sim;
    this.#runner = runner;
    this.daemons = daemons;
  }

  get living() {
    return this.#runner.daemons.up.map(({ life }) => this.daemons[life]);
  }

  /** Every daemon starts some sends, xcasts and fences, which are in flight when this resolves. */
  traffic() {
    return this.#runner.runStep({ kind: 'drift', rate: 1, who: 0, burst: true, frames: 5 });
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
    const life = this.#runner.daemons.all.length;
    await this.#strike(rejoin ? { kind: 'rejoin', sameHost: true } : { kind: 'join' }, 0);
    await this.sim.until(() => this.daemons[life]);
    return this.daemons[life];
  }

  settle() {
    return this.#runner.settle();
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
    const who = this.#runner.daemons.running.findIndex((daemon) => daemon.life === life);
    return this.#runner.runStep({ ...fault, who: Math.max(who, 0) });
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
        terms: { holdsFrames: true },
        internals: false,
        application(daemon, recorder) {
          daemons[recorder.life] = daemon;
          return new Workload(daemon, recorder, workloadOptionsOf(plan), (ms) => daemon.sleep(ms));
        },
        async script(runner, sim) {
          await runner.startOverlay();
          const overdue = sim.sleep(SCRIPT_LIMIT_MS).then(() => expect.unreachable('the script is stuck'));
          await Promise.race([script(new Story(sim, runner, daemons)), overdue]);
          await runner.finish();
        },
      });
      expect(trace.violations, describeTrace(trace)).toEqual([]);
    }
  });
}
