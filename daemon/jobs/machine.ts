import type { JobInfo, JobRunner, Lease, Machine } from '../../lib/jobs/host/machine.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import type { Logger } from '../../lib/runtime.ts';
import { describeMachine } from './describe.ts';
import { TemporaryDirectory } from './directories.ts';
import type { JobExtension } from './extension.ts';
import { MemoryGuard } from './memory.ts';
import { PipePool } from './pipes.ts';
import { type MachineResources, ProcessRunner } from './runner.ts';
import { Spawner } from './spawner.ts';
import { Watcher } from './watcher.ts';

export interface MachineOptions {
  readonly address: string;
  readonly log: Logger;
  readonly extensions: readonly JobExtension[];
}

/** The machine that this daemon runs on. It touches nothing until a job comes. */
export class RealMachine implements Machine {
  readonly #options: MachineOptions;
  #resources: MachineResources | undefined;

  constructor(options: MachineOptions) {
    this.#options = options;
  }

  describe(): HostReport {
    return describeMachine();
  }

  open(job: JobInfo): JobRunner {
    this.#resources ??= this.#build();
    this.#resources.pipes.tryAgain();
    return new ProcessRunner(this.#resources, job);
  }

  lease(lease: Lease | null): void {
    this.#resources?.watcher.lease(lease && lease.killAtMs - performance.now());
  }

  crash(): void {
    process.kill(process.pid, 'SIGKILL');
  }

  async close(): Promise<void> {
    this.#resources?.pipes.close();
    await this.#resources?.watcher.close();
  }

  #build(): MachineResources {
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
