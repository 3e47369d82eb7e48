import { hostname } from 'node:os';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { assert, messageOf } from '../../lib/errors.ts';
import type { JobClient } from '../../lib/jobs/client/handle.ts';
import type { Machine } from '../../lib/jobs/host/machine.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import { JobService } from '../../lib/jobs/service.ts';
import { LIMITS } from '../../lib/overlay/limits.ts';
import type { View } from '../../lib/overlay/types.ts';
import type { Logger } from '../../lib/runtime.ts';
import { chooseAgent } from '../agents/choose.ts';
import { LaunchError } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import type { OverlayOptions } from '../options/launch-options.ts';
import type { Emit } from '../run/events.ts';
import type { Cluster, HostStart } from './cluster.ts';
import type { Deployed, Deployment, DeploymentPlan } from './deployment.ts';

function hostsNothing(): never {
  assert(false, 'daemon 0 is no host of the job');
}

const NO_MACHINE: Machine = {
  describe: hostsNothing,
  countGpus: hostsNothing,
  open: hostsNothing,
  crash: hostsNothing,
  lease() {},
  close: () => Promise.resolve(),
};

/** An overlay that lives for one job, with daemon 0 in this process. */
export class OneShotOverlay implements Cluster {
  readonly client: JobClient;
  readonly served: NonNullable<Cluster['served']>;
  readonly #deployment: Deployment;
  readonly #emit: Emit;
  /** The daemon's rank for each host. It never changes, so a restarted daemon gets its old seat in the tree. */
  readonly #daemons = new Map<string, number>();
  readonly #names: string[];
  /** The daemons that are starting or alive. */
  readonly #starts = new Map<number, Promise<HostStart>>();
  /** A daemon that was lost, or never came up, may have a process that has to be ended. */
  #hasFailures = false;
  #closing = false;

  private constructor(deployment: Deployment, names: string[], emit: Emit) {
    const { root } = deployment;
    this.#deployment = deployment;
    this.#names = names;
    this.#emit = emit;
    // This listener must run before the job's, so that a new daemon can be started as soon as the job reports a loss.
    root.onView((view) => this.#onView(view));
    const jobs = new JobService(root, NO_MACHINE, SILENT_LOG);
    this.client = jobs.client;
    this.served = { overlay: root, jobs };
  }

  /** Reserves a daemon for each of `hosts`, in their order, and starts none. */
  static async open(hosts: readonly Host[], options: OverlayOptions, emit: Emit): Promise<OneShotOverlay> {
    if (hosts.length >= LIMITS.maxSize)
      throw new LaunchError(`a job can list at most ${LIMITS.maxSize - 1} hosts, not ${hosts.length}`);
    const { logLevel } = options;
    const names = [hostname()];
    const log = (daemon: number, line: string): void =>
      emit({ type: 'log', daemon, host: names[daemon] ?? '', line });
    const loggerOf = logLevel === undefined ? () => SILENT_LOG : await loggersAt(logLevel, log);
    const deployment = await deploy({ hosts, options, emit, loggerOf, log });
    const overlay = new OneShotOverlay(deployment, names, emit);
    for (const host of hosts) overlay.#daemonOf(host);
    return overlay;
  }

  up(hosts: readonly Host[], signal?: AbortSignal): Promise<HostStart>[] {
    const wanted = hosts.map((host) => ({ rank: this.#daemonOf(host), host }));
    const requests = wanted.filter(({ rank }) => !this.#starts.has(rank));
    for (const { rank, host } of requests)
      this.#emit({ type: 'daemon-start', daemon: rank, host: host.name });
    const results = requests.length === 0 ? [] : this.#deployment.start(requests, signal);
    for (const [index, { rank, host }] of requests.entries()) {
      const result = results[index] as Promise<Deployed>;
      this.#starts.set(
        rank,
        result.then((start) => this.#onStart(rank, host.name, start)),
      );
    }
    return wanted.map(({ rank }) => this.#starts.get(rank) as Promise<HostStart>);
  }

  async describe(host: Host, withGpus = false): Promise<HostReport> {
    try {
      return await this.client.describe(this.#daemonOf(host), withGpus);
    } catch (error) {
      throw new LaunchError(`${host.name} was lost before the job began: ${messageOf(error)}`);
    }
  }

  hostOf(daemon: number): string | undefined {
    return this.#names[daemon];
  }

  async ranksStopped(): Promise<void> {
    await this.#deployment.ranksStopped?.();
  }

  async close(): Promise<void> {
    this.#closing = true;
    await this.#deployment.closeRoot();
    await this.#deployment.close();
  }

  async release(): Promise<void> {
    if (!this.#deployment.cleansUpAlone || this.#hasFailures) return this.close();
    this.#closing = true;
    await this.#deployment.closeRoot();
  }

  #daemonOf({ name }: Host): number {
    const daemon = this.#daemons.get(name) ?? this.#names.push(name) - 1;
    this.#daemons.set(name, daemon);
    return daemon;
  }

  #onStart(daemon: number, host: string, start: Deployed): HostStart {
    if (start.state === 'up') {
      this.#emit({ type: 'daemon-up', daemon, host, pid: start.pid });
      return { state: 'up', daemon };
    }
    this.#hasFailures = true;
    this.#starts.delete(daemon);
    if (start.kind !== 'cancelled') this.#emit({ type: 'host-failed', daemon, host, message: start.message });
    return start;
  }

  #onView({ epoch, failed, changes }: View): void {
    this.#hasFailures ||= changes.died.length > 0;
    for (const daemon of changes.died) this.#deployment.abandon(daemon);
    for (const daemon of [...changes.died, ...changes.left]) this.#starts.delete(daemon);
    if (!this.#closing) this.#emit({ type: 'view', epoch, failed });
  }
}

/** Loads only the one that is needed. Under the local agent the hosts stand for machines, and so get a process each. */
async function deploy(plan: DeploymentPlan): Promise<Deployment> {
  const isHereAlone =
    plan.hosts.every(({ local }) => local) && chooseAgent(plan.options.launcher).scope !== 'this-machine';
  if (isHereAlone) return new (await import('./in-process.ts')).InProcessDeployment(plan);
  return (await import('./networked.ts')).deployOnNetwork(plan);
}

async function loggersAt(level: string, log: DeploymentPlan['log']): Promise<(daemon: number) => Logger> {
  const { pino } = await import('pino');
  return (daemon) => pino({ level }, { write: (line: string) => log(daemon, line.trimEnd()) });
}
