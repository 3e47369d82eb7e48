import { appendFile, chmod, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { assert } from '../../lib/errors.ts';
import type { Endpoint } from '../../lib/jobs/controller/inputs.ts';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';
import type {
  JobInfo,
  JobRunner,
  Launch,
  ProcessListener,
  RankProcess,
  World,
} from '../../lib/jobs/host/machine.ts';
import type { Directory, Program } from '../../lib/jobs/spec/spec.ts';
import { findProgram, findTool, startFailure, Unstartable } from './command.ts';
import { homeDirectory, isUsable, moveAside, type TemporaryDirectory } from './directories.ts';
import { type Environment, rankEnvironment } from './environment.ts';
import type { JobExtension, RankSetup, WorldHooks } from './extension.ts';
import type { MemoryGuard } from './memory.ts';
import type { PipePool } from './pipes.ts';
import { freshPort } from './ports.ts';
import { type Command, SupervisedProcess } from './rank-process.ts';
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

/** One job's processes and files on this machine. */
export class ProcessRunner implements JobRunner {
  readonly #resources: MachineResources;
  readonly #job: JobInfo;
  readonly #name: string;
  readonly #processes = new Set<SupervisedProcess>();
  readonly #warned = new Set<string>();
  #hooks: WorldHooks[] = [];
  /** Why the shared directory is still in the way. */
  #obstacle: unknown;
  #closed = false;

  constructor(resources: MachineResources, job: JobInfo) {
    this.#resources = resources;
    this.#job = job;
    this.#name = `job${job.id}`;
  }

  async pickEndpoint(): Promise<Endpoint> {
    return { address: this.#resources.address, port: await freshPort() };
  }

  moveSharedDirectory(failedAttempt: number): void {
    const { programs, policy } = this.#job.spec;
    try {
      for (const { directory } of programs) {
        moveAside(resolve(this.#workingDirectory(directory), policy.freshDirectory ?? ''), failedAttempt);
      }
    } catch (error) {
      this.#obstacle = error;
    }
  }

  async store(index: number, offset: number, bytes: Uint8Array): Promise<void> {
    const file = this.#job.spec.preload[index];
    assert(file, 'a piece belongs to a file of its job');
    const path = join(this.#resources.temporary.path, this.#name, 'preload', file.name);
    if (offset === 0) await rm(path, { force: true });
    if (this.#closed) return;
    this.#make('preload', dirname(file.name));
    await appendFile(path, bytes);
    if (offset + bytes.length === file.sizeBytes) await chmod(path, file.mode & 0o777);
  }

  enter(world: World): void {
    for (const hooks of this.#hooks) hooks.close();
    this.#hooks = this.#resources.extensions.map((extension) => extension(this.#job, world));
  }

  rankEnded(rank: number, exit: Exit): void {
    for (const hooks of this.#hooks) hooks.rankEnded(rank, exit);
  }

  heard(bulletin: unknown): void {
    for (const hooks of this.#hooks) hooks.heard?.(bulletin);
  }

  start(launch: Launch, listener: ProcessListener): RankProcess {
    const { watcher, pipes, temporary } = this.#resources;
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
          temporary.remove(this.#name, attemptName(launch));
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
    this.#closed = true;
    for (const process of this.#processes) process.destroy();
    for (const hooks of this.#hooks.splice(0)) hooks.close();
    // One by one, because an empty directory goes far more cheaply than a tree.
    this.#resources.temporary.remove(this.#name, 'cache');
    this.#resources.temporary.remove(this.#name);
  }

  async #queue(process: SupervisedProcess, launch: Launch): Promise<void> {
    const { spawner, memory } = this.#resources;
    const setups = await Promise.all(this.#hooks.map(async (hooks) => hooks.prepare(launch, this.#make())));
    const program = this.#job.spec.programs[launch.program];
    assert(program, 'a rank runs a program of its job');
    spawner.add(process, () => {
      try {
        process.spawn(this.#command(program, launch, setups));
        if (launch.memoryBytes > 0) memory.watch(process, launch.memoryBytes);
      } catch (error) {
        process.refuse(startFailure(error, program.argv[0] ?? ''));
      }
    });
  }

  #command(program: Program, launch: Launch, setups: readonly RankSetup[]): Command {
    const { work, preload } = this.#job.spec;
    const directory = this.#workingDirectory(program.directory);
    this.#clearTheWay(directory, launch);
    const places = {
      working: directory,
      attempt: this.#make(attemptName(launch)),
      cache: this.#make('cache'),
      preload: preload.length > 0 ? this.#make('preload') : undefined,
    };
    const added = Object.assign({}, ...setups.map(({ env }) => env));
    const env = rankEnvironment(this.#resources.environment, this.#job, launch, places, added);
    const [name = '', ...args] = program.argv;
    if (work.kind === 'tasks') args.push(work.commands[launch.rank] ?? '');
    const file = findProgram(
      program.preloaded ? join(places.preload ?? '', name) : name,
      directory,
      env.PATH,
    );
    const wrappers = setups.flatMap((setup) => setup.wrapper ?? []);
    const [wrapper, ...wrapped] = [...wrappers, ...this.#binding(launch), ...this.#lineBuffering(env)];
    const argv = wrapper ? [wrapper, ...wrapped, file, ...args] : [program.preloaded ? file : name, ...args];
    return { file: wrapper ?? file, argv, directory, env, setups };
  }

  #clearTheWay(directory: string, { rank, attempt }: Launch): void {
    if (this.#obstacle) throw this.#obstacle;
    const pattern = this.#job.spec.policy.freshDirectory;
    if (attempt === 1 || !pattern?.includes('{rank}')) return;
    moveAside(resolve(directory, pattern.replaceAll('{rank}', String(rank))), attempt - 1);
  }

  #binding({ cpus }: Launch): string[] {
    if (cpus.length === 0) return [];
    const taskset = findTool('taskset');
    if (!taskset)
      throw new Unstartable(STATUS.notStarted, 'binding needs taskset, from the package util-linux');
    return [taskset, '-c', cpus.join(',')];
  }

  #lineBuffering(env: Environment): string[] {
    const stdbuf = this.#job.spec.output.lineBuffered ? findTool('stdbuf') : undefined;
    if (!stdbuf) return [];
    // stdbuf preloads a library, and a program built with AddressSanitizer refuses to start behind one.
    env.ASAN_OPTIONS = `verify_asan_link_order=0${env.ASAN_OPTIONS ? `:${env.ASAN_OPTIONS}` : ''}`;
    return [stdbuf, '-oL'];
  }

  #workingDirectory(directory: Directory): string {
    if (directory.kind === 'preload') return this.#make('preload');
    const { kind, path } = directory;
    if (isUsable(path)) return path;
    if (kind === 'required') throw new Unstartable(STATUS.notStarted, `it has no directory ${path}`);
    if (!this.#warned.has(path)) {
      this.#warned.add(path);
      this.#job.warn(
        'directory',
        `${this.#job.host} has no directory ${path}; ranks on such hosts start at home`,
      );
    }
    return homeDirectory();
  }

  #make(...names: string[]): string {
    this.#resources.watcher.ensure();
    return this.#resources.temporary.make(this.#name, ...names);
  }
}

function attemptName({ rank, attempt }: Launch): string {
  return `rank${rank}.${attempt}`;
}
