// What the controller's state says of a world, which every daemon can tell for every job.

import { spanOf } from '../controller/dynamic/worlds.ts';
import { hostAt } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { WorldId } from '../wire/dynamic.ts';
import type { WorldView } from './machine.ts';

/** Undefined if the job has no such world. The places are those of now, and `hasEnded` follows the job. */
export function viewOf(job: Job, { attempt, spawn }: WorldId): WorldView | undefined {
  const span = spanOf(job, spawn);
  if (!span) return undefined;
  const { first, size } = span;
  const programs = job.dynamic?.spawns[spawn - 1]?.counts.flatMap((count, index) => Array(count).fill(index));
  return {
    first,
    ranks: job.ranks.slice(first, first + size).map(({ host, program, cpus }, rank) => {
      const { daemon, name } = hostAt(job, host);
      return { daemon, host: name, program: programs?.[rank] ?? program, cpus };
    }),
    hasEnded(number) {
      const rank = job.ranks[first + number];
      return job.over || job.breakdown !== null || rank?.attempt !== attempt || rank.process !== 'running';
    },
  };
}
