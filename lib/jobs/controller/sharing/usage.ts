// What jobs hold of the pool. It is worked out from the jobs each time, so no slot can be lost or counted
// twice. Other jobs depend on it, so nothing here asserts.

import { type Policy, ranksForGpus } from '../../spec/policy.ts';
import type { Job, PoolHost, Rank } from '../state.ts';

export interface Use {
  slots: number;
  memoryBytes: number;
  gpus: number;
  readonly cpus: Set<number>;
  /** A job that broke down may still run here, and nobody knows how much it takes. */
  isBlocked: boolean;
}

/** By daemon. A daemon of which nothing is held has no entry. */
export type Usage = Map<number, Use>;

export function usageOf(jobs: readonly Job[]): Usage {
  const usage: Usage = new Map();
  for (const job of jobs) addUsage(usage, job);
  return usage;
}

function addUsage(usage: Usage, job: Job): void {
  const useOn = (index: number): Use | undefined => {
    const host = job.hosts[index];
    if (!host || host.state === 'down') return undefined;
    const use = usage.get(host.daemon) ?? {
      slots: 0,
      memoryBytes: 0,
      gpus: 0,
      cpus: new Set(),
      isBlocked: false,
    };
    usage.set(host.daemon, use);
    return use;
  };
  if (job.breakdown) {
    for (const use of job.breakdown.awaiting.map(useOn)) if (use) use.isBlocked = true;
    return;
  }
  const hold = (index: number, { memoryBytes, cpus }: Pick<Rank, 'memoryBytes' | 'cpus'>): void => {
    const use = useOn(index);
    if (!use) return;
    use.slots++;
    use.memoryBytes += memoryBytes;
    use.gpus += job.spec.policy.gpusPerRank;
    for (const cpu of cpus) use.cpus.add(cpu);
  };
  if (job.spec.work.kind === 'ranks') {
    for (const rank of job.ranks) if (mayRun(job, rank)) hold(rank.host, rank);
    return;
  }

  const nextTask = { memoryBytes: job.spec.policy.memoryBytes, cpus: [] };
  for (const [index, { active, reserve, slots, slotCpus = [] }] of job.hosts.entries()) {
    for (const task of active) hold(index, job.ranks[task] ?? nextTask);
    // A host that is being drained has no slots, but may just have taken up a task of its reserve.
    const kept = Math.max(slots, Math.min(reserve.length, 1));
    for (let held = active.length; held < kept; held++) hold(index, nextTask);
    // Only the host knows which of its slots are busy, so the CPUs of all are held while any is.
    const use = kept + active.length > 0 ? useOn(index) : undefined;
    for (const cpus of slotCpus) for (const cpu of cpus) use?.cpus.add(cpu);
  }
}

/** How many more ranks of this size fit on a host. */
export function roomOn(
  host: PoolHost,
  usage: Usage,
  need: Pick<Policy, 'memoryBytes' | 'gpusPerRank'>,
): number {
  const { memoryBytes } = need;
  const use = usage.get(host.daemon);
  if (use?.isBlocked) return 0;
  const bytes = host.memoryBytes - (use?.memoryBytes ?? 0);
  const slots = Math.min(host.slots - (use?.slots ?? 0), gpuRoomOn(host, usage, need));
  return Math.max(0, memoryBytes > 0 ? Math.min(slots, Math.floor(bytes / memoryBytes)) : slots);
}

/** The same by GPUs alone. Unlike slots, they are never oversubscribed. */
export function gpuRoomOn(host: PoolHost, usage: Usage, need: Pick<Policy, 'gpusPerRank'>): number {
  const use = usage.get(host.daemon);
  return ranksForGpus(need, use?.isBlocked ? 0 : (host.gpus ?? 0) - (use?.gpus ?? 0));
}

/** Under `restart-all` even a rank that has succeeded may have to run again. */
function mayRun({ spec, ending }: Job, { process, fate }: Rank): boolean {
  if (process !== 'none') return true;
  if (ending || fate === 'over') return false;
  return fate !== 'succeeded' || spec.policy.onFailure === 'restart-all';
}
