import { assert } from '../../lib/errors.ts';
import type { Endpoint } from '../../lib/jobs/controller/inputs.ts';
import { type AttemptId, type Exit, isClean, type OutputChunk } from '../../lib/jobs/events.ts';
import type {
  JobInfo,
  JobRunner,
  Launch,
  ProcessListener,
  RankProcess,
  World,
  WorldListener,
} from '../../lib/jobs/host/machine.ts';
import type { ProcessState } from '../../lib/jobs/inspection/states.ts';
import { sizeOf } from '../../lib/jobs/spec/spec.ts';
import { commandFor } from './command.ts';
import type { TemporaryDirectory } from './directories.ts';
import { type Environment, programOf } from './environment.ts';
import { startFailure } from './exits.ts';
import type { JobExtension, JobScratch, RankSetup, WorldHooks } from './extension.ts';
import { gpusOfMachine, namesOf } from './gpus.ts';
import { lastBeatTime, makeHeartbeatFile } from './heartbeat.ts';
import { JobFiles } from './job-files.ts';
import type { MemoryGuard } from './memory.ts';
import { RankFiles } from './output-files.ts';
import { freshPort } from './ports.ts';
import { SupervisedProcess } from './rank-process.ts';
import { isInSlurmJob, slurmVariables } from './slurm.ts';
import type { Supervisor } from './supervisor/supervisor.ts';
import { ThreadWatch } from './thread-watch.ts';
import { recordedException } from './torchrun.ts';

/** What all jobs of a daemon share. */
export interface MachineResources {
  readonly temporary: TemporaryDirectory;
  readonly sharedMemory: TemporaryDirectory | undefined;
  readonly supervisor: Supervisor;
  readonly memory: MemoryGuard;
  readonly extensions: readonly JobExtension[];
  readonly environment: Environment;
  /** How other hosts reach this one. */
  readonly address: () => Promise<string>;
}

interface Running {
  readonly process: SupervisedProcess;
  hasStarted: boolean;
  gpus: readonly string[];
}

/** Runs one job's ranks as processes of this machine. */
export class ProcessRunner implements JobRunner {
  readonly #resources: MachineResources;
  readonly #job: JobInfo;
  readonly #files: JobFiles;
  /** By rank. */
  readonly #running = new Map<number, Running>();
  /** By `WorldId.spawn`. */
  readonly #hooks = new Map<number, readonly WorldHooks[]>();
  /** That of the launched ranks. */
  #world: World | undefined;
  #outputFiles: RankFiles | undefined;
  #warnedOfChildren = false;
  #threadWatch: ThreadWatch | undefined;

  constructor(resources: MachineResources, job: JobInfo) {
    this.#resources = resources;
    this.#job = job;
    this.#files = new JobFiles(resources.temporary, resources.supervisor, job);
  }

  async pickEndpoint(): Promise<Endpoint> {
    return { address: await this.#resources.address(), port: await freshPort() };
  }

  moveSharedDirectory(failedAttempt: number): void {
    this.#files.moveSharedDirectory(failedAttempt);
  }

  store(index: number, offset: number, bytes: Uint8Array): Promise<void> {
    return this.#files.store(index, offset, bytes);
  }

  writeOutput(chunks: readonly OutputChunk[]): Promise<void> {
    const { output, work } = this.#job.spec;
    assert(output.files, 'only a job that names files has its hosts write them');
    this.#outputFiles ??= new RankFiles(output.files);
    return this.#outputFiles.write(chunks, sizeOf(work));
  }

  enter(world: World): WorldListener {
    if (world.id.spawn === 0) this.#world = world;
    const all = this.#resources.extensions.map((extension) => extension(this.#job, world));
    this.#hooks.set(world.id.spawn, all);
    return {
      rankEnded: (rank, exit) => all.forEach((hooks) => hooks.rankEnded?.(rank, exit)),
      heard: (bulletin) => all.forEach((hooks) => hooks.heard?.(bulletin)),
      news: (news) => all.forEach((hooks) => hooks.news?.(news)),
      close: () => this.#leave(world.id.spawn),
    };
  }

  start(launch: Launch, listener: ProcessListener): RankProcess {
    const { supervisor, memory } = this.#resources;
    let timing: (() => Partial<Exit>) | undefined;
    const process: SupervisedProcess = new SupervisedProcess(
      {
        supervisor,
        graceMs: this.#job.spec.policy.graceMs,
        killingChildren: () => this.#warnOfChildren(launch),
      },
      {
        started: (pid) => {
          running.hasStarted = true;
          if (launch.memoryBytes > 0) memory.watch(process, launch.memoryBytes);
          if (launch.localSize > 1) this.#watchThreads();
          if (!launch.group) timing = startTiming();
          listener.started(pid);
        },
        output: (stream, bytes) => listener.output(stream, bytes),
        exited: (exit) =>
          listener.exited({ ...exit, ...timing?.(), ...(launch.group && exceptionOf(process, exit)) }),
        closed: () => {
          this.#running.delete(launch.rank);
          this.#files.removeAttempt(launch);
          listener.closed();
        },
      },
    );
    const running: Running = { process, hasStarted: false, gpus: [] };
    this.#running.set(launch.rank, running);
    this.#queue(running, launch).catch((error: unknown) =>
      process.refuse(startFailure(error, 'the program')),
    );
    return process;
  }

  lastBeat({ rank }: AttemptId): number | null {
    return lastBeatTime(this.#running.get(rank)?.process.attemptDirectory);
  }

  async inspect(ids: readonly AttemptId[], withStacks: boolean): Promise<ProcessState[]> {
    const subjects = ids.map((id) => {
      const running = this.#running.get(id.rank);
      const beatTime = this.lastBeat(id);
      return (
        running && {
          hasStarted: running.hasStarted,
          family: running.process.family,
          sinceBeatMs: beatTime && Math.max(0, Math.round(Date.now() - beatTime)),
          gpus: running.gpus,
          missesFence: [...this.#hooks.values()].flat().some((hooks) => hooks.missesFence?.(id.rank)),
        }
      );
    });
    const { inspect } = await import('./inspection/inspect.ts');
    return inspect(this.#resources.supervisor.processes, subjects, withStacks);
  }

  close(): void {
    this.#threadWatch?.close();
    for (const { process } of this.#running.values()) process.destroy();
    this.#resources.supervisor.dismissIdleKeepers();
    for (const spawn of this.#hooks.keys()) this.#leave(spawn);
    this.#resources.sharedMemory?.remove(this.#memoryName);
    this.#files.removeAll();
  }

  #leave(spawn: number): void {
    for (const hooks of this.#hooks.get(spawn) ?? []) hooks.close?.();
    this.#hooks.delete(spawn);
  }

  get #memoryName(): string {
    return `job${this.#job.id}`;
  }

  #scratch(): JobScratch {
    const { sharedMemory, supervisor } = this.#resources;
    return {
      directory: this.#files.make(),
      memory: sharedMemory?.later(this.#memoryName),
      adopt: (path) => supervisor.adopt(path),
    };
  }

  async #queue(running: Running, launch: Launch): Promise<void> {
    const inherited = this.#resources.environment;
    const setups = await Promise.all(
      (this.#hooks.get(launch.spawned?.spawn ?? 0) ?? []).map(async (hooks) =>
        hooks.prepare(launch, this.#scratch()),
      ),
    );
    if (launch.gpus.length > 0) setups.push(await this.#gpuSetup(running, launch));
    const program = programOf(this.#job, launch);
    assert(program, 'a rank runs a program of its job');
    if (isInSlurmJob(inherited, program)) setups.push({ env: slurmVariables(launch, this.#world) });
    running.process.start(launch.readsStdin, setups, () => {
      const places = this.#files.prepareAttempt(launch, program.directory);
      if (this.#job.spec.policy.hangTimeoutMs > 0) makeHeartbeatFile(places.attempt);
      return commandFor({ job: this.#job, program, launch, places, inherited, setups });
    });
  }

  async #gpuSetup(running: Running, launch: Launch): Promise<RankSetup> {
    const gpus = await gpusOfMachine();
    running.gpus = namesOf(gpus, launch.gpus);
    return { env: { ...gpus.with, [gpus.variable]: running.gpus.join(',') } };
  }

  #watchThreads(): void {
    this.#threadWatch ??= new ThreadWatch({
      job: this.#job,
      processes: this.#resources.supervisor.processes,
      running: () => [...this.#running.values()].flatMap(({ process }) => process.family ?? []),
    });
  }

  /** A line that ends in `&` looks as if it had done its work. */
  #warnOfChildren({ rank }: Launch): void {
    if (this.#job.spec.work.kind !== 'tasks' || this.#warnedOfChildren) return;
    this.#warnedOfChildren = true;
    this.#job.warn(
      'background-children',
      `task ${rank} left processes running in the background, and they were killed; end its line with "wait" to let them finish`,
    );
  }
}

/** Only its host can time a task, because the reports of short tasks reach the launcher late and in batches. */
function startTiming(): () => Pick<Exit, 'startTime' | 'durationMs'> {
  const [startTime, startMs] = [Date.now(), performance.now()];
  return () => ({ startTime, durationMs: Math.round(performance.now() - startMs) });
}

function exceptionOf(
  { attemptDirectory }: SupervisedProcess,
  exit: Exit,
): Pick<Exit, 'exception'> | undefined {
  const exception = attemptDirectory && !isClean(exit) && recordedException(attemptDirectory);
  return exception ? { exception } : undefined;
}
