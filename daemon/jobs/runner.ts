import { assert } from '../../lib/errors.ts';
import type { Endpoint } from '../../lib/jobs/controller/inputs.ts';
import type { Exit } from '../../lib/jobs/events.ts';
import type {
  JobInfo,
  JobRunner,
  Launch,
  ProcessListener,
  RankProcess,
  World,
} from '../../lib/jobs/host/machine.ts';
import type { Bulletin } from '../../lib/jobs/wire/world.ts';
import { commandFor } from './command.ts';
import type { TemporaryDirectory } from './directories.ts';
import type { Environment } from './environment.ts';
import { startFailure } from './exits.ts';
import type { JobExtension, WorldHooks } from './extension.ts';
import { JobFiles } from './job-files.ts';
import type { MemoryGuard } from './memory.ts';
import type { PipePool } from './pipes.ts';
import { freshPort } from './ports.ts';
import { SupervisedProcess } from './rank-process.ts';
import type { Spawner } from './spawner.ts';
import type { Watcher } from './watcher.ts';

/** What all jobs of a daemon share. */
export interface MachineResources {
  readonly temporary: TemporaryDirectory;
  readonly watcher: Watcher;
  readonly pipes: PipePool;
  readonly spawner: Spawner;
  readonly memory: MemoryGuard;
  readonly extensions: readonly JobExtension[];
  readonly environment: Environment;
  /** How other hosts reach this one. */
  readonly address: string;
}

/** Runs one job's ranks as processes of this machine. */
export class ProcessRunner implements JobRunner {
  readonly #resources: MachineResources;
  readonly #job: JobInfo;
  readonly #files: JobFiles;
  readonly #processes = new Set<SupervisedProcess>();
  #hooks: WorldHooks[] = [];

  constructor(resources: MachineResources, job: JobInfo) {
    this.#resources = resources;
    this.#job = job;
    this.#files = new JobFiles(resources.temporary, resources.watcher, job);
  }

  async pickEndpoint(): Promise<Endpoint> {
    return { address: this.#resources.address, port: await freshPort() };
  }

  moveSharedDirectory(failedAttempt: number): void {
    this.#files.moveSharedDirectory(failedAttempt);
  }

  store(index: number, offset: number, bytes: Uint8Array): Promise<void> {
    return this.#files.store(index, offset, bytes);
  }

  enter(world: World): void {
    for (const hooks of this.#hooks) hooks.close();
    this.#hooks = this.#resources.extensions.map((extension) => extension(this.#job, world));
  }

  rankEnded(rank: number, exit: Exit): void {
    for (const hooks of this.#hooks) hooks.rankEnded(rank, exit);
  }

  heard(bulletin: Bulletin): void {
    for (const hooks of this.#hooks) hooks.heard?.(bulletin);
  }

  start(launch: Launch, listener: ProcessListener): RankProcess {
    const { watcher, pipes } = this.#resources;
    const { policy, output } = this.#job.spec;
    const process = new SupervisedProcess(
      { watcher, pipes, graceMs: policy.graceMs },
      { stdin: launch.readsStdin, merged: output.stderr === 'merged' },
      {
        started: (pid) => listener.started(pid),
        output: (stream, bytes) => listener.output(stream, bytes),
        exited: (exit) => listener.exited(exit),
        closed: () => {
          this.#processes.delete(process);
          this.#files.removeAttempt(launch);
          listener.closed();
        },
      },
    );
    this.#processes.add(process);
    this.#queue(process, launch).catch((error: unknown) =>
      process.refuse(startFailure(error, 'the program')),
    );
    return process;
  }

  close(): void {
    for (const process of this.#processes) process.destroy();
    for (const hooks of this.#hooks.splice(0)) hooks.close();
    this.#files.removeAll();
  }

  async #queue(process: SupervisedProcess, launch: Launch): Promise<void> {
    const { spawner, memory, environment: inherited } = this.#resources;
    const setups = await Promise.all(
      this.#hooks.map(async (hooks) => hooks.prepare(launch, this.#files.make())),
    );
    const program = this.#job.spec.programs[launch.program];
    assert(program, 'a rank runs a program of its job');
    spawner.add(process, () => {
      try {
        const places = this.#files.prepareAttempt(launch, program.directory);
        process.spawn(commandFor({ job: this.#job, program, launch, places, inherited, setups }));
        if (launch.memoryBytes > 0) memory.watch(process, launch.memoryBytes);
      } catch (error) {
        process.refuse(startFailure(error, program.argv[0] ?? ''));
      }
    });
  }
}
