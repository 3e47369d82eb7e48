// Which hosts a job starts on: all but the spares, in the order that it prefers.
import type { Cluster } from '../../daemons/cluster.ts';
import { LaunchError } from '../../errors.ts';
import type { Host } from '../../hosts/pool.ts';
import { placeRanks } from '../../plan/map.ts';
import { isPinned } from '../../plan/mapping.ts';
import { hostsOf, type PlacementRequest } from '../../plan/request.ts';
import type { HostPreference } from './preference.ts';
import { gatherReports } from './reports.ts';

export function sparesOf(request: PlacementRequest, count: number): Host[] {
  const hosts = hostsOf(request);
  if (count < hosts.length) return hosts.slice(hosts.length - count);
  throw new LaunchError(`--spares ${count} leaves none of the ${hosts.length} hosts to start on`);
}

/** The request with only these hosts, in this order. */
export function withHosts(request: PlacementRequest, hosts: readonly Host[]): PlacementRequest {
  const place = new Map(hosts.map(({ name }, index) => [name, index]));
  const isSame = hostsOf(request).every(({ name }, index) => place.get(name) === index);
  if (isSame) return request;
  const pools = request.pools.map((pool) => ({
    hosts: pool.hosts
      .filter(({ name }) => place.has(name))
      .sort((a, b) => (place.get(a.name) ?? 0) - (place.get(b.name) ?? 0)),
    sequence: pool.sequence.filter((name) => place.has(name)),
  }));
  const pinned = request.rankfile && pools[0]?.sequence.length !== request.rankfile.length;
  if (pinned || pools.some((pool) => pool.hosts.length === 0)) {
    throw new LaunchError('the spares are the last hosts listed, but the job needs them to start on');
  }
  return { ...request, pools };
}

/** If the ranks need fewer hosts than are listed, `--host-select` orders them. Hosts that it leaves out come last. */
export async function pickHosts(
  request: PlacementRequest,
  preference: HostPreference,
  cluster: Cluster,
  signal: AbortSignal,
): Promise<PlacementRequest> {
  const hosts = hostsOf(request);
  if (!hasChoice(request)) return request;
  // Only a daemon can tell its host's load. A host that fails here is tried again if the job needs it.
  const starts = preference.needsReports ? await Promise.all(cluster.up(hosts, signal)) : [];
  const up = hosts.filter((_, index) => starts[index]?.state === 'up');
  const candidates = preference.needsReports ? up : hosts;
  const picked = await preference.order(candidates, await gatherReports(cluster, up));
  return withHosts(request, [...new Set([...picked, ...candidates, ...hosts])]);
}

function hasChoice(request: PlacementRequest): boolean {
  if (isPinned(request.mapping)) return false;
  const hosts = hostsOf(request);
  const isSized = request.programs.every(({ count }) => count !== undefined);
  if (!isSized || hosts.some(({ slots }) => slots === undefined)) return isSized && hosts.length > 1;
  return new Set(placeRanks(request, new Map()).map(({ host }) => host)).size < hosts.length;
}
