import type { View } from '../overlay/types.ts';
import { deferred } from '../promises.ts';
import type { Logger } from '../runtime.ts';
import type { JobClient } from './client/handle.ts';
import { Submissions } from './client/submissions.ts';
import { describeBug } from './controller/breakdown.ts';
import type { Effect } from './controller/effects.ts';
import type { Input } from './controller/inputs.ts';
import { jobsOf } from './controller/job-index.ts';
import type { ControllerState, Job } from './controller/state.ts';
import { Courier } from './courier.ts';
import type { DaemonId } from './daemon-id.ts';
import { GpuPool } from './host/gpu-pool.ts';
import { JobHosting } from './host/hosting.ts';
import type { Machine } from './host/machine.ts';
import { leaseBoundMs, RankLease } from './host/rank-lease.ts';
import { WorldMail } from './host/world-mail.ts';
import { RankQueries } from './inspection/queries.ts';
import type { RankState } from './inspection/states.ts';
import { Confirmer } from './log/confirmer.ts';
import { DeathReporter } from './log/death-reporter.ts';
import { ParcelBatcher } from './log/parcel-batcher.ts';
import { Replica } from './log/replica.ts';
import { Ticker } from './log/ticker.ts';
import { Messenger } from './messenger.ts';
import { currentDaemon, type Overlay, TOPICS } from './overlay.ts';
import { readEntry } from './wire/entries.ts';
import { type FilePiece, readFilePiece } from './wire/files.ts';
import { type JobMessage, readMessage } from './wire/messages.ts';
import type { OutputMessage } from './wire/output.ts';

export interface JobWatcher {
  /** The daemon has its first copy of the controller's state, or another in place of the last. */
  adopted(): void;
  applied(input: Input, effects: readonly Effect[]): void;
}

/**
 * Runs jobs on one daemon: as a host, as a client, and as the root if it comes to that. It wires the parts of
 * lib/jobs together, and none of them knows it.
 */
export class JobService {
  /** Resolves once the daemon has closed and nothing is left of its ranks. */
  readonly closed: Promise<void>;
  readonly #overlay: Overlay;
  readonly #machine: Machine;
  readonly #log: Logger;
  readonly #messenger: Messenger;
  readonly #courier: Courier;
  readonly #replica: Replica;
  readonly #deaths: DeathReporter;
  readonly #ticker: Ticker;
  readonly #parcels: ParcelBatcher;
  readonly #confirmer: Confirmer;
  readonly #lease: RankLease;
  readonly #hosting: JobHosting;
  readonly #worldMail = new WorldMail({
    state: () => this.state,
    worldOf: (job) => this.#hosting.job(job)?.world,
  });
  readonly #submissions: Submissions;
  readonly #queries: RankQueries;
  readonly #observers = new Set<(effect: Effect) => void>();
  readonly #watchers: JobWatcher[] = [];
  readonly #adoption = deferred();
  #suspended = false;

  /** Call it in the turn in which the daemon started or joined, so that it misses no message about jobs. */
  constructor(overlay: Overlay, machine: Machine, log: Logger) {
    this.#log = log;
    const messenger = new Messenger(overlay, (daemon) => this.#resend(daemon));
    this.#overlay = overlay;
    this.#machine = machine;
    this.#messenger = messenger;
    this.#courier = new Courier({
      overlay,
      messenger,
      resend: (daemon) => this.#hosting.resendWorlds(daemon),
    });
    this.#replica = new Replica(overlay, messenger, {
      adopted: () => this.#adopted(),
      applied: (input, effects) => this.#applied(input, effects),
      skipped: () => log.warn({ topic: TOPICS.log }, 'skipped a malformed input of the job log'),
    });
    const { writer } = this.#replica;
    this.#deaths = new DeathReporter(overlay, this.#replica, leaseBoundMs(overlay));
    this.#ticker = new Ticker(overlay, this.#replica);
    this.#parcels = new ParcelBatcher(overlay, this.#replica);
    this.#confirmer = new Confirmer(overlay, messenger, () => this.#replica.hasState);
    this.#lease = new RankLease(overlay, {
      machine,
      askRoot: (atMs) =>
        messenger.send(currentDaemon(overlay, overlay.view.root), { type: 'lease-wanted', atMs }),
    });
    this.#hosting = new JobHosting({
      overlay,
      messenger,
      courier: this.#courier,
      writer,
      machine,
      lease: this.#lease,
      gpus: new GpuPool(),
      jobWithId: (id) => jobsOf(this.#replica.state).withId(id),
    });
    this.#queries = new RankQueries(overlay.clock, messenger);
    this.#submissions = new Submissions({ overlay, messenger, writer });

    this.#listen();
    overlay.onView((view) => this.#viewChanged(view));
    this.closed = overlay.closed.then(({ error }) => {
      this.#replica.close();
      this.#ticker.cancel();
      this.#parcels.close();
      this.#confirmer.close();
      this.#courier.close();
      this.#hosting.dropAll();
      this.#submissions.close(error);
      return machine.close();
    });
  }

  /** Resolves once this daemon follows the job log. */
  get ready(): Promise<void> {
    return this.#replica.hasState ? Promise.resolve() : this.#adoption.promise;
  }

  get client(): JobClient {
    return this.#submissions;
  }

  /** All jobs of the overlay, for reading only. Null until a daemon that joins has its copy. */
  get state(): Readonly<ControllerState> | null {
    return this.#replica.hasState ? this.#replica.state : null;
  }

  /**
   * Hears what happens to every job, in the same order on every daemon. Returns a function that ends that.
   */
  observe(observer: (effect: Effect) => void): () => void {
    this.#observers.add(observer);
    return () => void this.#observers.delete(observer);
  }

  /** Hears each input once it is applied. */
  watch(watcher: JobWatcher): void {
    this.#watchers.push(watcher);
  }

  /** Puts an input into the log. Resolves once all living daemons have it, and never if this one closes. */
  put(input: Input): Promise<void> {
    return new Promise((resolve) => this.#replica.writer.put(input, resolve));
  }

  /** Resolves once what this daemon knows of the jobs can no longer be lost: see `Confirmer`. */
  confirm(): Promise<void> {
    return this.#confirmer.confirm();
  }

  /** Asks the job's hosts how its ranks are. */
  rankStates(job: Job): Promise<RankState[]> {
    return this.#queries.ask(job);
  }

  /** The time now, on the clock that the controller's state uses. */
  get timeMs(): number {
    return this.#replica.timeMs();
  }

  /** Gives this daemon's ranks their grace time. The daemon should leave once this resolves. */
  preempt(): Promise<void> {
    return Promise.race([this.#hosting.preempt(), this.closed]);
  }

  #listen(): void {
    const overlay = this.#overlay;
    const entries = this.#handlerOf(TOPICS.log, readEntry, (entry, from) =>
      entry.type === 'barrier' ? this.#confirmer.logged(entry, from) : this.#replica.logged(entry, from),
    );
    const messages = this.#handlerOf(TOPICS.messages, readMessage, (message, from) =>
      this.#forJob('job' in message ? message.job : null, () => this.#messageArrived(message, from)),
    );
    const pieces = this.#handlerOf(TOPICS.files, readFilePiece, (piece) => this.#pieceArrived(piece));
    overlay.subscribe(TOPICS.log, entries);
    overlay.subscribe(TOPICS.messages, messages);
    overlay.subscribe(TOPICS.files, pieces);
    overlay.lines?.listen(messages, (daemon) => this.#courier.lineEnded(daemon));
  }

  /**
   * A malformed payload is ignored. But if `handle` fails, the daemon closes, because its copy of the
   * controller may differ from the others' and would mislead them.
   */
  #handlerOf<T>(
    topic: string,
    read: (payload: unknown) => T | undefined,
    handle: (message: T, from: DaemonId) => void | Promise<void>,
  ): (payload: unknown, from: DaemonId) => unknown {
    const fail = (error: unknown): void => this.#overlay.fail(error);
    return (payload, from) => {
      try {
        const message = read(payload);
        if (message === undefined)
          return this.#log.warn({ topic, from: from.daemon }, 'ignored a malformed message');
        return handle(message, from)?.catch(fail);
      } catch (error) {
        return fail(error);
      }
    };
  }

  #adopted(): void {
    this.#hosting.dropAll();
    this.#submissions.forgetJobs();
    for (const job of this.#replica.state.jobs) this.#forJob(job.id, () => this.#hosting.jobChanged(job));
    this.#worldMail.jobsChanged();
    this.#deaths.reportDeaths();
    this.#ticker.schedule();
    for (const watcher of this.#watchers) watcher.adopted();
    this.#adoption.resolve();
  }

  #applied(input: Input, effects: readonly Effect[]): void {
    // A host looks at a job once for each input, when it has heard all the events.
    const changed = new Set<Job>();
    for (const effect of effects) {
      if (effect.type === 'changed') changed.add(effect.job);
      else this.#effect(effect);
    }
    for (const job of changed) this.#effect({ type: 'changed', job });
    this.#hosting.applied();
    if (changed.size > 0) this.#worldMail.jobsChanged();
    this.#deaths.applied(input);
    this.#ticker.applied(input);
    if (changed.size > 0) this.#followSuspension();
    for (const watcher of this.#watchers) watcher.applied(input, effects);
  }

  #effect(effect: Effect): void {
    const job = ('job' in effect ? effect.job?.id : null) ?? null;
    if (effect.type === 'bug') this.#log.error({ job, err: effect.error }, 'a bug in radixrun ends a job');
    this.#forJob(job, () => this.#hosting.effect(effect));
    this.#forJob(job, () => this.#submissions.effect(effect, this.#replica.state));
    for (const observer of this.#observers) observer(effect);
  }

  /** A bug in what this daemon does for one job ends that job, and leaves the daemon to its others. */
  #forJob(job: number | null, work: () => void): void {
    try {
      work();
    } catch (error) {
      if (job === null) throw error;
      this.#breakDown(job, error);
    }
  }

  #breakDown(job: number, error: unknown): void {
    this.#log.error({ job, err: error }, 'a bug in radixrun ends a job');
    this.#replica.put({ type: 'broke-down', job, bug: describeBug(error) });
  }

  /**
   * Ctrl-Z stops a launcher, which is also the root. An overlay that would end with its root must wait for
   * it.
   */
  #followSuspension(): void {
    const overlay = this.#overlay;
    const suspended =
      overlay.endsWithRoot &&
      jobsOf(this.#replica.state).running.some(
        ({ suspended, client }) =>
          suspended && client.state === 'attached' && client.daemon === overlay.view.root,
      );
    if (suspended === this.#suspended) return;
    this.#suspended = suspended;
    overlay.setSuspended(suspended);
    this.#lease.setSuspended(suspended);
  }

  #messageArrived(message: JobMessage | OutputMessage, from: DaemonId): void {
    switch (message.type) {
      case 'output':
      case 'stdin-wanted':
        return this.#submissions.messageArrived(message, from);
      case 'confirm':
        return this.#hosting.job(message.job)?.output.confirmed(message);
      case 'stdin':
        return this.#hosting.job(message.job)?.stdinArrived(message);
      case 'world-up':
      case 'world-down':
        return this.#worldMail.arrived(message);
      case 'way-check':
      case 'way-open':
      case 'line-taken':
        return this.#courier.arrived(message, from);
      case 'snapshot':
        return this.#replica.snapshotArrived(message, from);
      case 'parcel':
        return this.#parcels.add(message.parcel);
      case 'lease-wanted':
        return this.#messenger.send(from, { type: 'lease-granted', atMs: message.atMs });
      case 'lease-granted':
        return this.#lease.vouchedFor(message.atMs);
      case 'barrier-passed':
        return this.#confirmer.passed(message.serial, from);
      case 'states-wanted':
        return void this.#tellStates(message.job, message.serial, from);
      case 'states':
        return this.#queries.answered(message.serial, message.states);
      case 'describe':
        return this.#describe(message.withGpus, from);
      case 'description':
        return this.#submissions.described(message.report, from);
    }
  }

  async #tellStates(job: number, serial: number, to: DaemonId): Promise<void> {
    const states = (await this.#hosting.job(job)?.inspector.states()) ?? [];
    this.#messenger.send(to, { type: 'states', serial, states });
  }

  #describe(withGpus: boolean, to: DaemonId): void {
    const tell = (gpus?: number): void =>
      this.#messenger.send(to, { type: 'description', report: { ...this.#machine.describe(), gpus } });
    if (withGpus) void this.#machine.countGpus().then(tell);
    else tell();
  }

  async #pieceArrived(piece: FilePiece): Promise<void> {
    if (!this.#replica.hasState) await this.ready;
    await this.#hosting
      .job(piece.job)
      ?.pieceArrived(piece)
      .catch((error: unknown) => this.#breakDown(piece.job, error));
  }

  #viewChanged(view: View): void {
    // The reporter must know how each daemon died before the controller asks it to report them.
    this.#deaths.viewChanged(view);
    this.#replica.viewChanged(view);
    this.#ticker.schedule();
    this.#submissions.viewChanged();
  }

  #resend(daemon: number): void {
    this.#hosting.resend(daemon);
    this.#submissions.resend(daemon);
  }
}
