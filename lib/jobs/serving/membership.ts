import { messageOf } from '../../errors.ts';
import { abortable } from '../../promises.ts';
import type { Timer } from '../../runtime.ts';
import type { Enlistment, Input } from '../controller/inputs.ts';
import { jobsOf } from '../controller/job-index.ts';
import { usageOf } from '../controller/sharing/usage.ts';
import { isSameDaemon } from '../daemon-id.ts';
import { type ServingContext, stateOf } from './context.ts';
import { DVM_LIMITS } from './limits.ts';

/** What a daemon is told of its host. By default it has a slot for each core, and all of the machine's memory. */
export type HostSettings = Pick<Enlistment, 'name'> & Partial<Omit<Enlistment, 'pid' | 'cpus'>>;

/** This daemon's place in the DVM's pool of hosts: it enlists, leaves once it is drained, and ends with the DVM. */
export class PoolMembership {
  readonly #context: ServingContext;
  readonly #host: Enlistment;
  /** `draining` and `stopping` wait for jobs to end: those on this host, or all. */
  #phase: 'serving' | 'draining' | 'stopping' | 'closing' = 'serving';
  #killTimer: Timer | undefined;

  constructor(context: ServingContext, host: HostSettings) {
    const report = context.machine.describe();
    const { slots = report.cores, memoryBytes = report.memoryBytes } = host;
    this.#context = context;
    this.#host = { ...host, slots, memoryBytes, pid: context.machine.pid, cpus: report.cpus };
  }

  /** The daemon has got its copy of the jobs' state, or a new one. */
  adopted(): void {
    const { overlay, jobs } = this.#context;
    if (!stateOf(this.#context).pool.some((host) => isSameDaemon(host, overlay.self))) {
      void jobs.put({ type: 'enlist', ...overlay.self, host: this.#host });
    }
    this.#advance();
  }

  applied(input: Input): void {
    const { daemon } = this.#context.overlay.self;
    if (input.type === 'drain' && input.daemons.includes(daemon) && this.#phase !== 'closing') {
      if (input.preempts) this.#closeBy(() => this.#leave());
      else if (this.#phase === 'serving') this.#phase = 'draining';
    }
    this.#advance();
  }

  close(): void {
    this.#phase = 'closing';
    this.#killTimer?.cancel();
  }

  #advance(): void {
    if (this.#phase === 'closing') return;
    const { overlay, clock } = this.#context;
    const state = stateOf(this.#context);
    const { jobs, stopping } = state;
    if (stopping && jobs.length === 0) this.#closeBy(() => this.#stop());
    else if (stopping && this.#phase !== 'stopping') {
      this.#phase = 'stopping';
      // A job cannot end while its output waits for a reader, so the jobs that outlast their grace time are killed.
      const graceMs = jobs.reduce((most, { spec }) => Math.max(most, spec.policy.graceMs), 0);
      const kill = (): void => void this.#context.jobs.put({ type: 'stop', signal: 'SIGKILL' });
      this.#killTimer = clock.after(graceMs + DVM_LIMITS.lastOutputMs, kill);
    } else if (this.#phase === 'draining' && !usageOf(jobsOf(state).running).has(overlay.self.daemon)) {
      this.#closeBy(() => this.#leave());
    }
  }

  #closeBy(ending: () => Promise<void>): void {
    this.close();
    ending().catch((error: unknown) => this.#context.overlay.fail(error));
  }

  async #leave(): Promise<void> {
    const { overlay, jobs, log } = this.#context;
    log.info({}, 'leaving the DVM');
    await jobs.preempt();
    await overlay.close();
  }

  /**
   * All daemons meet in a fence before any of them closes. Otherwise one that had not heard of the stop yet would find
   * all the others gone, and carry on alone.
   */
  async #stop(): Promise<void> {
    const { overlay, jobs, clock, log } = this.#context;
    const { repairBoundMs } = overlay;
    const waitMs = DVM_LIMITS.stopMs + (Number.isFinite(repairBoundMs) ? Math.ceil(repairBoundMs) : 0);
    const timeout = new AbortController();
    const deadline = clock.after(waitMs, () => timeout.abort());
    log.info({}, 'stopping with the DVM');
    try {
      // Clients get their jobs' results only once those are confirmed, which takes the other daemons.
      await abortable(jobs.confirm(), timeout.signal, 'confirming the results');
      await overlay.fence('radixrun.dvm.stop', { onFailure: 'continue', signal: timeout.signal });
    } catch (error) {
      log.warn({ reason: messageOf(error) }, 'stopping without the others');
    }
    deadline.cancel();
    await overlay.close({ timeoutMs: DVM_LIMITS.leaveMs });
  }
}
