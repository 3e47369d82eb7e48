// Whole daemons in the simulator, whose ranks are scripts that call the exchange as radixrun/client does.

import { inspect } from 'node:util';
import { expect } from 'vitest';
import { MpiJob } from '../../lib/jobs/mpi/mpi-job.ts';
import { TOPICS } from '../../lib/jobs/overlay.ts';
import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { JobService } from '../../lib/jobs/service.ts';
import { type Simulation, simulate } from '../../sim/simulation.ts';

/** A rank's calls never return once it is dead. */
export class ScriptedRank {
  alive = true;
  readonly rank: number;
  readonly job: MpiJob;
  readonly daemon;
  readonly #listener;

  constructor(daemon, job: MpiJob, rank: number, listener) {
    this.daemon = daemon;
    this.job = job;
    this.rank = rank;
    this.#listener = listener;
  }

  put(key: string, value: Uint8Array) {
    const { rank } = this;
    return this.#call((done) => this.job.exchange.put({ rank, owner: rank, key, value }, done));
  }

  get(owner: number, key: string) {
    return this.#call((done) => this.job.exchange.get(owner, key, done));
  }

  fence(name: string, data: Uint8Array | null = null, members = [[0, this.job.size]]) {
    return this.#call((done) => this.job.exchange.fence({ rank: this.rank, name, members, data }, done));
  }

  ask(request) {
    return this.#call((done) => this.job.requests.ask(this.rank, request, done));
  }

  sleep(ms: number) {
    return this.#call((done) => this.daemon.sleep(ms).then(done));
  }

  print(text: string) {
    this.#listener.output('stdout', Buffer.from(text));
  }

  end(exit) {
    if (!this.alive) return;
    this.alive = false;
    void this.daemon.sleep(0).then(() => {
      this.#listener.exited(exit);
      this.#listener.closed();
    });
  }

  stop(_signal: string, as) {
    this.end({ kind: 'exited', status: 137, ...as });
  }

  setOutputPaused() {}

  #call(begin) {
    return new Promise((resolve) => begin((answer) => this.alive && resolve(answer)));
  }
}

export type Script = (rank: ScriptedRank) => Promise<number | void>;

function machineOf(daemon, script: Script, ranks: ScriptedRank[]) {
  const open = (info) => {
    const worlds = new Map<number, MpiJob>();
    return {
      pickEndpoint: async () => ({ address: info.host, port: 1 }),
      enter: (world) => worlds.set(world.id.spawn, new MpiJob(info, world)).get(world.id.spawn),
      start(launch, listener) {
        const job = worlds.get(launch.spawned?.spawn ?? 0)!;
        const rank = new ScriptedRank(daemon, job, launch.rank - job.world.first, listener);
        ranks.push(rank);
        void rank.sleep(1).then(async () => {
          listener.started(1000 + launch.rank);
          rank.end({ kind: 'exited', status: (await script(rank)) ?? 0 });
        });
        return rank;
      },
      close() {},
    };
  };
  return { open, lease() {}, async close() {} };
}

/** Views are late too, since they must keep their places among the job log's entries. */
function withLateLog(overlay, daemon, delayMs: () => number | undefined) {
  const { subscribe, onView } = overlay;
  let last = Promise.resolve();
  const late =
    (handler) =>
    (...heard) => {
      if (!delayMs()) return handler(...heard);
      const due = daemon.sleep(delayMs());
      last = last.then(() => due).then(() => handler(...heard));
    };
  return Object.assign(overlay, {
    subscribe: (topic, handler) => subscribe(topic, topic === TOPICS.log ? late(handler) : handler),
    onView: (listener) => onView(late(listener)),
  });
}

/** `errors` collects what no daemon should ever have to log, or close for. */
async function startDaemons(sim: Simulation, size: number, options, script: Script) {
  const errors: string[] = [];
  const ranks: ScriptedRank[] = [];
  const delays = new Map<number, number>();
  const complain = (...what) => void errors.push(inspect(what));
  const serve = (daemon) => {
    void daemon.closed.then(({ reason, error }) => reason === 'error' && complain(error));
    const log = { debug() {}, info() {}, warn: complain, error: complain };
    const machine = machineOf(daemon, script, ranks);
    const overlay = withLateLog(overlayOf(daemon, daemon.process), daemon, () => delays.get(daemon.rank));
    return { daemon, service: new JobService(overlay, machine, log) };
  };
  const root = serve(await sim.start({ size, ...options }));
  const join = { contacts: [root.daemon.address], strategy: options.strategy };
  const joins = Array.from({ length: size - 1 }, (_, at) => sim.join({ ...join, rank: at + 1 }).then(serve));
  const nodes = [root, ...(await Promise.all(joins))];
  await sim.until(() =>
    nodes.every(({ daemon, service }) => service.state && daemon.view.members.length === size),
  );
  const submit = (spec, from = 0) =>
    nodes[from].service.client.submit(spec, { event() {}, output() {} }, `job-${sim.random()}`).result;
  const delayJobLog = (daemon: number, delayMs: number) => void delays.set(daemon, delayMs);
  return { daemons: nodes.map(({ daemon }) => daemon), submit, delayJobLog, ranks, errors };
}

export function withDaemons(size: number, options, script: Script, scenario, seed = 1) {
  return simulate({ seed, maxTimeMs: 600_000 }, async (sim) => {
    const cluster = await startDaemons(sim, size, options, script);
    const result = await scenario(cluster, sim);
    expect(cluster.errors).toEqual([]);
    return result;
  });
}
