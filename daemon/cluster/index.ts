export type { Cluster } from '../../lib/cluster/cluster.ts';
export type {
  ClusterClosure,
  ClusterEvents,
  ClusterMember,
  ClusterMessageInfo,
  ClusterStats,
  ClusterTypes,
  ClusterWarning,
  Leadership,
  MachineDefinition,
  ReplicatedState,
  RequestInfo,
  RequestOptions,
} from '../../lib/cluster/types.ts';
export { OverlayError } from '../../lib/errors.ts';
export { type ClusterOptions, joinCluster } from './join.ts';
