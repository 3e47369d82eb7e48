// OpenMP and BLAS libraries start a thread for every core unless they are told otherwise. Several ranks of one host
// that do so can run many times slower than with a share each. A command line does not tell whether a program uses
// such a library, so this looks at one that runs.

import type { JobInfo } from '../../lib/jobs/host/machine.ts';
import type { Timer } from '../../lib/runtime.ts';
import { after } from '../runtime.ts';
import { readOrEmpty } from '../system-files.ts';
import { describeMachine } from './describe.ts';
import { PROCESS_LIMITS } from './limits.ts';
import type { Family, ProcessTable } from './supervisor/process-table.ts';

const THREADING_LIBRARY = /\/lib(?:gomp|i?omp|\w*openblas|mkl_\w+_thread)[^/\n]*\.so/;
const CHOSEN_COUNT = /(?:^|\0)(?:OMP|MKL|OPENBLAS)_NUM_THREADS=[^\0]/;
const ALLOWED_CPUS = /^Cpus_allowed_list:.*/m;

export interface ThreadWatchDeps {
  readonly job: Pick<JobInfo, 'host' | 'warn'>;
  readonly processes: Pick<ProcessTable, 'find'>;
  /** The job's ranks that run on this host. */
  running(): Family[];
}

/** Looks at one of a job's ranks on this host, at doubling intervals, since libraries load late. */
export class ThreadWatch {
  readonly #deps: ThreadWatchDeps;
  #timer: Timer | undefined;

  constructor(deps: ThreadWatchDeps) {
    this.#deps = deps;
    this.#lookAfter(PROCESS_LIMITS.firstThreadLookMs);
  }

  close(): void {
    this.#timer?.cancel();
  }

  #lookAfter(delayMs: number): void {
    this.#timer = after(delayMs, () => {
      const { job, processes } = this.#deps;
      const ranks = this.#deps.running();
      const [members = []] = processes.find(ranks.slice(0, 1));
      const text = advice(
        job.host,
        ranks.length,
        members.map(({ pid }) => pid),
      );
      if (text) job.warn('threads', text);
      else if (delayMs < PROCESS_LIMITS.lastThreadLookMs) this.#lookAfter(2 * delayMs);
    });
  }
}

/** The warning for a host that runs so many ranks, if they need one. `pids` are the processes of one of them. */
export function advice(host: string, ranks: number, pids: readonly number[]): string | undefined {
  const suspects = ranks < 2 ? [] : pids.flatMap(unlimitedThreads);
  if (suspects.length === 0) return undefined;
  const { cores } = describeMachine();
  if (cores < 2 || suspects.every((threads) => threads < cores)) return undefined;
  const share = Math.max(1, Math.floor(cores / ranks));
  return `${ranks} processes on ${host} each start a thread for every one of its ${cores} cores, which slows them all: add -x OMP_NUM_THREADS=${share}`;
}

/** The process's number of threads, if it has a threading library that neither a variable nor a binding limits. */
function unlimitedThreads(pid: number): [number] | [] {
  const read = (file: string): string => readOrEmpty(`/proc/${pid}/${file}`);
  if (CHOSEN_COUNT.test(read('environ')) || !THREADING_LIBRARY.test(read('maps'))) return [];
  const status = read('status');
  const isBound = ALLOWED_CPUS.exec(status)?.[0] !== ALLOWED_CPUS.exec(readOrEmpty('/proc/self/status'))?.[0];
  return isBound ? [] : [Number(/^Threads:(.*)/m.exec(status)?.[1] ?? 0)];
}
