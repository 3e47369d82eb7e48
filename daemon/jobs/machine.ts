import type { JobInfo, Machine, Workplace } from '../../lib/jobs/host/machine.ts';
import type { HostReport } from '../../lib/jobs/spec.ts';
import type { Logger } from '../../lib/runtime.ts';
import { describeMachine } from './describe.ts';
import { TemporaryDirectory } from './directories.ts';
import type { JobExtension } from './extension.ts';
import { MemoryGuard } from './memory.ts';
import { PipePool } from './pipes.ts';
import { Spawner } from './spawner.ts';
import { Watcher } from './watcher.ts';
import { type Facilities, ProcessWorkplace } from './workplace.ts';

export interface MachineOptions {
  readonly address: string;
  readonly log: Logger;
  readonly extensions: readonly JobExtension[];
}

/** The machine that this daemon runs on. It touches nothing until a job comes. */
export class RealMachine implements Machine {
  readonly #options: MachineOptions;
  #facilities: Facilities | undefined;

  constructor(options: MachineOptions) {
    this.#options = options;
  }

  describe(): HostReport {
    return describeMachine();
  }

  open(job: JobInfo): Workplace {
    this.#facilities ??= this.#build();
    this.#facilities.pipes.tryAgain();
    return new ProcessWorkplace(this.#facilities, job);
  }

  lease(ms: number | null): void {
    this.#facilities?.watcher.lease(ms);
  }

  crash(): void {
    process.kill(process.pid, 'SIGKILL');
  }

  async close(): Promise<void> {
    this.#facilities?.pipes.close();
    await this.#facilities?.watcher.close();
  }

  #build(): Facilities {
    const { address, log, extensions } = this.#options;
    const temporary = new TemporaryDirectory();
    const pipes = new PipePool();
    return {
      address,
      extensions,
      temporary,
      pipes,
      watcher: new Watcher(temporary.path, log),
      spawner: new Spawner(pipes),
      memory: new MemoryGuard(),
      environment: { ...process.env },
    };
  }
}
