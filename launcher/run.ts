/** One launch from its options to its result: plan, start the daemons, submit, and clean up on every path. */
import { describeMachine } from '../daemon/jobs/index.ts';
import { OverlayError } from '../lib/errors.ts';
import type { JobHandle } from '../lib/job/client.ts';
import { type JobEvent, type OutputChunk, STATUS } from '../lib/job/events.ts';
import type { Policy } from '../lib/job/spec.ts';
import type { Cluster } from './cluster.ts';
import { DvmCluster } from './dvm/cluster.ts';
import { withDetachedStreams } from './dvm/options.ts';
import { sharingOf } from './dvm/sharing.ts';
import { LaunchError } from './errors.ts';
import { EventLog } from './event-log.ts';
import { type Emit, type LaunchResult, resultWithoutJob } from './events.ts';
import { JobDraft } from './job-draft.ts';
import { LAUNCHER_LIMITS } from './limits.ts';
import type { LaunchOptions } from './options.ts';
import { JobOutput } from './output/job-output.ts';
import { OneShotOverlay } from './overlay.ts';
import { afterLimit, Patience } from './patience.ts';
import { rehearse } from './plan/rehearse.ts';
import { hostsOf, type PlacementRequest, readRequest } from './plan/request.ts';
import { policyOf } from './recovery/policy.ts';
import { Recovery } from './recovery/recovery.ts';
import { TaskRun, withTaskDefaults } from './recovery/tasks/task-run.ts';
import { type Started, Startup } from './start.ts';
import { feedInput } from './stdio/feed.ts';
import {
  interruptedBy,
  notStarted,
  outputFailed,
  overruled,
  TIMED_OUT_IN_OUTPUT,
  TIMED_OUT_IN_STARTUP,
  type Verdict,
} from './verdicts.ts';

export interface RunObserver {
  readonly event: Emit;
  output(chunk: OutputChunk): void;
}

export class Run {
  readonly #options: LaunchOptions;
  readonly #observer: RunObserver;
  readonly #policy: Policy;
  readonly #starting = new AbortController();
  readonly #patience = new Patience(() => this.#job?.discardOutput());
  /** Why the launcher ended the job, if it did. The first reason stands. */
  #verdict: Verdict | undefined;
  #log: EventLog | undefined;
  #output: JobOutput | undefined;
  #cluster: Cluster | undefined;
  #recovery: Recovery | undefined;
  #tasks: TaskRun | undefined;
  /** While it runs. */
  #job: JobHandle | undefined;
  /** Resolves once the job is submitted, or never will be. */
  readonly #pastStartup: Promise<void>;
  #endStartup: () => void = () => {};
  #wantsSuspended = false;

  constructor(options: LaunchOptions, observer: RunObserver) {
    this.#options = withDetachedStreams(withTaskDefaults(options));
    this.#observer = observer;
    this.#policy = policyOf(options);
    this.#pastStartup = new Promise((resolve) => (this.#endStartup = resolve));
  }

  async toEnd(): Promise<LaunchResult> {
    try {
      const ended = await this.#conduct()
        .finally(() => this.#recovery?.close())
        .finally(() => this.#tasks?.close())
        .catch((error: unknown) => this.#resultOfError(error));
      if (ended.outcome === 'timed-out') this.#patience.endsIn(LAUNCHER_LIMITS.lastOutputMs);
      await Promise.all([this.#cluster?.close(), this.#patience.awaits(this.#output?.finish())]);
      const result = overruled(ended, this.#verdict);
      this.#emit({ type: 'job-end', ...result });
      await this.#patience.awaits(this.#log?.flush());
      return result;
    } finally {
      this.#endStartup();
      this.#patience.close();
      this.#output?.close();
      this.#log?.close();
    }
  }

  cancel(signal: NodeJS.Signals): void {
    this.#interrupt(interruptedBy(signal), signal);
    this.#patience.endsIn(signal === 'SIGKILL' ? 0 : this.#policy.graceMs + LAUNCHER_LIMITS.lastOutputMs);
  }

  signal(signal: NodeJS.Signals, rank: number | undefined): void {
    this.#job?.signal(signal, rank);
  }

  async suspend(): Promise<void> {
    this.#wantsSuspended = true;
    await this.#pastStartup;
    if (this.#wantsSuspended) await this.#job?.suspend();
  }

  resume(): void {
    this.#wantsSuspended = false;
    this.#job?.resume();
  }

  readonly #emit: Emit = (event) => {
    this.#log?.write(event);
    this.#observer.event(event);
    this.#recovery?.event(event);
  };

  /** All that can be refused without a host is refused before the first is contacted. */
  async #conduct(): Promise<LaunchResult> {
    const options = this.#options;
    if (options.eventsFile !== undefined) this.#log = new EventLog(options.eventsFile, this.#emit);
    if (options.dvm !== undefined)
      this.#cluster = await DvmCluster.open(options.dvm, this.#emit, this.#starting.signal);
    const request = readRequest(options, process.env, this.#cluster?.sharedHosts?.());
    const recovery = await Recovery.plan(options, request, this.#emit);
    this.#recovery = recovery;
    if (options.doNotLaunch) {
      const ranks = rehearse(recovery.request, describeMachine(), this.#emit);
      this.#emit({ type: 'map', ranks });
      return { ...resultWithoutJob({ status: 0, outcome: 'succeeded', message: '' }), size: ranks.length };
    }
    if (options.tasks !== undefined) {
      this.#tasks = await TaskRun.open(options.tasks, options.journal);
      const { total, left } = this.#tasks;
      this.#emit({ type: 'tasks', total, done: total - left });
      if (left === 0) return resultWithoutJob({ status: 0, outcome: 'succeeded', message: '' });
    }
    const draft = new JobDraft(options, this.#policy, this.#emit);
    const output = new JobOutput(options, (error) => this.#interrupt(outputFailed(error), 'SIGTERM'));
    this.#output = output;
    const { cluster, started } = await this.#start(request, recovery);
    const sharing =
      cluster.sharedHosts &&
      (await sharingOf({ options, request, started, tasks: this.#tasks?.left }, cluster));
    // A DVM places the ranks when it is their turn.
    if (!sharing) this.#emit({ type: 'map', ranks: started.ranks });
    this.#starting.signal.throwIfAborted();
    const mode = output.modeFor(this.#tasks?.total ?? started.ranks.length);
    const spec = { ...draft.specFor(started, mode, this.#tasks?.work()), ...(sharing && { sharing }) };
    const job = cluster.client.submit(spec, {
      event: (event) => this.#onJobEvent(event),
      output: (chunks) => {
        for (const chunk of chunks) this.#observer.output(chunk);
        return output.write(chunks);
      },
      readFile: (index) => draft.preload.read(index),
    });
    recovery.follow(job, cluster, started);
    return this.#follow(job);
  }

  async #start(
    request: PlacementRequest,
    recovery: Recovery,
  ): Promise<{ cluster: Cluster; started: Started }> {
    const { signal } = this.#starting;
    signal.throwIfAborted();
    const hosts = hostsOf(request);
    const options = { ...this.#options, launcher: request.source.launcher };
    const cluster = this.#cluster ?? (await OneShotOverlay.open(hosts, options, this.#emit));
    this.#cluster = cluster;
    const limit = afterLimit(this.#policy.timeoutMs, 0, () =>
      this.#interrupt(TIMED_OUT_IN_STARTUP, 'SIGTERM'),
    );
    try {
      const evenIfIdle = options.localHosts === undefined ? [] : hostsOf(recovery.request);
      const chosen = await recovery.choose(cluster, signal);
      return { cluster, started: await new Startup(chosen, cluster, this.#emit, signal).run(evenIfIdle) };
    } finally {
      clearTimeout(limit);
    }
  }

  async #follow(job: JobHandle): Promise<LaunchResult> {
    this.#job = job;
    this.#endStartup();
    const { timeoutMs, graceMs } = this.#policy;
    const endInput = feedInput(this.#options.stdin, job, this.#emit);
    // A job cannot end while its output waits for a reader, and its time limit must hold even then.
    const overdue = afterLimit(timeoutMs, graceMs + LAUNCHER_LIMITS.lastOutputMs, () => {
      this.#verdict ??= TIMED_OUT_IN_OUTPUT;
      this.#patience.endsIn(0);
    });
    try {
      return await job.result;
    } catch (error) {
      if (!(error instanceof OverlayError)) throw error;
      return resultWithoutJob({
        status: STATUS.lost,
        outcome: 'failed',
        message: `the job was lost: ${error.message}`,
      });
    } finally {
      this.#job = undefined;
      clearTimeout(overdue);
      endInput();
    }
  }

  #onJobEvent(event: JobEvent): void {
    if (event.type === 'rank-exit') this.#tasks?.ended(event);
    if (event.type === 'job-start') this.#output?.begin(event.job);
    if (event.type === 'host-lost') {
      const heirHost = event.heir === null ? null : (this.#cluster?.hostOf(event.heir) ?? null);
      this.#emit({ ...event, heirHost });
      // The end is told last of all, with the status that the launcher really gives.
    } else if (event.type !== 'job-end') this.#emit(event);
  }

  #interrupt(verdict: Verdict, signal: NodeJS.Signals): void {
    this.#verdict ??= verdict;
    this.#starting.abort();
    this.#job?.cancel({ status: this.#verdict.status, signal });
  }

  async #resultOfError(error: unknown): Promise<LaunchResult> {
    this.#endStartup();
    if (this.#verdict && error === this.#starting.signal.reason) return resultWithoutJob(this.#verdict);
    if (error instanceof LaunchError || error instanceof OverlayError)
      return resultWithoutJob(notStarted(error.message));
    await this.#cluster?.close();
    throw error;
  }
}
