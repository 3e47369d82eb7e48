import { EmbeddedDaemon } from '../../daemon/embedded/daemon.ts';
import { EmbeddedMember } from '../../daemon/embedded/member.ts';
import { MemoryNetwork } from '../../daemon/embedded/network.ts';
import { newSecret } from '../../daemon/random.ts';
import { after } from '../../daemon/runtime.ts';
import { messageOf } from '../../lib/errors.ts';
import { abortable } from '../../lib/promises.ts';
import { AGENT_LIMITS } from '../agents/limits.ts';
import type { DaemonRequest, StartFailure, StartResult } from '../agents/shared/types.ts';
import type { Deployment, DeploymentPlan } from './deployment.ts';
import { checkPorts } from './ports.ts';

/** For a job on this machine alone. Its daemons are objects in this process, which need no second Node and no port. */
export class InProcessDeployment implements Deployment {
  readonly root: EmbeddedMember;
  /** The supervisors do it. */
  readonly cleansUpAlone = true;
  readonly #plan: DeploymentPlan;
  readonly #network = new MemoryNetwork();
  readonly #secret = newSecret();
  /** The daemons that have not ended, and their ranks. */
  readonly #daemons = new Map<EmbeddedDaemon, number>();

  constructor(plan: DeploymentPlan) {
    checkPorts(plan.options.ports);
    this.#plan = plan;
    this.root = new EmbeddedMember(this.#network, plan.loggerOf(0));
    this.root.found(plan.settings);
  }

  start(requests: readonly DaemonRequest[], signal?: AbortSignal): Promise<StartResult>[] {
    return requests.map((request) => this.#start(request, signal));
  }

  abandon(rank: number): void {
    for (const [daemon, held] of this.#daemons) if (held === rank) daemon.kill();
  }

  async ranksStopped(): Promise<void> {
    await Promise.all(Array.from(this.#daemons.keys(), (daemon) => daemon.ranksStopped()));
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#daemons.keys(), (daemon) => daemon.close()));
  }

  async #start({ rank, host }: DaemonRequest, signal: AbortSignal | undefined): Promise<StartResult> {
    const failure = (kind: StartFailure['kind'], cause: string): StartFailure => ({
      state: 'failed',
      kind,
      message: `cannot start a daemon on ${host.name}: ${cause}`,
      output: '',
    });
    if (!host.local) return failure('other', 'the overlay listens on this machine only');
    if (signal?.aborted) return failure('cancelled', 'the launch was cancelled');
    const { launchTimeoutMs = AGENT_LIMITS.defaultLaunchTimeoutMs } = this.#plan.options;
    const limit = launchTimeoutMs > 0 ? after(launchTimeoutMs, () => this.abandon(rank)) : undefined;
    try {
      return { state: 'up', ...(await abortable(this.#embed(rank).up, signal, 'the start')) };
    } catch (error) {
      this.abandon(rank);
      return failure(signal?.aborted ? 'cancelled' : 'other', messageOf(error));
    } finally {
      limit?.cancel();
    }
  }

  #embed(rank: number): EmbeddedDaemon {
    const [network, secret, log] = [this.#network, this.#secret, this.#plan.loggerOf(rank)];
    const daemon = new EmbeddedDaemon({ network, contact: this.root.address, rank, secret, log });
    this.#daemons.set(daemon, rank);
    void daemon.ended.then(() => this.#daemons.delete(daemon));
    return daemon;
  }
}
