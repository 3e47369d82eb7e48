import type { View } from '../overlay/types.ts';
import { deferred } from '../promises.ts';
import type { Logger } from '../runtime.ts';
import type { JobClient } from './client.ts';
import type { Effect, Input } from './controller/inputs.ts';
import type { ControllerState, Job } from './controller/state.ts';
import type { DaemonId } from './daemon-id.ts';
import type { FilePiece } from './host/files.ts';
import { JobHosting } from './host/hosting.ts';
import { Lease, leaseBoundMs } from './host/lease.ts';
import type { Machine } from './host/machine.ts';
import type { Entry } from './log/entries.ts';
import { Gatherer } from './log/gatherer.ts';
import { Replica } from './log/replica.ts';
import { Steward } from './log/steward.ts';
import { type Mail, type OutputMail, Post } from './mail.ts';
import { unpackOutput } from './output-wire.ts';
import { type Overlay, TOPICS } from './overlay.ts';
import { Clients } from './submission/clients.ts';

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
  readonly #post: Post;
  readonly #replica: Replica;
  readonly #steward: Steward;
  readonly #gatherer: Gatherer;
  readonly #hosting: JobHosting;
  readonly #clients: Clients;
  readonly #observers = new Set<(effect: Effect) => void>();
  readonly #watchers: JobWatcher[] = [];
  readonly #adoption = deferred();
  #suspended = false;

  /** Call it in the turn in which the member started or joined, before any job's message can pass it by. */
  constructor(overlay: Overlay, machine: Machine, log: Logger) {
    this.#log = log;
    const post = new Post(overlay, (daemon) => this.#resend(daemon));
    this.#overlay = overlay;
    this.#machine = machine;
    this.#post = post;
    this.#replica = new Replica(overlay, post, {
      adopted: () => this.#adopted(),
      applied: (input, effects) => this.#applied(input, effects),
    });
    const { outbox } = this.#replica;
    this.#steward = new Steward(overlay, this.#replica, leaseBoundMs(overlay));
    this.#gatherer = new Gatherer(overlay, this.#replica);
    this.#hosting = new JobHosting({ overlay, post, outbox, machine }, new Lease(overlay, machine));
    this.#clients = new Clients({ overlay, post, outbox });

    this.#subscribe<Entry>(TOPICS.log, (entry, from) => this.#replica.logged(entry, from));
    this.#subscribe<Mail | Buffer>(TOPICS.messages, (mail, from) =>
      this.#mailArrived(Buffer.isBuffer(mail) ? unpackOutput(mail) : mail, from),
    );
    this.#subscribe<FilePiece>(TOPICS.files, (piece) => this.#pieceArrived(piece));
    overlay.onView((view) => this.#viewChanged(view));
    this.closed = overlay.closed.then(({ error }) => {
      this.#replica.close();
      this.#steward.close();
      this.#gatherer.close();
      this.#hosting.dropAll();
      this.#clients.close(error);
      return machine.close();
    });
  }

  /** Resolves once this daemon follows the job log. It would miss the first bulletins of a job given to it sooner. */
  get ready(): Promise<void> {
    return this.#replica.hasState ? Promise.resolve() : this.#adoption.promise;
  }

  get client(): JobClient {
    return this.#clients;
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
    return new Promise((resolve) => this.#replica.outbox.put(input, resolve));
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
    this.#clients.forgetJobs();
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
    this.#clients.effect(effect, this.#replica.state);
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

  #mailArrived(mail: Mail | OutputMail, from: DaemonId): void {
    switch (mail.type) {
      case 'output':
      case 'stdin-wanted':
        return this.#clients.mailArrived(mail, from);
      case 'confirm':
        return this.#hosting.job(mail.job)?.output.confirmed(mail);
      case 'stdin':
        return this.#hosting.job(mail.job)?.stdinArrived(mail);
      case 'snapshot':
        return this.#replica.snapshotArrived(mail, from);
      case 'parcel':
        return this.#gatherer.add(mail.parcel);
      case 'describe':
        return this.#post.send(from, { type: 'description', report: this.#machine.describe() });
      case 'description':
        return this.#clients.described(mail.report, from);
    }
  }

  async #pieceArrived(piece: FilePiece): Promise<void> {
    if (!this.#replica.hasState) await this.ready;
    await this.#hosting.job(piece.job)?.pieceArrived(piece);
  }

  #viewChanged(view: View): void {
    this.#replica.viewChanged(view);
    this.#steward.viewChanged(view);
    this.#clients.viewChanged();
  }

  #resend(daemon: number): void {
    this.#hosting.resend(daemon);
    this.#clients.resend(daemon);
  }
}
