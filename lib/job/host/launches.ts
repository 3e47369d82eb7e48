import { assert } from '../../errors.ts';
import type { Job } from '../controller/state.ts';
import { hostAt, rankOf } from '../controller/state.ts';
import type { Launch } from './machine.ts';

/** Numbers a job's ranks on one host. Programs pick a GPU by that number, so no two running ranks share one. */
export class Launches {
  readonly #job: Job;
  readonly #host: number;
  readonly #localRanks = new Map<number, number>();

  constructor(job: Job, host: number) {
    this.#job = job;
    this.#host = host;
  }

  /** For ranks that start now, in ascending order. */
  plan(ranks: readonly number[]): Launch[] {
    const job = this.#job;
    const { active, slots } = hostAt(job, this.#host);
    const isTasks = job.spec.work.kind === 'tasks';
    const here = isTasks
      ? active
      : [...job.ranks.keys()].filter((rank) => rankOf(job, rank).host === this.#host);
    this.#number(ranks, new Set(job.spec.policy.onFailure === 'restart-all' ? [] : here));
    const shared = {
      size: job.size,
      localSize: isTasks ? slots : here.length,
      group: isTasks ? null : this.#group(),
    };
    return ranks.map((rank) => {
      const { attempt, program, cpus, memoryBytes } = rankOf(job, rank);
      const readsStdin = job.spec.stdin === 'all' || job.spec.stdin === rank;
      const localRank = this.#localRanks.get(rank) ?? 0;
      return { ...shared, rank, attempt, program, cpus, memoryBytes, readsStdin, localRank };
    });
  }

  #number(starting: readonly number[], keeping: ReadonlySet<number>): void {
    for (const rank of this.#localRanks.keys()) if (!keeping.has(rank)) this.#localRanks.delete(rank);
    const taken = new Set(this.#localRanks.values());
    let free = 0;
    for (const rank of starting.filter((number) => !this.#localRanks.has(number))) {
      while (taken.has(free)) free++;
      this.#localRanks.set(rank, free++);
    }
  }

  #group(): Launch['group'] {
    const { ranks, endpoint } = this.#job;
    assert(endpoint, 'ranks start after their rendezvous is known');
    const hostsInOrder = [...new Set(ranks.map(({ host }) => host))];
    return { rank: hostsInOrder.indexOf(this.#host), endpoint };
  }
}
