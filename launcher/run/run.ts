import { describeMachine } from '../../daemon/jobs/describe.ts';
import { countGpus } from '../../daemon/jobs/gpus.ts';
import { OverlayError } from '../../lib/errors.ts';
import type { JobListener } from '../../lib/jobs/client/handle.ts';
import type { JobEvent, OutputChunk } from '../../lib/jobs/events.ts';
import { resultWithoutJob } from '../../lib/jobs/result.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import { commandOf } from '../../lib/jobs/text.ts';
import type { LaunchContact } from '../contact/launch-contact.ts';
import { BringUp, type Started } from '../daemons/bring-up.ts';
import type { Cluster } from '../daemons/cluster.ts';
import { withDetachedStreams } from '../dvm-client/options.ts';
import { sharingOf } from '../dvm-client/sharing.ts';
import { LaunchError } from '../errors.ts';
import { type HostDirectory, withHostsLookedUp } from '../hosts/identity/directory.ts';
import type { TextFileReader } from '../hosts/text-file.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import type { LaunchOptions } from '../options/launch-options.ts';
import { JobOutput } from '../output/job-output.ts';
import { dryRun } from '../plan/dry-run.ts';
import { hostsOf, type PlacementRequest, readRequest, requestFilesOf } from '../plan/request.ts';
import { SpecBuilder } from '../plan/spec-builder.ts';
import { policyOf } from '../recovery/policy.ts';
import { Recovery } from '../recovery/recovery.ts';
import { TaskRun, withTaskDefaults } from '../recovery/tasks/task-run.ts';
import { feedInput } from '../stdio/feed-input.ts';
import { RunControl } from './control.ts';
import { launcherFailed, NOTHING_TO_DO, notStarted, outputFailed, withEndReason } from './end-reasons.ts';
import { EventLog } from './event-log.ts';
import type { Emit, LaunchResult } from './events.ts';

export interface RunObserver {
  readonly event: Emit;
  output(chunk: OutputChunk): void;
  /** The process exits as soon as it has the result, and need not wait for the daemons' clean-up. */
  readonly exitsAtEnd: boolean;
}

/** One launch, from its options to its result: it plans, starts the daemons, submits the job, and always cleans up. */
export class Run {
  readonly control: RunControl;
  readonly #options: LaunchOptions;
  readonly #observer: RunObserver;
  readonly #policy: Policy;
  // Each of these is set by the step that opens it. `toEnd` closes those that were opened.
  #log: EventLog | undefined;
  #output: JobOutput | undefined;
  #cluster: Cluster | undefined;
  #contact: LaunchContact | undefined;
  #recovery: Recovery | undefined;
  #tasks: TaskRun | undefined;
  #hasRun = false;

  constructor(options: LaunchOptions, observer: RunObserver) {
    this.#options = withDetachedStreams(withTaskDefaults(options));
    this.#observer = observer;
    this.#policy = policyOf(options);
    this.control = new RunControl(this.#policy);
  }

  async toEnd(): Promise<LaunchResult> {
    const { outputDeadline } = this.control;
    try {
      const ended = await this.#execute()
        .finally(() => this.control.endStartup())
        .finally(() => this.#recovery?.close())
        .catch((error: unknown) => this.#resultOfError(error));
      if (ended.outcome === 'timed-out') outputDeadline.endsIn(LAUNCHER_LIMITS.lastOutputMs);
      const [handedOver] = await Promise.all([
        this.#closeCluster(ended),
        outputDeadline.waitFor(this.#output?.finish()),
      ]);
      const explained = this.#tasks?.withLines(ended) ?? ended;
      // The journal's last records wait for the output.
      await this.#closeTasks();
      const result = { ...withEndReason(explained, this.control.endReason), ...handedOver };
      await this.#contact?.end(result);
      this.#emit({ type: 'job-end', ...result });
      await outputDeadline.waitFor(this.#log?.flush());
      return result;
    } finally {
      await this.#closeTasks();
      outputDeadline.close();
      this.#contact?.close();
      this.#output?.close();
      this.#log?.close();
    }
  }

  readonly #emit: Emit = (event) => {
    this.#log?.write(event);
    this.#observer.event(event);
    this.#recovery?.event(event);
  };

  /** Every check that needs no host comes before the first host is contacted. */
  async #execute(): Promise<LaunchResult> {
    const { control } = this;
    const options = this.#options;
    const emit = this.#emit;
    if (options.eventsFile !== undefined) this.#log = new EventLog(options.eventsFile, emit);
    const readFile = await requestFilesOf(options, control.interrupted);
    if (options.dvm !== undefined) {
      const { DvmCluster } = await import('../dvm-client/cluster.ts');
      this.#cluster = await DvmCluster.open(options.dvm, emit, control.interrupted);
    }
    const request = await this.#readRequest(readFile);
    const recovery = (this.#recovery = await Recovery.plan(options, request, emit));
    if (options.doNotLaunch) return this.#dryRun(recovery.request);
    this.#tasks = await this.#openTasks();
    if (this.#tasks?.left === 0) return resultWithoutJob(NOTHING_TO_DO);
    const work = await this.#tasks?.work({
      shell: options.shell,
      warn: (message) => emit({ type: 'warning', message }),
      signal: control.interrupted,
    });
    const specBuilder = new SpecBuilder(options, this.#policy, emit);
    const output = (this.#output = new JobOutput(options, (error) => control.interrupt(outputFailed(error))));

    const cluster = (this.#cluster ??= await this.#openCluster(request));
    this.#contact = await this.#openContact(cluster);
    const started = await control.limitStartup(() => this.#bringUp(cluster, recovery));
    const tasks = this.#tasks;
    const sharing =
      cluster.sharedHosts && (await sharingOf({ options, request, started, tasks: tasks?.left }, cluster));
    // A DVM places the ranks itself, and emits the map when the job leaves its queue.
    if (!sharing) emit({ type: 'map', ranks: started.ranks });
    control.interrupted.throwIfAborted();

    const spec = specBuilder.specFor(started, output.modeFor(tasks?.total ?? started.ranks.length), work);
    this.#contact?.publish(commandOf(spec));
    const job = cluster.client.submit(
      recovery.constrain(sharing ? { ...spec, sharing } : spec, started),
      this.#listener(specBuilder, output),
    );
    recovery.follow(job, cluster, started);
    const endInput = feedInput(options.stdin, job, emit);
    return control.follow(job, cluster).finally(endInput);
  }

  async #readRequest(readFile: TextFileReader): Promise<PlacementRequest> {
    const dvmHosts = this.#cluster?.sharedHosts?.();
    const read = (directory: HostDirectory): [PlacementRequest, string[]] => {
      const request = readRequest(this.#options, process.env, { dvmHosts, readFile, directory });
      return [request, request.resolver.warnings()];
    };
    const [request, warnings] = await withHostsLookedUp(this.#options, read, this.control.interrupted);
    for (const message of warnings) this.#emit({ type: 'warning', message });
    if (this.#options.reportHosts) {
      const hosts = hostsOf(request).map(({ name, slots, maxSlots }) => ({ name, slots, maxSlots }));
      this.#emit({ type: 'hosts', hosts });
    }
    return request;
  }

  async #dryRun(request: PlacementRequest): Promise<LaunchResult> {
    const gpus = request.gpusPerRank > 0 ? await countGpus() : undefined;
    const ranks = dryRun(request, { ...describeMachine(), gpus }, this.#emit);
    this.#emit({ type: 'map', ranks });
    return { ...resultWithoutJob(NOTHING_TO_DO), size: ranks.length };
  }

  async #openTasks(): Promise<TaskRun | undefined> {
    const list = this.#options.tasks;
    if (list === undefined) return undefined;
    const tasks = await TaskRun.open(list, this.#options, {
      signal: this.control.interrupted,
      failed: (message) => this.control.interrupt(launcherFailed(message)),
    });
    this.#emit({ type: 'tasks', total: tasks.total, done: tasks.total - tasks.left });
    return tasks;
  }

  async #closeCluster({ outcome }: LaunchResult): Promise<Pick<LaunchResult, 'contactFile'>> {
    const cluster = this.#cluster;
    if (cluster?.handOver && outcome === 'detached') return { contactFile: await cluster.handOver() };
    if (cluster?.release && this.#observer.exitsAtEnd && outcome === 'succeeded') await cluster.release();
    else await cluster?.close();
    return {};
  }

  async #closeTasks(): Promise<void> {
    const tasks = this.#tasks;
    this.#tasks = undefined;
    await tasks?.close();
  }

  async #openContact({ served }: Cluster): Promise<LaunchContact | undefined> {
    const options = this.#options;
    if (options.contactFile === undefined || !served) return undefined;
    const { LaunchContact } = await import('../contact/launch-contact.ts');
    return LaunchContact.open({
      ...served,
      options,
      path: options.contactFile,
      cancel: (signal, verdict) =>
        this.control.cancel(signal as NodeJS.Signals, { ...verdict, outcome: 'cancelled' }),
      warn: (message) => this.#emit({ type: 'warning', message }),
    });
  }

  async #openCluster(request: PlacementRequest): Promise<Cluster> {
    if (this.#options.detach) {
      const { OwnDvm } = await import('../contact/own-dvm.ts');
      return OwnDvm.open(hostsOf(request), request.resolver.agent, this.#options, this.#emit);
    }
    const { OneShotOverlay } = await import('../daemons/one-shot-overlay.ts');
    this.control.interrupted.throwIfAborted();
    const options = {
      ...this.#options,
      launcher: request.resolver.agent.name,
      onFailure: this.#policy.onFailure,
    };
    return OneShotOverlay.open(hostsOf(request), options, this.#emit);
  }

  async #bringUp(cluster: Cluster, recovery: Recovery): Promise<Started> {
    const { interrupted } = this.control;
    interrupted.throwIfAborted();
    const evenIfIdle = this.#options.localHosts === undefined ? [] : hostsOf(recovery.request);
    const chosen = await recovery.choose(cluster, interrupted);
    const started = await new BringUp(chosen, cluster, this.#emit, interrupted).run(evenIfIdle);
    await cluster.prepareToDetach?.(interrupted);
    return started;
  }

  #listener({ preload }: SpecBuilder, output: JobOutput): JobListener {
    return {
      event: (event) => this.#onJobEvent(event),
      output: (chunks) => {
        for (const chunk of chunks) this.#observer.output(chunk);
        this.#tasks?.wrote(chunks);
        const written = output.write(chunks);
        const shown = this.#contact?.server.output(chunks);
        return shown ? Promise.all([written, shown]).then(() => {}) : written;
      },
      readFile: (index) => preload.read(index),
    };
  }

  #onJobEvent(event: JobEvent): void {
    if (event.type === 'rank-start') this.#hasRun = true;
    // Once output is being dropped, the job takes tasks for done whose output nobody got.
    if (event.type === 'rank-exit' && this.#output && !this.control.outputDeadline.hasExpired)
      this.#tasks?.ended(event, this.#output);
    if (event.type === 'job-start') this.#output?.begin(event.job);
    switch (event.type) {
      // `toEnd` emits the end, after all other events and with the launcher's final status.
      case 'job-end':
        return;
      case 'host-lost': {
        const heirHost = event.heir === null ? null : (this.#cluster?.hostOf(event.heir) ?? null);
        return this.#emit({ ...event, heirHost });
      }
      case 'hosts-wanted':
        this.#emit({ type: event.type, slots: event.slots, memoryBytes: event.memoryBytes });
        return this.#recovery?.want(event);
      default:
        return this.#emit(event);
    }
  }

  async #resultOfError(error: unknown): Promise<LaunchResult> {
    const { endReason, interrupted } = this.control;
    if (endReason && error === interrupted.reason) return resultWithoutJob(endReason);
    if (error instanceof LaunchError || error instanceof OverlayError)
      return resultWithoutJob((this.#hasRun ? launcherFailed : notStarted)(error.message));
    await this.#cluster?.close();
    throw error;
  }
}
