import type { RankProcess } from '../../lib/jobs/host/machine.ts';
import { residentBytes } from './groups.ts';
import { PROCESS_LIMITS } from './limits.ts';

interface GuardedProcess extends Pick<RankProcess, 'stop'> {
  /** Its process group, while it runs. */
  readonly group: number | undefined;
}

function mebibytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20)} MiB`;
}

/** Kills the ranks whose process groups grow past their limit. It costs nothing while no rank has one. */
export class MemoryGuard {
  readonly #limits = new Map<GuardedProcess, number>();

  watch(process: GuardedProcess, limitBytes: number): void {
    if (this.#limits.size === 0) setTimeout(() => this.#sample(), PROCESS_LIMITS.memorySampleMs).unref();
    this.#limits.set(process, limitBytes);
  }

  #sample(): void {
    const limits = [...this.#limits];
    this.#limits.clear();
    const usage = residentBytes(new Set(limits.flatMap(([{ group }]) => group ?? [])));
    for (const [process, limitBytes] of limits) {
      if (process.group === undefined) continue;
      const usedBytes = usage.get(process.group) ?? 0;
      const detail = `it used ${mebibytes(usedBytes)} of ${mebibytes(limitBytes)}`;
      if (usedBytes > limitBytes) process.stop('SIGKILL', { kind: 'memory-limit', detail });
      else this.watch(process, limitBytes);
    }
  }
}
