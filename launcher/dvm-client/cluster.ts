import { randomUUID } from 'node:crypto';
import { messageOf } from '../../lib/errors.ts';
import type { HostReport } from '../../lib/jobs/host-report.ts';
import type { DvmClient } from '../../lib/jobs/remote/client.ts';
import { RemoteJob } from '../../lib/jobs/remote/remote-job.ts';
import type { RosterHost } from '../../lib/jobs/serving/protocol.ts';
import { checkSpec } from '../../lib/jobs/spec/check.ts';
import type { Cluster, HostStart } from '../daemons/cluster.ts';
import { LaunchError } from '../errors.ts';
import type { Host } from '../hosts/pool.ts';
import type { Emit } from '../run/events.ts';
import { locate } from './locate.ts';
import { LocatedClient } from './located-client.ts';

/** A DVM as one launch sees it. It starts no daemon: that is for `radixctl grow`. */
export class DvmCluster implements Cluster {
  readonly client: Cluster['client'] = {
    submit: (spec, listener) => {
      checkSpec(spec);
      return new RemoteJob(this.#dvm, randomUUID(), spec, listener);
    },
  };
  readonly #dvm: DvmClient;
  readonly #emit: Emit;
  readonly #announced = new Set<string>();
  /** By name, the hosts that take ranks. */
  #open = new Map<string, RosterHost>();

  constructor(dvm: DvmClient, emit: Emit) {
    this.#dvm = dvm;
    this.#emit = emit;
    this.#readRoster();
    let { epoch } = dvm.roster;
    dvm.onRoster(() => {
      this.#readRoster();
      if (dvm.roster.epoch <= epoch) return;
      epoch = dvm.roster.epoch;
      emit({ type: 'view', epoch, failed: dvm.roster.failed });
    });
  }

  static async open(path: string, emit: Emit, signal: AbortSignal): Promise<DvmCluster> {
    const located = await locate(path);
    if (located.contact.job)
      throw new LaunchError(`${located.path} is the contact file of one job, and not of a DVM`);
    return new DvmCluster(await LocatedClient.connect(located, signal), emit);
  }

  sharedHosts(): Host[] {
    return Array.from(
      this.#open.values(),
      ({ name, slots, maxSlots, group, preemptible, memoryBytes, gpus = 0 }) => ({
        name,
        slots,
        maxSlots,
        group,
        preemptible,
        memoryBytes,
        gpus,
        local: false,
      }),
    );
  }

  up(hosts: readonly Host[]): Promise<HostStart>[] {
    return hosts.map(({ name }) => Promise.resolve(this.#startOf(name)));
  }

  async describe({ name }: Host): Promise<HostReport> {
    const host = this.#open.get(name);
    if (!host) throw new LaunchError(`${name} is not up in the DVM`);
    const report = await this.#dvm.call({ type: 'describe', daemon: host.daemon }).catch((error: unknown) => {
      throw new LaunchError(`${name} was lost before the job began: ${messageOf(error)}`);
    });
    return { ...report, gpus: host.gpus };
  }

  hostOf(daemon: number): string | undefined {
    return this.#dvm.roster.hosts.find((host) => host.daemon === daemon)?.name;
  }

  async close(): Promise<void> {
    this.#dvm.close();
  }

  #readRoster(): void {
    const open = this.#dvm.roster.hosts.filter(({ state, slots }) => state === 'up' && slots > 0);
    this.#open = new Map(open.map((host) => [host.name, host]));
  }

  #startOf(name: string): HostStart {
    const host = this.#open.get(name);
    if (!host)
      return { state: 'failed', kind: 'unreachable', message: `${name} is not up in the DVM`, output: '' };
    const { daemon, incarnation, pid } = host;
    const life = `${daemon}.${incarnation}`;
    if (!this.#announced.has(life)) this.#emit({ type: 'daemon-up', daemon, host: name, pid });
    this.#announced.add(life);
    return { state: 'up', daemon };
  }
}
