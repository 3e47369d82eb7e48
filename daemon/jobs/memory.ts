import type { RankProcess } from '../../lib/jobs/host/machine.ts';
import { PROCESS_LIMITS } from './limits.ts';
import type { Family, ProcessTable } from './supervisor/process-table.ts';

interface GuardedProcess extends Pick<RankProcess, 'stop'> {
  /** While it runs. */
  readonly family: Family | undefined;
}

function mebibytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20)} MiB`;
}

/** Kills the ranks that, with their descendants, grow past their limit. It costs nothing while no rank has one. */
export class MemoryGuard {
  readonly #limits = new Map<GuardedProcess, number>();
  readonly #processes: Pick<ProcessTable, 'find'>;

  constructor(processes: Pick<ProcessTable, 'find'>) {
    this.#processes = processes;
  }

  watch(process: GuardedProcess, limitBytes: number): void {
    if (this.#limits.size === 0) setTimeout(() => this.#sample(), PROCESS_LIMITS.memorySampleMs).unref();
    this.#limits.set(process, limitBytes);
  }

  #sample(): void {
    const watched = [...this.#limits].flatMap(([process, limitBytes]) =>
      process.family ? { process, limitBytes, family: process.family } : [],
    );
    this.#limits.clear();
    const members = this.#processes.find(watched.map(({ family }) => family));
    for (const [index, { process, limitBytes, family }] of watched.entries()) {
      // The root is the keeper, which is not the user's.
      const usedBytes = members[index]!.reduce(
        (sum, each) => sum + (each.pid === family.root ? 0 : each.residentBytes()),
        0,
      );
      const detail = `it used ${mebibytes(usedBytes)} of ${mebibytes(limitBytes)}`;
      if (usedBytes > limitBytes) process.stop('SIGKILL', { kind: 'memory-limit', detail });
      else this.watch(process, limitBytes);
    }
  }
}
