import { type AttemptId, type Exit, type OutputChunk, STATUS } from '../../../lib/jobs/events.ts';
import type { JobInfo, JobRunner, Lease, Machine } from '../../../lib/jobs/host/machine.ts';
import type { HostReport } from '../../../lib/jobs/host-report.ts';
import { NO_PROCESS } from '../../../lib/jobs/inspection/states.ts';
import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { Timer } from '../../../lib/runtime.ts';
import type { SimDaemon } from '../../daemon.ts';
import type { Simulation } from '../../simulation.ts';
import type { Clock } from '../../world/clock.ts';
import { gpusOn } from '../plan/plan.ts';
import { CORES } from '../programs/spec.ts';
import { type RankHost, SimulatedRank } from './rank.ts';

const PIDS_PER_MACHINE = 100_000;
/** A disk is slower than the network. */
const WRITE_MS = 50;
const MEMORY_BYTES = 2 ** 34;

/** What every rank runs. It resolves to the exit status. */
export type Script = (rank: SimulatedRank, machine: SimulatedMachine) => Promise<number | Exit>;

/** The machine of one simulated daemon, with the supervisor that starts, stops and kills its ranks. */
export class SimulatedMachine implements Machine, RankHost {
  readonly clock: Clock;
  /** All that it was ever asked to start. */
  readonly ranks: SimulatedRank[] = [];
  /** The text of the preloaded files, by their index. */
  readonly files: string[] = [];
  /** The attempts whose shared directory it has moved aside. */
  readonly movedAside: number[] = [];
  /** Hears of output as it reaches a file. */
  onWrite: (chunk: OutputChunk) => void = () => {};
  readonly #sim: Simulation;
  readonly #daemon: SimDaemon;
  readonly #script: Script;
  readonly #closedJobs = new WeakSet<JobInfo>();
  readonly #worlds = new WeakMap<SimulatedRank, MpiJob | undefined>();
  #lease: Lease | null = null;
  #leaseTimer: Timer | undefined;
  #isFrozen = false;
  /** After a freeze, the daemon gets its time to be back in touch. */
  #sparedUntilMs = 0;
  #pids = 0;
  #ports = 0;

  constructor(sim: Simulation, daemon: SimDaemon, script: Script) {
    this.clock = sim.network.clock;
    this.#sim = sim;
    this.#daemon = daemon;
    this.#script = script;
    daemon.process.onDeath((powerLoss) => {
      // The supervisor takes a moment, which may be nearly all that it is allowed.
      if (powerLoss) this.#killAll();
      else this.clock.after(0.95 * JOB_LIMITS.supervisorMs * sim.random() ** 4, () => this.#killAll());
    });
  }

  get letsRanksRun(): boolean {
    return !this.#isFrozen && this.#daemon.process.now() < (this.#lease?.stopAtMs ?? Infinity);
  }

  /** The world that a rank belongs to. A task has none. */
  worldOf(rank: SimulatedRank): MpiJob | undefined {
    return this.#worlds.get(rank);
  }

  describe(): HostReport {
    return {
      cores: CORES.length,
      memoryBytes: MEMORY_BYTES,
      freeMemoryBytes: MEMORY_BYTES,
      load: 0,
      cpus: CORES,
    };
  }

  async countGpus(): Promise<number> {
    return gpusOn(this.#daemon.rank);
  }

  open(job: JobInfo): JobRunner {
    const worlds = new Map<number, MpiJob>();
    const latest = new Map<number, SimulatedRank>();
    const processOf = ({ rank }: AttemptId): SimulatedRank => latest.get(rank)!;
    return {
      pickEndpoint: async () => ({ address: job.host, port: ++this.#ports }),
      moveSharedDirectory: (attempt) => void this.movedAside.push(attempt),
      store: async (index, offset, bytes) => {
        await this.#daemon.sleep(1);
        this.files[index] = (offset === 0 ? '' : this.files[index]!) + Buffer.from(bytes).toString();
      },
      writeOutput: async (chunks) => {
        await this.#daemon.sleep(WRITE_MS);
        for (const chunk of chunks) this.onWrite(chunk);
      },
      enter: (entered) => {
        const world = new MpiJob(job, entered);
        worlds.set(entered.id.spawn, world);
        return world;
      },
      start: (launch, listener) => {
        const rank = new SimulatedRank(this, job, launch, listener, (started) => this.#script(started, this));
        this.ranks.push(rank);
        latest.set(launch.rank, rank);
        this.#worlds.set(rank, worlds.get(launch.spawned?.spawn ?? 0));
        return rank;
      },
      lastBeat: (id) => processOf(id).beats || null,
      inspect: async (ids) => {
        await this.#daemon.sleep(1);
        return ids.map((id) => ({ ...NO_PROCESS, state: processOf(id).executes ? 'running' : 'stopped' }));
      },
      close: () => {
        this.#closedJobs.add(job);
        for (const rank of this.ranks) if (rank.job === job) rank.kill('SIGKILL');
      },
    };
  }

  lease(lease: Lease | null): void {
    this.#lease = lease;
    this.#enforceLease();
  }

  crash(): void {
    this.#sim.kill(this.#daemon);
  }

  async close(): Promise<void> {
    this.#killAll();
  }

  /** Stops the supervisor and the ranks together. Returns the function that continues them. */
  freeze(): () => void {
    const setFrozen = (isFrozen: boolean): void => {
      const { stopAtMs = 0, killAtMs = 0 } = this.#lease ?? {};
      this.#isFrozen = isFrozen;
      this.#sparedUntilMs = this.#daemon.process.now() + killAtMs - stopAtMs;
      this.#enforceLease();
    };
    setFrozen(true);
    return () => setFrozen(false);
  }

  nextPid(): number {
    return (this.#daemon.process.id + 1) * PIDS_PER_MACHINE + ++this.#pids;
  }

  tellDaemon(job: JobInfo, call: () => void): void {
    const tell = (): void => {
      if (!this.#closedJobs.has(job)) call();
    };
    this.clock.after(0, () => this.#daemon.process.perform('io', tell));
  }

  daemonTimer(delayMs: number, run: () => void): Timer {
    return this.#daemon.process.after(delayMs, run);
  }

  #enforceLease(): void {
    const nowMs = this.#daemon.process.now();
    const stopAtMs = this.#lease?.stopAtMs ?? Infinity;
    const killAtMs = Math.max(this.#lease?.killAtMs ?? Infinity, this.#sparedUntilMs);
    this.#leaseTimer?.cancel();
    for (const rank of this.ranks) {
      if (nowMs >= killAtMs && !this.#isFrozen && rank.alive) {
        rank.kill('SIGKILL', {
          kind: 'lost',
          status: STATUS.lost,
          detail: 'its daemon was out of touch for too long',
        });
      } else if (!rank.exit) rank.schedule();
    }
    // The daemon's clock may run fast or slow, so this looks again shortly before the deadline.
    const leftMs = (nowMs < stopAtMs ? stopAtMs : killAtMs) - nowMs;
    if (leftMs > 0 && leftMs < Infinity)
      this.#leaseTimer = this.clock.after(Math.max(0.98 * leftMs, 1), () => this.#enforceLease());
  }

  #killAll(): void {
    for (const rank of this.ranks) rank.kill('SIGKILL');
  }
}
