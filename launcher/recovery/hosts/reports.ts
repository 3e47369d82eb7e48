import { setTimeout as sleep } from 'node:timers/promises';
import type { HostReport } from '../../../lib/jobs/spec.ts';
import type { Cluster } from '../../daemons/cluster.ts';
import type { Host } from '../../hosts/pool.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { Reports } from './preference.ts';

/** What the daemons that run on these hosts say in good time. No daemon is started for it. */
export async function gatherReports(cluster: Cluster, hosts: readonly Host[]): Promise<Reports> {
  const reports = new Map<string, HostReport>();
  const asking = hosts.map(async (host) => reports.set(host.name, await cluster.describe(host)));
  await Promise.race([
    Promise.allSettled(asking),
    sleep(RECOVERY_LIMITS.reportMs, undefined, { ref: false }),
  ]);
  return reports;
}
