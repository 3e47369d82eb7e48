import type { View } from '../overlay/types.ts';
import { deferred } from '../promises.ts';
import type { Logger } from '../runtime.ts';
import type { JobClient } from './client/handle.ts';
import { Submissions } from './client/submissions.ts';
import type { Effect, Input } from './controller/inputs.ts';
import type { ControllerState, Job } from './controller/state.ts';
import type { DaemonId } from './daemon-id.ts';
import type { FilePiece } from './host/files.ts';
import { JobHosting } from './host/hosting.ts';
import type { Machine } from './host/machine.ts';
import { leaseBoundMs, RankLease } from './host/rank-lease.ts';
import { Steward } from './log/death-reporter.ts';
import { ParcelBatcher } from './log/parcel-batcher.ts';
import { Replica } from './log/replica.ts';
import { type Overlay, TOPICS } from './overlay.ts';
import type { Entry } from './wire/entries.ts';
import { type JobMessage, Messenger, type OutputMessage } from './wire/messages.ts';
import { unpackOutput } from './wire/output.ts';

export interface JobWatcher {
  /** There is a state now, or another one in place of the last. */
  adopted(): void;
  applied(input: Input, effects: readonly Effect[]): void;
}

/** Runs jobs on one member of an overlay, as a host, as a client, and as the root if it comes to that. */
export class JobService {
  /** Resolves once the daemon has closed and nothing is left of its ranks. */
  readonly closed: Promise<void>;
  readonly #overlay: Overlay;
  readonly #machine: Machine;
  readonly #log: Logger;
  readonly #messenger: Messenger;
  readonly #replica: Replica;
  readonly #steward: Steward;
  readonly #parcels: ParcelBatcher;
  readonly #hosting: JobHosting;
  readonly #submissions: Submissions;
  readonly #observers = new Set<(effect: Effect) => void>();
  readonly #watchers: JobWatcher[] = [];
  readonly #adoption = deferred();
  #suspended = false;

  /** Call it in the turn in which the member started or joined, before any job's message can pass it by. */
  constructor(overlay: Overlay, machine: Machine, log: Logger) {
    this.#log = log;
    const messenger = new Messenger(overlay, (daemon) => this.#resend(daemon));
    this.#overlay = overlay;
    this.#machine = machine;
    this.#messenger = messenger;
    this.#replica = new Replica(overlay, messenger, {
      adopted: () => this.#adopted(),
      applied: (input, effects) => this.#applied(input, effects),
    });
    const { writer } = this.#replica;
    this.#steward = new Steward(overlay, this.#replica, leaseBoundMs(overlay));
    this.#parcels = new ParcelBatcher(overlay, this.#replica);
    this.#hosting = new JobHosting({ overlay, messenger, writer, machine }, new RankLease(overlay, machine));
    this.#submissions = new Submissions({ overlay, messenger, writer });

    this.#subscribe<Entry>(TOPICS.log, (entry, from) => this.#replica.logged(entry, from));
    this.#subscribe<JobMessage | Buffer>(TOPICS.messages, (message, from) =>
      this.#messageArrived(Buffer.isBuffer(message) ? unpackOutput(message) : message, from),
    );
    this.#subscribe<FilePiece>(TOPICS.files, (piece) => this.#pieceArrived(piece));
    overlay.onView((view) => this.#viewChanged(view));
    this.closed = overlay.closed.then(({ error }) => {
      this.#replica.close();
      this.#steward.close();
      this.#parcels.close();
      this.#hosting.dropAll();
      this.#submissions.close(error);
      return machine.close();
    });
  }

  /** Resolves once this daemon follows the job log. It would miss the first bulletins of a job given to it sooner. */
  get ready(): Promise<void> {
    return this.#replica.hasState ? Promise.resolve() : this.#adoption.promise;
  }

  get client(): JobClient {
    return this.#submissions;
  }

  /** All jobs of the overlay, for reading only. Null until a newcomer has its copy. */
  get state(): Readonly<ControllerState> | null {
    return this.#replica.hasState ? this.#replica.state : null;
  }

  /** Hears what happens to every job, in the same order on every daemon. Returns a function that ends that. */
  observe(observer: (effect: Effect) => void): () => void {
    this.#observers.add(observer);
    return () => void this.#observers.delete(observer);
  }

  /** Hears each input once it is applied. */
  watch(watcher: JobWatcher): void {
    this.#watchers.push(watcher);
  }

  /** Puts an input into the log. Resolves once all living daemons have it, or this one has closed. */
  put(input: Input): Promise<void> {
    return new Promise((resolve) => this.#replica.writer.put(input, resolve));
  }

  /** The controller's present, in which its state gives times. */
  get timeMs(): number {
    return this.#replica.timeMs();
  }

  /** Gives this daemon's ranks their grace time. The daemon should leave once this resolves. */
  preempt(): Promise<void> {
    return Promise.race([this.#hosting.preempt(), this.closed]);
  }

  /** A daemon whose copy of the controller has failed would mislead the others, so it closes. */
  #subscribe<T>(topic: string, handle: (payload: T, from: DaemonId) => void | Promise<void>): void {
    const fail = (error: unknown): void => {
      this.#log.error({ topic }, 'could not handle a message about jobs');
      this.#overlay.fail(error);
    };
    this.#overlay.subscribe(topic, (payload, from) => {
      try {
        return handle(payload as T, from)?.catch(fail);
      } catch (error) {
        return fail(error);
      }
    });
  }

  #adopted(): void {
    this.#hosting.dropAll();
    this.#submissions.forgetJobs();
    for (const job of this.#replica.state.jobs) this.#hosting.jobChanged(job);
    this.#steward.review();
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
    this.#steward.applied(input);
    if (changed.size > 0) this.#followSuspension();
    for (const watcher of this.#watchers) watcher.applied(input, effects);
  }

  #effect(effect: Effect): void {
    this.#hosting.effect(effect);
    this.#submissions.effect(effect, this.#replica.state);
    for (const observer of this.#observers) observer(effect);
  }

  /** An overlay that ends with its root must not find the root silent while a client there is stopped. */
  #followSuspension(): void {
    const overlay = this.#overlay;
    const suspended =
      overlay.endsWithRoot &&
      this.#replica.state.jobs.some(
        ({ suspended, client }) =>
          suspended && client.state === 'attached' && client.daemon === overlay.view.root,
      );
    if (suspended === this.#suspended) return;
    this.#suspended = suspended;
    overlay.setSuspended(suspended);
    this.#hosting.setSuspended(suspended);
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
      case 'snapshot':
        return this.#replica.snapshotArrived(message, from);
      case 'parcel':
        return this.#parcels.add(message.parcel);
      case 'describe':
        return this.#messenger.send(from, { type: 'description', report: this.#machine.describe() });
      case 'description':
        return this.#submissions.described(message.report, from);
    }
  }

  async #pieceArrived(piece: FilePiece): Promise<void> {
    if (!this.#replica.hasState) await this.ready;
    await this.#hosting.job(piece.job)?.pieceArrived(piece);
  }

  #viewChanged(view: View): void {
    this.#replica.viewChanged(view);
    this.#steward.viewChanged(view);
    this.#submissions.viewChanged();
  }

  #resend(daemon: number): void {
    this.#hosting.resend(daemon);
    this.#submissions.resend(daemon);
  }
}
