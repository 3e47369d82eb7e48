import { MAX_TIMER_MS } from '../../daemon/runtime.ts';
import { OverlayError } from '../../lib/errors.ts';
import type { JobHandle } from '../../lib/jobs/client/handle.ts';
import { inspectionMs } from '../../lib/jobs/inspection/limits.ts';
import { resultWithoutJob } from '../../lib/jobs/result.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { deferred } from '../../lib/promises.ts';
import type { Cluster } from '../daemons/cluster.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { OutputDeadline } from '../output/deadline.ts';
import {
  type EndReason,
  interruptedBy,
  jobLost,
  TIMED_OUT_IN_OUTPUT,
  TIMED_OUT_IN_STARTUP,
} from './end-reasons.ts';
import type { LaunchResult } from './events.ts';

/** Applies interruptions, signals and time limits to a launch, whether its job has been submitted yet or not. */
export class RunControl {
  readonly outputDeadline = new OutputDeadline(() => this.#job?.discardOutput());
  readonly #policy: Policy;
  readonly #interruption = new AbortController();
  /** Resolves once the job is submitted, or never will be. */
  readonly #pastStartup = deferred();
  #endReason: EndReason | undefined;
  /** The job, from its submission until it ends. */
  #job: JobHandle | undefined;
  #cluster: Pick<Cluster, 'ranksStopped'> | undefined;
  #wantsSuspended = false;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** Fires at the first interruption. */
  get interrupted(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Why the launcher ended the job, if it did. Only the first reason is kept. */
  get endReason(): EndReason | undefined {
    return this.#endReason;
  }

  interrupt(endReason: EndReason, signal: NodeJS.Signals = 'SIGTERM'): void {
    this.#endReason ??= endReason;
    this.#interruption.abort();
    this.#job?.cancel({ status: this.#endReason.status, signal });
  }

  cancel(signal: NodeJS.Signals, endReason = interruptedBy(signal)): void {
    this.interrupt(endReason, signal);
    this.outputDeadline.endsIn(signal === 'SIGKILL' ? 0 : this.#lastOutputMs);
  }

  signal(signal: NodeJS.Signals, rank: number | undefined): void {
    this.#job?.signal(signal, rank);
  }

  async suspend(): Promise<void> {
    this.#wantsSuspended = true;
    await this.#pastStartup.promise;
    if (!this.#wantsSuspended) return;
    await this.#job?.suspend();
    await this.#cluster?.ranksStopped?.();
  }

  resume(): void {
    this.#wantsSuspended = false;
    this.#job?.resume();
  }

  /** The job's time limit also bounds the start of its daemons. */
  async limitStartup<T>(start: () => Promise<T>): Promise<T> {
    const limit = afterLimit(this.#policy.timeoutMs, 0, () => this.interrupt(TIMED_OUT_IN_STARTUP));
    return start().finally(() => clearTimeout(limit));
  }

  /** Directs interruptions and signals to the submitted job, and returns its result. */
  async follow(job: JobHandle, cluster: Pick<Cluster, 'ranksStopped'>): Promise<LaunchResult> {
    this.#job = job;
    this.#cluster = cluster;
    this.endStartup();
    // A job cannot end while its output waits for a reader, and its time limit must hold even then.
    // The report at the limit may have to wait for one that is under way.
    const reportsMs = this.#policy.report === 'none' ? 0 : 2 * inspectionMs(this.#policy);
    const overdue = afterLimit(this.#policy.timeoutMs, reportsMs + this.#lastOutputMs, () => {
      this.interrupt(TIMED_OUT_IN_OUTPUT);
      this.outputDeadline.endsIn(0);
    });
    try {
      return await job.result;
    } catch (error) {
      if (error instanceof OverlayError) return resultWithoutJob(jobLost(error));
      throw error;
    } finally {
      this.#job = undefined;
      clearTimeout(overdue);
    }
  }

  /** Call it once the job is submitted or never will be. `suspend` waits for that. */
  endStartup(): void {
    this.#pastStartup.resolve();
  }

  /** The time from telling the ranks to end until their last output is due. */
  get #lastOutputMs(): number {
    return this.#policy.graceMs + LAUNCHER_LIMITS.lastOutputMs;
  }
}

/** Calls `act` once a time limit has been over for `extraMs`. A limit of 0 is none. */
function afterLimit(limitMs: number, extraMs: number, act: () => void): NodeJS.Timeout | undefined {
  return limitMs > 0 ? setTimeout(act, Math.min(limitMs + extraMs, MAX_TIMER_MS)) : undefined;
}
