import type { SimHost } from '../daemon.ts';
import type { Simulation, Undo } from '../simulation.ts';
import type { ClusterHistory } from './history.ts';
import { type ClusterStep, type Ending, isEnding, TIMEOUT_MS, type Trouble } from './plan.ts';
import { Service } from './service.ts';

/** The time that the replicas get to be one cluster again after the last fault. */
export const RECOVERY_MS = 10 * TIMEOUT_MS;

/** The mean time between two calls, outside bursts. */
const CALL_EVERY_MS = TIMEOUT_MS / 16;

/** Plays a plan: it keeps the replicas running as a service manager would, has them call, and causes the faults. */
export class ClusterDirector {
  readonly #sim: Simulation;
  readonly #history: ClusterHistory;
  readonly #hosts: readonly SimHost[];
  readonly #services: Service[] = [];
  /** The replicas that have been ended, and are yet to start again. */
  readonly #restarting = new Set<number>();
  #isCalm = false;

  constructor(sim: Simulation, history: ClusterHistory) {
    this.#sim = sim;
    this.#history = history;
    this.#hosts = Array.from({ length: history.plan.size }, () => sim.addHost());
  }

  async play(): Promise<void> {
    const sim = this.#sim;
    const { steps, startWithinMs } = this.#history.plan;
    const services = this.#services;
    await Promise.all(
      this.#hosts.map((_, index) => sim.sleep(startWithinMs * sim.random()).then(() => this.#start(index))),
    );
    void this.#keepCalling();
    const faults: Promise<void>[] = [];
    for (const step of steps) {
      await sim.sleep(step.waitMs);
      for (const service of services) service.act();
      await sim.sleep(step.afterBurstMs);
      faults.push(this.#cause(step));
    }
    await Promise.all(faults);
    // A daemon may yet be evicted for a fault that is over.
    await sim.sleep(1.5 * TIMEOUT_MS);
    this.#isCalm = true;
    const endMs = sim.now() + RECOVERY_MS;
    const isSettled = (): boolean =>
      services.every((service) => service.isSettled) && services.some((service) => service.isLeading);
    await sim.until(() => isSettled() || sim.now() > endMs);
    for (const service of services) service.sync();
    await sim.until(() => isSettled() || sim.now() > endMs);
    for (const service of services) service.noteLast();
  }

  #start(index: number): void {
    this.#services[index] = new Service(this.#sim, this.#history, this.#hosts, index);
  }

  async #keepCalling(): Promise<void> {
    const sim = this.#sim;
    while (!this.#isCalm) {
      this.#services[Math.floor(sim.random() * this.#services.length)]?.act();
      await sim.sleep(2 * CALL_EVERY_MS * sim.random());
    }
  }

  async #cause({ kind, who, count, forMs }: ClusterStep): Promise<void> {
    const sim = this.#sim;
    const services = this.#services;
    const first =
      who === 'leader'
        ? Math.max(
            0,
            services.findIndex((service) => service.isLeading),
          )
        : who;
    const indices = Array.from({ length: count }, (_, offset) => (first + offset) % services.length);
    const victims = indices.map((index) => services[index] as Service);
    const fault = {
      kind,
      names: victims.map(({ life }) => life.name),
      fromMs: sim.now(),
      untilMs: sim.now() + forMs,
    };
    this.#history.faults.push(fault);
    if (isEnding(kind)) {
      await Promise.all(indices.map((index) => this.#restart(index, kind, forMs)));
      return;
    }
    if (kind === 'pause' || kind === 'suspend') for (const { life } of victims) life.pauses.push(fault);
    const next = this.#hosts[(first + count) % services.length] as SimHost;
    const undos = this.#trouble(
      kind,
      victims.map(({ host }) => host),
      next,
    );
    await sim.sleep(forMs);
    for (const undo of undos) undo();
  }

  #trouble(kind: Trouble, hosts: readonly SimHost[], other: SimHost): Undo[] {
    const sim = this.#sim;
    if (kind === 'partition') return [sim.partition(hosts)];
    if (kind === 'outage') return [sim.outage()];
    if (kind === 'reject') return [sim.reject(hosts, sim.random() < 0.5 ? 'reset' : 'icmp')];
    return hosts.flatMap((host) => {
      if (kind === 'cut-in' || kind === 'cut-out') return sim.cut(host, kind === 'cut-in' ? 'in' : 'out');
      if (kind === 'cut-link') return sim.cutLink(host, other);
      if (kind === 'slow') return sim.slow(host, (sim.random() * TIMEOUT_MS) / 20);
      if (kind === 'pause' || kind === 'suspend') return sim[kind](host);
      if (kind === 'drift') sim.drift(host, 0.98 + 0.04 * sim.random());
      else sim.resetLink(host, other);
      return [];
    });
  }

  async #restart(index: number, ending: Ending, afterMs: number): Promise<void> {
    const sim = this.#sim;
    const service = this.#services[index] as Service;
    if (this.#restarting.has(index)) return;
    this.#restarting.add(index);
    if (ending === 'leave') service.leave();
    else sim[ending](service.host);
    await sim.until(() => service.isOver);
    await sim.sleep(afterMs);
    this.#restarting.delete(index);
    this.#start(index);
  }
}
