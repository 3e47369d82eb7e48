import { OverlayError } from '../../lib/errors.ts';
import type { JobHandle } from '../../lib/jobs/client.ts';
import type { Policy } from '../../lib/jobs/spec.ts';
import { deferred } from '../../lib/promises.ts';
import { type LaunchResult, resultWithoutJob } from './events.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { afterLimit, Patience } from '../output/patience.ts';
import {
  interruptedBy,
  jobLost,
  TIMED_OUT_IN_OUTPUT,
  TIMED_OUT_IN_STARTUP,
  type Verdict,
} from './verdicts.ts';

/** Carries interruptions, signals and time limits to a launch, whichever stage it is at. */
export class Control {
  readonly patience = new Patience(() => this.#job?.discardOutput());
  readonly #policy: Policy;
  readonly #interruption = new AbortController();
  /** Resolves once the job is submitted, or never will be. */
  readonly #pastStartup = deferred();
  #verdict: Verdict | undefined;
  /** While it runs. */
  #job: JobHandle | undefined;
  #wantsSuspended = false;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** Fires at the first interruption. */
  get interrupted(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Why the launcher ended the job, if it did. The first reason stands. */
  get verdict(): Verdict | undefined {
    return this.#verdict;
  }

  interrupt(verdict: Verdict, signal: NodeJS.Signals = 'SIGTERM'): void {
    this.#verdict ??= verdict;
    this.#interruption.abort();
    this.#job?.cancel({ status: this.#verdict.status, signal });
  }

  cancel(signal: NodeJS.Signals): void {
    this.interrupt(interruptedBy(signal), signal);
    this.patience.endsIn(signal === 'SIGKILL' ? 0 : this.#lastOutputMs);
  }

  signal(signal: NodeJS.Signals, rank: number | undefined): void {
    this.#job?.signal(signal, rank);
  }

  async suspend(): Promise<void> {
    this.#wantsSuspended = true;
    await this.#pastStartup.promise;
    if (this.#wantsSuspended) await this.#job?.suspend();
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

  /** Steers the submitted job until it ends. */
  async follow(job: JobHandle): Promise<LaunchResult> {
    this.#job = job;
    this.endStartup();
    // A job cannot end while its output waits for a reader, and its time limit must hold even then.
    const overdue = afterLimit(this.#policy.timeoutMs, this.#lastOutputMs, () => {
      this.#verdict ??= TIMED_OUT_IN_OUTPUT;
      this.patience.endsIn(0);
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

  /** No job is still to come, so `suspend` need not wait for one. */
  endStartup(): void {
    this.#pastStartup.resolve();
  }

  /** From telling the ranks to end until their last output is due. */
  get #lastOutputMs(): number {
    return this.#policy.graceMs + LAUNCHER_LIMITS.lastOutputMs;
  }
}
