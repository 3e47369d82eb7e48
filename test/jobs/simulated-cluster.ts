import { inspect } from 'node:util';
import type { JobListener } from '../../lib/jobs/client/handle.ts';
import type { JobEvent } from '../../lib/jobs/events.ts';
import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { JobService } from '../../lib/jobs/service.ts';
import type { JobSpec } from '../../lib/jobs/spec/spec.ts';
import type { OverlayOptions } from '../../lib/overlay/options.ts';
import type { SimDaemon } from '../../sim/daemon.ts';
import { type Script, SimulatedMachine } from '../../sim/jobs/world/machine.ts';
import { type Simulation, simulate } from '../../sim/simulation.ts';
import { hostOn } from './specs.ts';

export interface Setting extends OverlayOptions {
  /** Hosts, besides daemon 0. */
  hosts: number;
  script: Script;
  seed?: number;
}

export interface Node {
  daemon: SimDaemon;
  machine: SimulatedMachine;
  service: JobService;
}

/** What a client has seen. It drops output that it has already, as one that attaches anew must. */
export class Transcript implements JobListener {
  readonly events: JobEvent[] = [];
  /** By `rank.attempt`. */
  readonly stdout = new Map<string, string>();
  repeats = 0;
  onEvent: (event: JobEvent) => void = () => {};
  /** Holds each piece of output up. */
  reading: () => Promise<void> | undefined = () => undefined;
  files: string[] = [];

  event(event: JobEvent) {
    this.events.push(event);
    this.onEvent(event);
  }

  output(chunks: Parameters<JobListener['output']>[0]) {
    for (const { rank, attempt, offset, bytes } of chunks.filter(({ stream }) => stream === 'stdout')) {
      const before = this.stdout.get(`${rank}.${attempt}`) ?? '';
      if (offset > before.length) throw new Error(`a gap in the output of rank ${rank}`);
      if (offset < before.length) this.repeats++;
      else this.stdout.set(`${rank}.${attempt}`, before + Buffer.from(bytes));
    }
    return this.reading();
  }

  async *readFile(index: number) {
    yield Buffer.from(this.files[index]!);
  }

  all<Type extends JobEvent['type']>(type: Type) {
    return this.events.filter((event): event is JobEvent & { type: Type } => event.type === type);
  }
}

/** Daemons that serve jobs in the simulator. It fails if two attempts of a rank ever run at once. */
export class SimulatedCluster {
  readonly sim: Simulation;
  /** By daemon; the latest life of each. */
  readonly nodes: Node[] = [];
  readonly lives: Node[] = [];
  readonly violations: string[] = [];
  readonly #setting: Setting;

  constructor(sim: Simulation, setting: Setting) {
    this.sim = sim;
    this.#setting = setting;
  }

  get ranks() {
    return this.lives.flatMap(({ machine }) => machine.ranks);
  }

  async start() {
    const { hosts, script: _script, seed: _seed, ...overlay } = this.#setting;
    this.#serve(
      await this.sim.start({ size: hosts + 1, radix: 2, survivors: 'root', keepalive: 'fast', ...overlay }),
    );
    await Promise.all(Array.from({ length: hosts }, (_, index) => this.join(index + 1)));
    await this.sim.until(() => this.nodes.every(({ daemon }) => daemon.view.members.length === hosts + 1));
  }

  async join(rank?: number) {
    const contacts = this.nodes.flatMap(({ daemon }) => (daemon.alive ? daemon.address : []));
    const { strategy } = this.#setting;
    return this.#serve(
      await this.sim.join({ contacts, rank, ...(typeof strategy === 'object' && { strategy }) }),
    );
  }

  /** `spares` are offered whenever the job wants hosts. */
  submit(spec: JobSpec, { spares = [] as number[], from = 0, transcript = new Transcript() } = {}) {
    const job = this.nodes[from]!.service.client.submit(spec, transcript, `job-${from}-${this.sim.random()}`);
    transcript.onEvent = (event) => {
      if (event.type !== 'hosts-wanted' || event.slots === 0) return;
      job.offerHosts(spares.map((daemon) => hostOn(daemon, spec.hosts[0]!.slots)));
    };
    return { job, transcript };
  }

  running(count: number) {
    return this.sim.until(() => this.ranks.filter(({ alive }) => alive).length >= count);
  }

  async preempt(daemon: number) {
    const node = this.nodes[daemon]!;
    await node.service.preempt();
    await node.daemon.close();
  }

  #serve(daemon: SimDaemon) {
    const machine = new SimulatedMachine(this.sim, daemon, (rank, itsMachine) => {
      this.#check(rank);
      return this.#setting.script(rank, itsMachine);
    });
    const violation = (fields, message) => void this.violations.push(`${message}: ${inspect(fields)}`);
    const log = { debug() {}, info() {}, warn: violation, error: violation };
    const service = new JobService(overlayOf(daemon, daemon.process), machine, log);
    const node = { daemon, machine, service };
    void daemon.closed.then(
      ({ reason, error }) => reason === 'error' && this.violations.push(inspect(error)),
    );
    this.nodes[daemon.rank] = node;
    this.lives.push(node);
    return node;
  }

  #check(started) {
    const { id, spec } = started.job;
    const { rank, attempt } = started.launch;
    for (const other of this.ranks) {
      const { job, launch } = other;
      const rivals =
        launch.rank === rank || (spec.policy.onFailure === 'restart-all' && launch.attempt !== attempt);
      if (other !== started && other.executes && job.id === id && rivals)
        this.violations.push(`${rank}.${attempt} started while ${launch.rank}.${launch.attempt} ran`);
    }
  }
}

export function withCluster<T>(
  setting: Setting,
  scenario: (cluster: SimulatedCluster, sim: Simulation) => Promise<T>,
) {
  return simulate({ seed: setting.seed ?? 1, maxEvents: 500_000 }, async (sim) => {
    const cluster = new SimulatedCluster(sim, setting);
    await cluster.start();
    const outcome = await scenario(cluster, sim).then(
      (value) => () => value,
      (error) => () => Promise.reject(error),
    );
    if (cluster.violations.length > 0) throw new Error(cluster.violations.join('\n'));
    return outcome();
  });
}

export const numberedLines = (count: number) =>
  Array.from({ length: count }, (_, line) => `${line}\n`).join('');

/** Prints numbered lines, in pieces that end anywhere, and exits 0. */
export function counting(lines: number, pauseMs = 10): Script {
  return async (rank) => {
    const text = numberedLines(lines);
    for (let start = 0; start < text.length; start += 7) {
      await rank.print(text.slice(start, start + 7));
      await rank.sleep(pauseMs);
    }
    return 0;
  };
}
