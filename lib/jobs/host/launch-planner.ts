import { assert } from '../../errors.ts';
import { launchedSize } from '../controller/dynamic/worlds.ts';
import { hostAt, rankOf } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { AttemptId } from '../events.ts';
import type { Launch } from './machine.ts';
import { spawnedAs } from './spawned-program.ts';

type Start = Pick<Launch, 'rank' | 'attempt' | 'gpus'>;

/**
 * Describes to the machine the attempts that start on one host, and gives each rank its local number.
 * Programs pick a GPU by that number, and a task gets its CPUs by it, so no two running ranks share one.
 */
export class LaunchPlanner {
  readonly #job: Job;
  readonly #host: number;
  readonly #localRanks = new Map<number, number>();

  constructor(job: Job, host: number) {
    this.#job = job;
    this.#host = host;
  }

  /** For attempts that start now, in ascending order, beside the ranks that are `running`. */
  plan(attempts: readonly Start[], running: Iterable<number>): Launch[] {
    const launched = attempts.filter(({ rank }) => rank < launchedSize(this.#job));
    return [
      ...(launched.length > 0 ? this.#planLaunched(launched, running) : []),
      ...this.#planSpawned(attempts.filter(({ rank }) => rank >= launchedSize(this.#job))),
    ];
  }

  #planSpawned(attempts: readonly Start[]): Launch[] {
    if (attempts.length === 0) return [];
    const job = this.#job;
    const { active } = hostAt(job, this.#host);
    this.#assignLocalRanks(attempts, new Set(active));
    return attempts.map(({ rank, attempt, gpus }) => {
      const { program, cpus, memoryBytes } = rankOf(job, rank);
      const place = { size: job.size, localRank: this.#localRanks.get(rank) ?? 0, localSize: active.length };
      const spawned = spawnedAs(job, rank);
      return {
        ...place,
        rank,
        attempt,
        program,
        cpus,
        gpus,
        memoryBytes,
        group: null,
        readsStdin: false,
        spawned,
      };
    });
  }

  #planLaunched(attempts: readonly Start[], running: Iterable<number>): Launch[] {
    const job = this.#job;
    const { slots, slotCpus } = hostAt(job, this.#host);
    const size = launchedSize(job);
    const isTasks = job.spec.work.kind === 'tasks';
    const here = isTasks
      ? [...running]
      : [...job.ranks.keys()].filter((rank) => rank < size && rankOf(job, rank).host === this.#host);
    this.#assignLocalRanks(attempts, new Set(job.spec.policy.onFailure === 'restart-all' ? [] : here));
    const localSize = isTasks ? slots : here.length;
    const group = isTasks ? null : this.#group();
    return attempts.map(({ rank, attempt, gpus }) => {
      const { program, cpus: own, memoryBytes } = rankOf(job, rank);
      const readsStdin = job.spec.stdin === 'all' || job.spec.stdin === rank;
      const localRank = this.#localRanks.get(rank) ?? 0;
      const cpus = slotCpus?.[localRank] ?? own;
      return {
        size,
        localSize,
        group,
        rank,
        attempt,
        program,
        cpus,
        gpus,
        memoryBytes,
        readsStdin,
        localRank,
      };
    });
  }

  #assignLocalRanks(starting: readonly AttemptId[], keeping: ReadonlySet<number>): void {
    for (const rank of this.#localRanks.keys()) if (!keeping.has(rank)) this.#localRanks.delete(rank);
    const taken = new Set(this.#localRanks.values());
    let free = 0;
    for (const { rank } of starting) {
      if (this.#localRanks.has(rank)) continue;
      while (taken.has(free)) free++;
      this.#localRanks.set(rank, free++);
    }
  }

  #group(): Launch['group'] {
    const { ranks, endpoint } = this.#job;
    assert(endpoint, 'ranks start after their rendezvous is known');
    const hostsInOrder = [...new Set(ranks.slice(0, launchedSize(this.#job)).map(({ host }) => host))];
    return { rank: hostsInOrder.indexOf(this.#host), size: hostsInOrder.length, endpoint };
  }
}
