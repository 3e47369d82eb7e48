import type { JobHandle, JobListener } from '../../lib/jobs/client/handle.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import type { LaunchContext } from '../../lib/jobs/serving/launch-server.ts';
import type { JobSpec } from '../../lib/jobs/spec/spec.ts';
import type { StartFailure } from '../agents/shared/types.ts';
import type { Host } from '../hosts/pool.ts';

export type HostStart = { readonly state: 'up'; readonly daemon: number } | StartFailure;

/** The daemons that a job runs on. They are either started for this job or belong to a DVM. */
export interface Cluster {
  readonly client: { submit(spec: JobSpec, listener: JobListener): JobHandle };
  /** The hosts that accept ranks at present. Only a DVM has this method. */
  sharedHosts?(): Host[];
  /** Starts a daemon on each host that has no living one. Gives a promise for each host; none rejects. */
  up(hosts: readonly Host[], signal?: AbortSignal): Promise<HostStart>[];
  /** Asks a host that is up about its machine. Rejects with a LaunchError if it is lost first. */
  describe(host: Host, withGpus?: boolean): Promise<HostReport>;
  hostOf(daemon: number): string | undefined;
  /** Call it once the job is suspended. It resolves when the ranks will stop even if this process runs no further. */
  ranksStopped?(): Promise<void>;
  /** What a launcher can show others of its job. Only daemons that have their root in this process have it. */
  readonly served?: Pick<LaunchContext, 'overlay' | 'jobs'>;
  /** These two are for daemons that a detached job has to itself. Call the first before the job is submitted. */
  prepareToDetach?(signal: AbortSignal): Promise<void>;
  /** In place of `close`: the daemons go on with the job. Resolves to the path of their contact file. */
  handOver?(): Promise<string>;
  /** Ends what was started for this job. */
  close(): Promise<void>;
  /** In place of `close`, when the job's ranks are gone and this process is about to exit: the daemons end by themselves. */
  release?(): Promise<void>;
}
