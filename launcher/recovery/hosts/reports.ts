import { setTimeout as sleep } from 'node:timers/promises';
import type { HostReport } from '../../../lib/jobs/host-report.ts';
import type { Cluster } from '../../daemons/cluster.ts';
import type { Host } from '../../hosts/pool.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { Reports } from './preference.ts';

/** Asks the daemons on these hosts for their load. Hosts that answer late, or have no daemon, are left out. */
export async function gatherReports(cluster: Cluster, hosts: readonly Host[]): Promise<Reports> {
  const reports = new Map<string, HostReport>();
  const asking = hosts.map(async (host) => reports.set(host.name, await cluster.describe(host)));
  await Promise.race([
    Promise.allSettled(asking),
    sleep(RECOVERY_LIMITS.reportMs, undefined, { ref: false }),
  ]);
  return reports;
}
