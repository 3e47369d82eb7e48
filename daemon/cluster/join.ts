import { hostname } from 'node:os';
import { Cluster } from '../../lib/cluster/cluster.ts';
import { resolveReplicaOptions } from '../../lib/cluster/options.ts';
import type { ClusterTypes, MetaOf, ReplicaOptions } from '../../lib/cluster/types.ts';
import { OverlayError } from '../../lib/errors.ts';
import { checked, plainObject } from '../../lib/validation.ts';
import { DAEMON_LIMITS } from '../limits.ts';
import { checkDaemonOptions, checkSecret, type DaemonOptions } from '../options.ts';
import { unheardWarnings } from '../warnings.ts';
import { openHost } from './host.ts';
import { type MetricsRegistry, prepareMetrics } from './metrics.ts';

export interface ClusterOptions<T extends ClusterTypes = ClusterTypes>
  extends DaemonOptions,
    ReplicaOptions<MetaOf<T>> {
  /** At least 16 characters. Of a list, the first is presented and all are accepted. */
  readonly secret: string | readonly string[];
  /** A registry of prom-client, which gets this replica's metrics until it closes. */
  readonly registry?: MetricsRegistry | undefined;
}

function secretsOf(secret: unknown): [string, ...string[]] {
  const secrets: unknown[] = Array.isArray(secret) ? secret : [secret];
  if (secrets.length === 0 || secrets.length > DAEMON_LIMITS.maxSecrets)
    throw new OverlayError(
      'BAD_ARGUMENT',
      `secret must be a string, or a list of 1 to ${DAEMON_LIMITS.maxSecrets}`,
    );
  for (const each of secrets) checkSecret(each);
  return secrets as [string, ...string[]];
}

/** Joins the cluster that a seed belongs to. If there is none, the replicas found one once `expect` are in touch. */
export async function joinCluster<T extends ClusterTypes = ClusterTypes>(
  options: ClusterOptions<T>,
): Promise<Cluster<T>> {
  checked('the options of joinCluster', plainObject, options);
  const { secret, listen, advertise, logger, registry, ...rest } = options;
  checkDaemonOptions('start', { logger });
  const [secrets, settings] = [secretsOf(secret), resolveReplicaOptions(rest, hostname())];
  const register = registry === undefined ? undefined : await prepareMetrics(registry);
  const host = await openHost(secrets, { listen, advertise, logger });
  const cluster = await Cluster.join<T>(host, settings, logger ? undefined : unheardWarnings());
  register?.(cluster);
  return cluster;
}
