import { overlayOf } from '../../../lib/jobs/overlay-adapter.ts';
import { DvmDialer } from '../../../lib/jobs/remote/dialer.ts';
import { JobService } from '../../../lib/jobs/service.ts';
import type { ServingContext } from '../../../lib/jobs/serving/context.ts';
import { servingOverlayOf } from '../../../lib/jobs/serving/overlay-adapter.ts';
import { DvmServer } from '../../../lib/jobs/serving/server.ts';
import type { ResultStore } from '../../../lib/jobs/serving/sole-job.ts';
import type { SimDaemon } from '../../daemon.ts';
import type { Application } from '../../history/driver.ts';
import type { Life } from '../../history/observation.ts';
import type { HistoryRecorder } from '../../history/recorder.ts';
import type { Simulation } from '../../simulation.ts';
import { Process } from '../../world/process.ts';
import { hostNameOf, type TestbedObservation } from '../observation.ts';
import { gpusOn, type JobPlan } from '../plan/plan.ts';
import { ClientProgram, type JobServer } from '../programs/client.ts';
import { poisonFor } from '../programs/poison.ts';
import { dvmServer, launchServer } from '../programs/servers.ts';
import type { ClientProcess, ClientStart, JobTestbed } from '../testbed.ts';
import { withContact } from './launch-contact.ts';
import { SimulatedMachine } from './machine.ts';
import { SIGNAL_NUMBERS, type SimulatedRank } from './rank.ts';
import { runRankProgram } from './rank-system.ts';

interface JobDaemon {
  readonly daemon: SimDaemon;
  readonly machine: SimulatedMachine;
  readonly jobs: JobService;
}

/** Runs jobs on simulated daemons, with simulated ranks and clients. */
export class SimulatedJobTestbed implements JobTestbed {
  readonly rankCommand = ['rank'];
  readonly #sim: Simulation;
  readonly #plan: JobPlan;
  /** By life. */
  readonly #daemons: JobDaemon[] = [];
  readonly #ranks = new Map<number, SimulatedRank>();
  #record: (seen: TestbedObservation) => void = () => {};

  constructor(sim: Simulation, plan: JobPlan) {
    this.#sim = sim;
    this.#plan = plan;
  }

  /** Makes a daemon that has just started or joined run jobs. */
  readonly serve = (daemon: SimDaemon, recorder: HistoryRecorder): Application => {
    const { process } = daemon;
    const machine = new SimulatedMachine(this.#sim, daemon, (rank, itsMachine) => {
      this.#ranks.set(rank.pid, rank);
      return runRankProgram(rank, itsMachine.worldOf(rank), this.#record);
    });
    // It warns only of a message that fails its schema, which would otherwise show as a hang, if at all.
    const warn = (_: object, message: string): void =>
      recorder.record({ type: 'warning', code: 'JOBS', message });
    const log = { ...process.log, warn };
    const jobs = new JobService(overlayOf(daemon, process), machine, log);
    this.#daemons[recorder.life] = { daemon, machine, jobs };
    machine.onWrite = ({ pid, stream, bytes }) => {
      if (stream === 'stdout') this.#record({ what: 'written', pid, text: Buffer.from(bytes).toString() });
    };
    if (this.#plan.on === 'dvm') this.#serveClients({ daemon, machine, jobs });
    return { execute() {}, beforeLeaving: () => jobs.preempt() };
  };

  onObservation(listener: (seen: TestbedObservation, atMs: number) => void): void {
    this.#record = (seen) => listener(seen, this.#sim.now());
  }

  startClient({ order, members, beside }: ClientStart): ClientProcess {
    const neighbour = this.#daemons[beside ?? -1];
    const root = this.#plan.on === 'launch' && order.role === 'owner' ? neighbour : undefined;
    const process = root?.daemon.process ?? this.#newClientProcess(neighbour?.daemon);
    const clock = { now: () => process.now(), after: process.after.bind(process) };
    const dialer = new DvmDialer({
      ...clock,
      dial: process.dial.bind(process),
      waysTo: (member) => [member],
    });
    const connect = async (): Promise<JobServer> => {
      if (!root) return dvmServer(dialer, members);
      const launch = launchServer(root.daemon, root.jobs.client);
      return this.#plan.contact ? withContact(launch, root.daemon, root.jobs) : launch;
    };
    let program: ClientProgram | undefined;
    process.perform(
      'io',
      () => (program = new ClientProgram(order, { clock, connect, record: this.#record })),
    );
    return {
      signal: (signal) => process.perform('io', () => program?.signal(signal)),
      pause: () => process.pause(),
      kill: () => process.kill(false),
      reset: () => process.sockets.forEach((socket) => socket.sever()),
      cut: () => this.#sim.cut(process.host),
    };
  }

  killRank(pid: number): void {
    this.#ranks.get(pid)?.kill('SIGKILL');
  }

  exists(pid: number): boolean {
    return this.#ranks.get(pid)?.alive === true;
  }

  poison(life: Life, job: number): void {
    const { daemon, jobs } = this.#daemons[life]!;
    daemon.process.perform('io', () => void jobs.put(poisonFor(job)));
  }

  copiesAgree(lives: readonly Life[]): boolean {
    return new Set(lives.map((life) => JSON.stringify(this.#daemons[life]!.jobs.state))).size <= 1;
  }

  freeze(): () => void {
    const thaws = this.#daemons.flatMap(({ daemon, machine }) => [machine.freeze(), daemon.process.pause()]);
    return () => thaws.forEach((thaw) => thaw());
  }

  #serveClients({ daemon, machine, jobs }: JobDaemon): void {
    const { process } = daemon;
    const usage = { residentBytes: 0, heapBytes: 0, openFiles: null, cpuSeconds: 0, uptimeSeconds: 0 };
    const context: ServingContext = {
      overlay: servingOverlayOf(daemon, process),
      jobs,
      machine: {
        pid: process.id,
        describe: () => machine.describe(),
        usage: () => usage,
        logLines: () => [],
        signalNumber: (name) => SIGNAL_NUMBERS[name],
      },
      clock: {
        after: process.after.bind(process),
        defer: process.defer.bind(process),
        wallTimeMs: () => this.#sim.now(),
      },
      log: process.log,
    };
    const { sole } = this.#plan;
    const store: ResultStore = ({ result }) => {
      const hasTheFile = sole === 'shared-disk' || process.host === this.#daemons[0]!.daemon.process.host;
      if (hasTheFile) this.#record({ what: 'stored', result });
      return hasTheFile;
    };
    const host = { name: hostNameOf(daemon), gpus: gpusOn(daemon.rank) };
    const server = new DvmServer(context, host, sole && store);
    process.clientService = (connection) => server.accept(connection);
    void jobs.closed.then(() => server.hangUp());
  }

  #newClientProcess(neighbour: SimDaemon | undefined): Process {
    const { network } = this.#sim;
    const { secret, share } = this.#daemons[0]!.daemon.process;
    const host = neighbour?.process.host ?? network.addHost();
    const process = new Process(network, host, { id: -1, secret, share, logger: undefined, isClient: true });
    neighbour?.process.onDeath((powerLoss) => powerLoss && process.kill(true));
    return process;
  }
}
