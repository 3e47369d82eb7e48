import type { JobInfo, JobRunner, Lease, Machine } from '../../lib/jobs/host/machine.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import type { Logger } from '../../lib/runtime.ts';
import { inheritedOpenFiles, OPEN_FILES_VARIABLE } from '../open-files.ts';
import { exactEnvironment } from '../own-process.ts';
import { describeMachine } from './describe.ts';
import { TemporaryDirectory } from './directories.ts';
import type { JobExtension } from './extension.ts';
import { countGpus } from './gpus.ts';
import { MemoryGuard } from './memory.ts';
import { type MachineResources, ProcessRunner } from './runner.ts';
import { type HostTools, hostTools } from './supervisor/programs.ts';
import { Supervisor } from './supervisor/supervisor.ts';

export interface MachineOptions {
  /** How ranks on other hosts reach this one. */
  readonly address: () => Promise<string>;
  readonly log: Logger;
  readonly extensions: readonly JobExtension[];
  /** By default, what the host has. */
  readonly tools?: HostTools;
}

/** The machine that this daemon runs on. It touches nothing until a job comes. */
export class RealMachine implements Machine {
  readonly #options: MachineOptions;
  #resources: MachineResources | undefined;
  #lease: Lease | null = null;

  constructor(options: MachineOptions) {
    this.#options = options;
  }

  get supervisor(): Supervisor {
    return (this.#resources ??= this.#build()).supervisor;
  }

  describe(): HostReport {
    return describeMachine();
  }

  countGpus(): Promise<number> {
    return countGpus();
  }

  open(job: JobInfo): JobRunner {
    this.#resources ??= this.#build();
    return new ProcessRunner(this.#resources, job);
  }

  lease(lease: Lease | null): void {
    this.#lease = lease;
    this.#resources?.supervisor.lease(lease);
  }

  crash(): void {
    process.kill(process.pid, 'SIGKILL');
  }

  async close(): Promise<void> {
    await this.#resources?.supervisor.close();
  }

  #build(): MachineResources {
    const { address, log, extensions, tools = hostTools() } = this.#options;
    const temporary = new TemporaryDirectory();
    const sharedMemory = TemporaryDirectory.inMemory();
    const supervisor = new Supervisor({
      temporary,
      sharedMemory,
      tools,
      log,
      openFiles: inheritedOpenFiles(),
    });
    supervisor.lease(this.#lease);
    const memory = new MemoryGuard(supervisor.processes);
    return {
      address,
      extensions,
      temporary,
      sharedMemory,
      supervisor,
      memory,
      environment: { ...exactEnvironment(), [OPEN_FILES_VARIABLE]: undefined },
    };
  }
}
