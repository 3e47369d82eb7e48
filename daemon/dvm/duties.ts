import { messageOf } from '../../lib/errors.ts';
import type { Input } from '../../lib/jobs/controller/inputs.ts';
import type { Enlistment } from '../../lib/jobs/controller/sharing/pool.ts';
import { usageOf } from '../../lib/jobs/controller/sharing/usage.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import { DVM_LIMITS } from './limits.ts';
import { isSelf, type Site, stateOf } from './site.ts';

/** A daemon's own part in the pool: it enlists, leaves once it is drained, and ends with the DVM. */
export class Duties {
  readonly #site: Site;
  readonly #host: Enlistment;
  #phase: 'serving' | 'draining' | 'stopping' | 'closing' = 'serving';
  #lastCall: NodeJS.Timeout | undefined;

  constructor(site: Site, host: Enlistment) {
    this.#site = site;
    this.#host = host;
  }

  adopted(): void {
    const { daemon, jobs } = this.#site;
    if (!stateOf(this.#site).pool.some((host) => isSelf(this.#site, host))) {
      void jobs.put({
        type: 'enlist',
        daemon: daemon.rank,
        incarnation: daemon.incarnation,
        host: this.#host,
      });
    }
    this.#review();
  }

  applied(input: Input): void {
    if (
      input.type === 'drain' &&
      input.daemons.includes(this.#site.daemon.rank) &&
      this.#phase !== 'closing'
    ) {
      if (input.preempts) this.#close(() => this.#leave());
      else if (this.#phase === 'serving') this.#phase = 'draining';
    }
    this.#review();
  }

  close(): void {
    this.#phase = 'closing';
    clearTimeout(this.#lastCall);
  }

  #review(): void {
    if (this.#phase === 'closing') return;
    const { jobs, stopping } = stateOf(this.#site);
    if (stopping && jobs.length === 0) this.#close(() => this.#stop());
    else if (stopping && this.#phase !== 'stopping') {
      this.#phase = 'stopping';
      const graceMs = jobs.reduce((most, { spec }) => Math.max(most, spec.policy.graceMs), 0);
      const kill = (): void => void this.#site.jobs.put({ type: 'stop', signal: 'SIGKILL' });
      this.#lastCall = setTimeout(kill, graceMs + DVM_LIMITS.lastOutputMs);
    } else if (this.#phase === 'draining' && !usageOf(jobs).has(this.#site.daemon.rank)) {
      this.#close(() => this.#leave());
    }
  }

  #close(how: () => Promise<void>): void {
    this.close();
    how().catch((error: unknown) => controlOf(this.#site.daemon).fail(error));
  }

  async #leave(): Promise<void> {
    const { daemon, jobs, log } = this.#site;
    log.info({}, 'leaving the DVM');
    await jobs.preempt();
    await daemon.close();
  }

  /** A daemon that had not heard of the stop would find all the others gone, and carry on alone. */
  async #stop(): Promise<void> {
    const { daemon, log } = this.#site;
    const { repairBoundMs } = controlOf(daemon);
    const waitMs = DVM_LIMITS.stopMs + (Number.isFinite(repairBoundMs) ? Math.ceil(repairBoundMs) : 0);
    log.info({}, 'stopping with the DVM');
    await daemon
      .fence('radixrun.dvm.stop', { onFailure: 'continue', signal: AbortSignal.timeout(waitMs) })
      .catch((error: unknown) => log.warn({ reason: messageOf(error) }, 'stopping without the others'));
    await daemon.close({ timeoutMs: DVM_LIMITS.leaveMs });
  }
}
