import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { addressesOf } from '../../daemon/dvm/contact-file.ts';
import { newContactPath, removeContact } from '../../daemon/dvm/registry.ts';
import { messageOf } from '../../lib/errors.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import { DvmLost } from '../../lib/jobs/remote/client.ts';
import type { LaunchAgent } from '../agents/agent.ts';
import { radixctlCommand } from '../agents/shared/bundle-files.ts';
import type { Cluster, HostStart } from '../daemons/cluster.ts';
import type { DaemonStarter } from '../daemons/daemon-starter.ts';
import { foundDvm, type Reach, reachIn, startInDvm } from '../daemons/dvm-daemons.ts';
import { DvmCluster } from '../dvm-client/cluster.ts';
import type { LocatedClient } from '../dvm-client/located-client.ts';
import { checkVacant, occupy } from '../dvm-client/vacancy.ts';
import { withCause } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import { policyOf } from '../recovery/policy.ts';
import type { Emit } from '../run/events.ts';
import { listJob } from './job-list.ts';

/** A DVM that is started for one detached job, and ends with it. Until `handOver` it also ends with this process. */
export class OwnDvm implements Cluster {
  readonly client: Cluster['client'] = {
    submit: (spec, listener) => {
      // The daemons store the result beside the file, and the job may end at once.
      const { path, contact } = this.#dvm.located;
      occupy(path, { ...contact, members: addressesOf(this.#dvm.roster) });
      this.#isPublished = true;
      return this.#cluster.client.submit(spec, listener);
    },
  };
  readonly #dvm: LocatedClient;
  readonly #cluster: DvmCluster;
  readonly #starter: DaemonStarter;
  readonly #reach: Reach;
  readonly #hosts: readonly Host[];
  readonly #options: LaunchOptions;
  readonly #emit: Emit;
  readonly #starts = new Map<string, Promise<HostStart>>();
  #isPublished = false;

  private constructor(
    { dvm, starter, reach }: { dvm: LocatedClient; starter: DaemonStarter; reach: Reach },
    hosts: readonly Host[],
    options: LaunchOptions,
    emit: Emit,
  ) {
    this.#dvm = dvm;
    this.#cluster = new DvmCluster(dvm, emit);
    this.#starter = starter;
    this.#reach = reach;
    this.#hosts = hosts;
    this.#options = options;
    this.#emit = emit;
  }

  /** Starts daemon 0, and reserves a daemon for each of `hosts`. */
  static async open(
    hosts: readonly Host[],
    agent: LaunchAgent,
    options: LaunchOptions,
    emit: Emit,
  ): Promise<OwnDvm> {
    const given = options.contactFile;
    const path = resolve(
      given ?? withCause('name a contact file with --contact: ', () => newContactPath('job')),
    );
    await checkVacant(path);
    const reach = reachIn({ ...options, launcher: agent.name as LaunchOptions['launcher'] });
    const founded = await foundDvm({ path, hosts, overlay: options, reach, job: 'detached' });
    return new OwnDvm({ ...founded, reach }, hosts, options, emit);
  }

  sharedHosts(): Host[] {
    return this.#cluster.sharedHosts();
  }

  up(hosts: readonly Host[], signal?: AbortSignal): Promise<HostStart>[] {
    const daemons = hosts
      .filter(({ name }) => !this.#starts.has(name))
      .map((host) => ({ rank: 1 + this.#hosts.findIndex(({ name }) => name === host.name), host }));
    const starts = startInDvm(this.#dvm, this.#starter, daemons, {
      reach: this.#reach,
      emit: this.#emit,
      signal,
    });
    for (const [index, { host }] of daemons.entries())
      this.#starts.set(host.name, starts[index] as Promise<HostStart>);
    return hosts.map(({ name }) => this.#starts.get(name) as Promise<HostStart>);
  }

  describe(host: Host): Promise<HostReport> {
    return this.#cluster.describe(host);
  }

  hostOf(daemon: number): string | undefined {
    return this.#cluster.hostOf(daemon);
  }

  /** Later there may be nobody to start a daemon, so a job that can restart gets one on each of its hosts now. */
  async prepareToDetach(signal: AbortSignal): Promise<void> {
    if (!this.#restarts) return;
    const idle = this.#hosts.filter(({ name }) => !this.#starts.has(name));
    for (const start of await Promise.all(this.up(idle, signal)))
      if (start.state === 'failed' && start.kind !== 'cancelled') this.#warn(start.message);
  }

  async handOver(): Promise<string> {
    const { path } = this.#dvm.located;
    const [only, ...others] = this.#hosts.filter(({ name }) =>
      this.sharedHosts().some((up) => up.name === name),
    );
    try {
      await this.#dvm.call({ type: 'hold', held: false });
      // Of two machines neither has a majority, so the host could not go on without this one.
      if (only && !only.local && others.length === 0) await this.#dismissFounder();
    } catch (error) {
      // The job has ended already, and its daemons with it.
      if (!(error instanceof DvmLost)) throw error;
    }
    this.#starter.detach();
    this.#dvm.close();
    try {
      listJob(path);
    } catch (error) {
      this.#warn(`the job could not be listed (${messageOf(error)}), so radixctl needs --dvm`);
    }
    if (this.#restarts) this.#startTending(path);
    return path;
  }

  /** A DVM ends when the client that holds it hangs up. */
  async close(): Promise<void> {
    this.#dvm.close();
    await this.#starter.close();
    if (this.#isPublished) removeContact(this.#dvm.located.path);
  }

  get #restarts(): boolean {
    return policyOf(this.#options).onFailure.startsWith('restart');
  }

  async #dismissFounder(): Promise<void> {
    await this.#dvm.call({ type: 'drain', daemons: [0], preempts: false });
    await this.#dvm.until(({ stopping, members }) => stopping || members.every(({ daemon }) => daemon !== 0));
  }

  /** Starting a daemon needs the user's ssh, so a process stays on this machine for that, for as long as that is up. */
  #startTending(path: string): void {
    const { hostfile, hosts, exclude = [] } = { ...this.#options, ...this.#options.programs?.[0] };
    const followed = hostfile !== undefined && hosts === undefined ? ['--hostfile', resolve(hostfile)] : [];
    const excluded = followed.length > 0 ? [exclude].flat().flatMap((each) => ['--exclude', each]) : [];
    const [argv0, ...args] = [...radixctlCommand(), 'tend', '--dvm', path, ...followed, ...excluded];
    spawn(process.execPath, args, { argv0, detached: true, stdio: 'ignore' })
      .on('error', (error) => this.#warn(`no daemon of this job will be started again: ${error.message}`))
      .unref();
  }

  #warn(message: string): void {
    this.#emit({ type: 'warning', message });
  }
}
