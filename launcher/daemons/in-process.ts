import { EmbeddedDaemon } from '../../daemon/embedded.ts';
import { newSecret } from '../../daemon/random.ts';
import { after, REAL_CLOCK } from '../../daemon/runtime.ts';
import { messageOf } from '../../lib/errors.ts';
import { LocalOverlay } from '../../lib/jobs/local-overlay.ts';
import { silenceTimeoutMs } from '../../lib/overlay/link/keepalive.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import { abortable } from '../../lib/promises.ts';
import { AGENT_LIMITS } from '../agents/limits.ts';
import type { DaemonRequest, StartFailure } from '../agents/shared/types.ts';
import type { Deployed, Deployment, DeploymentPlan } from './deployment.ts';
import { checkPorts } from './ports.ts';

/** For a job on this machine alone. Its daemons are objects in this process, which need no second Node and no port. */
export class InProcessDeployment implements Deployment {
  readonly #overlay = new LocalOverlay(REAL_CLOCK);
  readonly root = this.#overlay.root;
  /** The supervisors do it. */
  readonly cleansUpAlone = true;
  readonly #plan: DeploymentPlan;
  readonly #timeoutMs: number;
  readonly #secret = newSecret();
  /** The daemons that have not ended, and their ranks. */
  readonly #daemons = new Map<EmbeddedDaemon, number>();

  constructor(plan: DeploymentPlan) {
    checkPorts(plan.options.ports);
    const { radix, strategy, keepalive, outageMs } = plan.options;
    this.#timeoutMs = silenceTimeoutMs(resolveSettings({ radix, strategy, keepalive, outageMs }).keepalive);
    this.#plan = plan;
  }

  start(requests: readonly DaemonRequest[], signal?: AbortSignal): Promise<Deployed>[] {
    return requests.map((request) => this.#start(request, signal));
  }

  abandon(rank: number): void {
    for (const [daemon, held] of this.#daemons) if (held === rank) daemon.kill();
  }

  async ranksStopped(): Promise<void> {
    await Promise.all(Array.from(this.#daemons.keys(), (daemon) => daemon.ranksStopped()));
  }

  closeRoot(): Promise<void> {
    return this.root.close();
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#daemons.keys(), (daemon) => daemon.ended));
  }

  async #start({ rank, host }: DaemonRequest, signal: AbortSignal | undefined): Promise<Deployed> {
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
      return { state: 'up', pid: await abortable(this.#embed(rank).up, signal, 'the start') };
    } catch (error) {
      this.abandon(rank);
      return failure(signal?.aborted ? 'cancelled' : 'other', messageOf(error));
    } finally {
      limit?.cancel();
    }
  }

  #embed(rank: number): EmbeddedDaemon {
    const member = this.#overlay.join(rank);
    void member.closed.then(
      ({ error }) => error?.code === 'INTERNAL' && this.#plan.log(rank, `radixd: ${error.stack}`),
    );
    const daemon = new EmbeddedDaemon(member, {
      secret: this.#secret,
      timeoutMs: this.#timeoutMs,
      log: this.#plan.loggerOf(rank),
    });
    this.#daemons.set(daemon, rank);
    void daemon.ended.then(() => this.#daemons.delete(daemon));
    return daemon;
  }
}
