// Scripted ranks on the simulator's clock. Like real ones, they run on while their daemon is stopped.

import type { Exit } from '../../lib/jobs/events.ts';
import type {
  JobInfo,
  JobRunner,
  Launch,
  Lease,
  Machine,
  ProcessListener,
  RankProcess,
} from '../../lib/jobs/host/machine.ts';
import type { SimDaemon } from '../../sim/daemon.ts';
import type { Simulation } from '../../sim/simulation.ts';

/** Gives the rank's exit status. */
export type Script = (rank: SimulatedRank) => Promise<number | Exit>;

const killedBy = (signal: string): Exit => ({
  kind: 'exited',
  status: signal === 'SIGKILL' ? 137 : 143,
  signal,
});

export class SimulatedRank implements RankProcess {
  alive = true;
  exit: Exit | undefined;
  /** What a SIGTERM does. */
  onTerm = () => this.kill('SIGTERM');
  input = '';
  inputEnded = false;
  readonly machine: SimulatedMachine;
  readonly job: JobInfo;
  readonly launch: Launch;
  readonly startedMs: number;
  readonly #listener: ProcessListener;
  #stoppedAs: Partial<Exit> | undefined;
  #paused = false;
  #suspended = false;

  constructor(
    machine: SimulatedMachine,
    job: JobInfo,
    launch: Launch,
    listener: ProcessListener,
    script: Script,
  ) {
    this.machine = machine;
    this.job = job;
    this.launch = launch;
    this.startedMs = machine.sim.now();
    this.#listener = listener;
    this.#tell(() => listener.started(1000 + launch.rank));
    void this.sleep(1)
      .then(() => script(this))
      .then((end) => this.#end(typeof end === 'number' ? { kind: 'exited', status: end } : end));
  }

  /** Never resolves if the rank is killed meanwhile. */
  async sleep(ms: number) {
    await this.machine.sim.sleep(ms);
    await this.until(() => !this.#suspended);
  }

  async until(condition: () => unknown) {
    await this.machine.sim.until(() => !this.alive || condition());
    if (!this.alive) await new Promise(() => {});
  }

  async print(text: string, stream: 'stdout' | 'stderr' = 'stdout') {
    await this.until(() => !this.#paused);
    this.#tell(() => this.#listener.output(stream, Buffer.from(text)));
  }

  kill(signal: string, as?: Partial<Exit>) {
    this.#end({ ...killedBy(signal), ...as });
  }

  signal(name: string) {
    if (name === 'SIGTERM') this.onTerm();
    else this.kill(name);
  }

  stop(signal: string, as: Partial<Exit>) {
    if (!this.alive || (this.#stoppedAs && signal !== 'SIGKILL')) return;
    this.#stoppedAs ??= as;
    this.signal(signal);
    void this.machine.daemon.sleep(this.job.spec.policy.graceMs).then(() => this.kill('SIGKILL'));
  }

  setSuspended(suspended: boolean) {
    this.#suspended = suspended;
  }

  setOutputPaused(paused: boolean) {
    this.#paused = paused;
  }

  writeStdin(bytes: Uint8Array | null, taken: (open: boolean) => void) {
    if (bytes) this.input += Buffer.from(bytes);
    else this.inputEnded = true;
    this.#tell(() => taken(this.alive));
  }

  #end(exit: Exit) {
    if (!this.alive) return;
    this.alive = false;
    this.exit = { ...exit, ...this.#stoppedAs };
    this.#tell(() => {
      this.#listener.exited(this.exit!);
      this.#listener.closed();
    });
  }

  #tell(call: () => void) {
    const { sim, daemon, closedJobs } = this.machine;
    sim.network.clock.after(0, () => daemon.process.perform('io', () => closedJobs.has(this.job) || call()));
  }
}

export class SimulatedMachine implements Machine {
  readonly sim: Simulation;
  readonly daemon: SimDaemon;
  readonly ranks: SimulatedRank[] = [];
  readonly closedJobs = new Set<JobInfo>();
  readonly files: string[] = [];
  /** The ends that this host has heard of, as `rank:status`. */
  readonly heard: string[] = [];
  readonly #script: Script;
  readonly #starting: (job: JobInfo, launch: Launch) => void;
  #lease: { cancel(): void } | undefined;
  #port = 0;

  constructor(
    sim: Simulation,
    daemon: SimDaemon,
    script: Script,
    starting: (job: JobInfo, launch: Launch) => void,
  ) {
    this.sim = sim;
    this.daemon = daemon;
    this.#script = script;
    this.#starting = starting;
  }

  describe() {
    return { cores: this.daemon.rank, memoryBytes: 0, freeMemoryBytes: 0, load: 0, cpus: [] };
  }

  open(job: JobInfo): JobRunner {
    return {
      pickEndpoint: async () => ({ address: job.host, port: ++this.#port }),
      moveSharedDirectory: (attempt) => void this.heard.push(`moved:${attempt}`),
      store: async (index, offset, bytes) => {
        await this.daemon.sleep(1);
        this.files[index] = (offset === 0 ? '' : this.files[index]!) + Buffer.from(bytes);
      },
      enter() {},
      rankEnded: (rank, { status }) => void this.heard.push(`${rank}:${status}`),
      start: (launch, listener) => {
        this.#starting(job, launch);
        const rank = new SimulatedRank(this, job, launch, listener, this.#script);
        this.ranks.push(rank);
        return rank;
      },
      close: () => {
        this.closedJobs.add(job);
        for (const rank of this.ranks) if (rank.job === job) rank.kill('SIGKILL');
      },
    };
  }

  lease(lease: Lease | null) {
    this.#lease?.cancel();
    if (!lease) return;
    const leftMs = lease.killAtMs - this.daemon.process.now();
    this.#lease = this.sim.network.clock.after(leftMs, () => this.#killRanks());
  }

  /** The watcher takes a moment. */
  crash() {
    this.sim.kill(this.daemon);
    this.sim.network.clock.after(100, () => this.#killRanks());
  }

  losePower() {
    this.sim.crash(this.daemon);
    this.#killRanks();
  }

  async close() {}

  #killRanks() {
    for (const rank of this.ranks) rank.kill('SIGKILL', { kind: 'lost', status: 123 });
  }
}
