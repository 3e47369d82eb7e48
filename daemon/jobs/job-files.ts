import { appendFile, chmod, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { assert } from '../../lib/errors.ts';
import { type AttemptId, STATUS } from '../../lib/jobs/events.ts';
import type { JobInfo } from '../../lib/jobs/host/machine.ts';
import type { Directory } from '../../lib/jobs/spec/spec.ts';
import { homeDirectory, isUsable, moveAside, type TemporaryDirectory } from './directories.ts';
import type { Places } from './environment.ts';
import { Unstartable } from './exits.ts';
import type { Supervisor } from './supervisor/supervisor.ts';

/** One job's directories and preloaded files on this machine. */
export class JobFiles {
  readonly #temporary: TemporaryDirectory;
  readonly #supervisor: Pick<Supervisor, 'ensure'>;
  readonly #job: JobInfo;
  /** The name of the job's directory in the daemon's temporary one. */
  readonly #name: string;
  /** The missing directories that the user was warned of. */
  readonly #warned = new Set<string>();
  /** Why the fresh directory that all ranks share could not be moved aside. No rank starts after that. */
  #moveError: unknown;
  /** Empty directories that tasks have left. Removing one can wait for the disk, and take longer than a task. */
  readonly #spares: string[] = [];
  /** Those of tasks that have ended in this turn. The slot's next task usually takes one over. */
  readonly #justLeft: string[] = [];
  #removed = false;

  constructor(temporary: TemporaryDirectory, supervisor: Pick<Supervisor, 'ensure'>, job: JobInfo) {
    this.#temporary = temporary;
    this.#supervisor = supervisor;
    this.#job = job;
    this.#name = `job${job.id}`;
  }

  /** Makes the job's directory, or one inside it, and returns its path. Throws `Unstartable`. */
  make(...names: string[]): string {
    // The supervisor must run before there is anything for it to remove.
    this.#supervisor.ensure();
    return this.#temporary.make(this.#name, ...names);
  }

  moveSharedDirectory(failedAttempt: number): void {
    const { programs, policy } = this.#job.spec;
    try {
      for (const { directory } of programs) {
        moveAside(resolve(this.#workingDirectory(directory), policy.freshDirectory ?? ''), failedAttempt);
      }
    } catch (error) {
      this.#moveError = error;
    }
  }

  async store(index: number, offset: number, bytes: Uint8Array): Promise<void> {
    const file = this.#job.spec.preload[index];
    assert(file, 'a piece belongs to a file of its job');
    const path = join(this.#temporary.path, this.#name, 'preload', file.name);
    if (offset === 0) await rm(path, { force: true });
    if (this.#removed) return;
    this.make('preload', dirname(file.name));
    await appendFile(path, bytes);
    if (offset + bytes.length === file.sizeBytes) await chmod(path, file.mode & 0o777);
  }

  /** Makes the attempt's directories, and moves aside what the last attempt left. Throws `Unstartable`. */
  prepareAttempt(id: AttemptId, directory: Directory): Places {
    const { policy, preload } = this.#job.spec;
    const working = this.#workingDirectory(directory);
    if (this.#moveError) throw this.#moveError;
    if (id.attempt > 1 && policy.freshDirectory?.includes('{rank}'))
      moveAside(
        resolve(working, policy.freshDirectory.replaceAll('{rank}', String(id.rank))),
        id.attempt - 1,
      );
    return {
      working,
      attempt: this.#reuse(attemptName(id)) ?? this.make(attemptName(id)),
      cache: this.make('cache'),
      preload: preload.length > 0 ? this.make('preload') : undefined,
    };
  }

  removeAttempt(id: AttemptId): void {
    const name = attemptName(id);
    if (this.#job.spec.work.kind !== 'tasks') this.#temporary.remove(this.#name, name);
    else if (this.#justLeft.push(name) === 1) setImmediate(() => this.#putAside());
  }

  removeAll(): void {
    this.#removed = true;
    this.#justLeft.length = 0;
    // One by one, because an empty directory goes far more cheaply than a tree.
    this.#temporary.remove(this.#name, 'cache');
    this.#temporary.remove(this.#name);
  }

  #putAside(): void {
    for (const name of this.#justLeft.splice(0))
      if (this.#renameOrRemove(name, `spare-${name}`)) this.#spares.push(`spare-${name}`);
  }

  #reuse(name: string): string | undefined {
    const spare = this.#justLeft.pop() ?? this.#spares.pop();
    return spare && this.#renameOrRemove(spare, name);
  }

  #renameOrRemove(from: string, to: string): string | undefined {
    const path = this.#temporary.renameIfUnused(this.#name, from, to);
    if (path === undefined) this.#temporary.remove(this.#name, from);
    return path;
  }

  #workingDirectory(directory: Directory): string {
    if (directory.kind === 'preload') return this.make('preload');
    const { kind, path, typed } = directory;
    if (typed !== undefined && isUsable(typed)) return typed;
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
}

function attemptName({ rank, attempt }: AttemptId): string {
  return `rank${rank}.${attempt}`;
}
