import type { HostsWanted, LossCause } from '../../../lib/jobs/events.ts';
import type { JobHost } from '../../../lib/jobs/spec/spec.ts';
import type { Cluster } from '../../daemons/cluster.ts';
import type { Host } from '../../hosts/pool.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { HostPreference } from './preference.ts';

/** Finds hosts for a running job that lacks slots. */
export interface HostFinder {
  /** A host was lost for this `cause`. Without a cause, its daemon failed to start or died while it had no ranks. */
  failed(name: string, cause?: LossCause): void;
  /** The job's present need, which replaces the last one. A need of no slots ends the search. */
  want(wanted: HostsWanted): void;
  close(): void;
}

/** What a finder needs of the launch. */
export interface HostSearch {
  readonly cluster: Cluster;
  readonly preference: HostPreference;
  readonly noun: 'rank' | 'task';
  /** The hosts that the job may use at present for this need. */
  listed(wanted: HostsWanted): readonly Host[];
  /** Asks a host that is up for its size. */
  measure(host: Host, daemon: number): Promise<JobHost>;
  /** Gives hosts to the job, which takes those that it needs. */
  offer(hosts: readonly JobHost[]): void;
  readonly warn: (message: string) => void;
}

export function isBusy({ name }: Host, { used }: HostsWanted): boolean {
  return used.some(({ host, slots }) => host === name && slots > 0);
}

/** The time from one look for hosts to the next. */
export function searchMsFor({ regrows }: HostsWanted): number {
  return regrows ? RECOVERY_LIMITS.regrowSearchMs : RECOVERY_LIMITS.searchMs;
}
