import type { Registry } from 'prom-client';
import type { ClusterStats } from '../../lib/cluster/types.ts';
import { OverlayError } from '../../lib/errors.ts';

/** The part of prom-client's `Registry` that is used. */
export interface MetricsRegistry {
  registerMetric(metric: never): void;
  removeSingleMetric(name: string): void;
  getSingleMetric(name: string): unknown;
}

interface Measured {
  readonly closed: Promise<unknown>;
  stats(): ClusterStats;
}

const PREFIX = 'radixrun_cluster_';

const GAUGES = [
  ['members', 'members', 'Replicas that this one sees as members'],
  ['quorum', 'hasQuorum', '1 if this replica is a member, and commands can be confirmed'],
  ['open_submits', 'openSubmits', 'Submits and syncs that have not settled'],
  ['open_requests', 'openRequests', 'Requests that have not settled'],
] as const;

const COUNTERS = [
  ['joins_total', 'joins', 'Times that this replica has become a member'],
  ['commands_applied_total', 'commandsApplied', 'Commands that this replica has applied'],
] as const;

/** Checks the registry before the join, and returns the function that adds a replica's metrics to it. */
export async function prepareMetrics(registry: MetricsRegistry): Promise<(replica: Measured) => void> {
  if (typeof registry?.registerMetric !== 'function')
    throw new OverlayError('BAD_ARGUMENT', 'registry must be a Registry of prom-client');
  if (registry.getSingleMetric(`${PREFIX}members`))
    throw new OverlayError('BAD_ARGUMENT', 'registry has the metrics of another replica already');
  const { Counter, Gauge } = await import('prom-client');
  const common = { registers: [registry as unknown as Registry] };
  return (replica) => {
    for (const [name, field, help] of GAUGES) {
      const gauge: InstanceType<typeof Gauge> = new Gauge({
        ...common,
        name: PREFIX + name,
        help,
        collect: () => gauge.set(Number(replica.stats()[field])),
      });
    }
    for (const [name, field, help] of COUNTERS) {
      const collect = (): void => {
        counter.reset();
        counter.inc(replica.stats()[field]);
      };
      const counter = new Counter({ ...common, name: PREFIX + name, help, collect });
    }
    const collect = (): void => {
      leading.reset();
      for (const leadership of replica.stats().leading) leading.set({ leadership }, 1);
    };
    const leading = new Gauge({
      ...common,
      name: `${PREFIX}leading`,
      help: '1 for each leadership that this replica holds',
      labelNames: ['leadership'],
      collect,
    });
    void replica.closed.then(() => {
      for (const [name] of [...GAUGES, ...COUNTERS, ['leading']]) registry.removeSingleMetric(PREFIX + name);
    });
  };
}
