import { OverlayError } from '../../errors.ts';
import type { Effect } from '../controller/effects.ts';
import type { ControllerState } from '../controller/state.ts';
import { type DaemonId, isSameDaemon, NO_INCARNATION } from '../daemon-id.ts';
import type { HostReport } from '../host-report.ts';
import { currentDaemon, isAlive } from '../overlay.ts';
import { bytesOf, checkSpec } from '../spec/check.ts';
import type { JobSpec } from '../spec/spec.ts';
import type { StdinWantedMessage } from '../wire/messages.ts';
import type { OutputMessage } from '../wire/output.ts';
import type { JobClient, JobListener, LocalJobHandle } from './handle.ts';
import { type ClientContext, Submission, withIncarnations } from './submission.ts';

interface PendingDescription {
  readonly id: DaemonId;
  readonly withGpus: boolean;
  readonly resolve: (report: HostReport) => void;
  readonly reject: (error: OverlayError) => void;
}

/** The jobs whose client is this daemon. */
export class Submissions implements JobClient {
  readonly #context: ClientContext;
  /** Those that wait for their `attach` to be applied, oldest first. */
  readonly #attaching: { readonly token: string; readonly submission: Submission }[] = [];
  readonly #attached = new Map<number, Submission>();
  #descriptions: PendingDescription[] = [];
  /** Messages of a session that this daemon's copy of the log has not reached yet. */
  readonly #early: { readonly message: OutputMessage | StdinWantedMessage; readonly from: DaemonId }[] = [];
  #submitted = 0;
  #closed: OverlayError | undefined;

  constructor(context: ClientContext) {
    this.#context = context;
  }

  submit(spec: JobSpec, listener: JobListener, token?: string): LocalJobHandle {
    // The only way into the job log for a spec, and so the check that protects every daemon.
    checkSpec(spec);
    const { daemon, incarnation } = this.#context.overlay.self;
    return this.#attach(token ?? `${daemon}.${incarnation}.${this.#submitted++}`, listener, spec);
  }

  attach(token: string, listener: JobListener): LocalJobHandle {
    return this.#attach(token, listener, null);
  }

  describe(daemon: number, withGpus = false): Promise<HostReport> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(this.#closed);
      const id = currentDaemon(this.#context.overlay, daemon);
      this.#descriptions.push({ id, withGpus, resolve, reject });
      this.#context.messenger.send(id, { type: 'describe', withGpus });
      if (id.incarnation === NO_INCARNATION) this.viewChanged();
    });
  }

  described(report: HostReport, from: DaemonId): void {
    for (const { resolve } of this.#takeDescriptions((id) => isSameDaemon(id, from))) resolve(report);
  }

  viewChanged(): void {
    for (const { id, reject } of this.#takeDescriptions((asked) => !isAlive(this.#context.overlay, asked))) {
      reject(new OverlayError('PEER_FAILED', `daemon ${id.daemon} is dead`, { failed: [id.daemon] }));
    }
  }

  effect(effect: Effect, state: ControllerState): void {
    if (effect.type === 'attached') return this.#attachApplied(effect, state);
    if (effect.type === 'crash') return;
    const submission = this.#attached.get(effect.job.id);
    if (effect.type === 'changed') submission?.jobChanged(effect.job);
    else if (effect.type === 'files-wanted') submission?.filesWanted(effect.job);
    else if (effect.type === 'event') {
      if (effect.event.type === 'job-end') this.#attached.delete(effect.job.id);
      submission?.event(effect.event);
    }
  }

  messageArrived(message: OutputMessage | StdinWantedMessage, from: DaemonId): void {
    const submission = this.#attached.get(message.job);
    if (submission?.session === message.session) submission.messageArrived(message, from);
    else if (this.#attaching.length > 0) this.#early.push({ message, from });
  }

  /** Some of what was sent to this daemon, or its answer, is lost. */
  resend(daemon: number): void {
    for (const submission of this.#attached.values()) submission.resend(daemon);
    const asked = this.#descriptions.find(({ id }) => id.daemon === daemon);
    if (asked) this.#context.messenger.send(asked.id, { type: 'describe', withGpus: asked.withGpus });
  }

  /** The jobs that this daemon knew are gone from the controller. */
  forgetJobs(): void {
    for (const submission of this.#attached.values()) submission.abandon('PEER_FAILED', 'the job was lost');
    this.#attached.clear();
  }

  close(cause: OverlayError | undefined): void {
    const message = `the overlay closed before the job ended${cause ? `: ${cause.message}` : ''}`;
    this.#closed = new OverlayError('CLOSED', message, { cause });
    const waiting = this.#attaching.splice(0).map(({ submission }) => submission);
    for (const submission of [...waiting, ...this.#attached.values()])
      submission.abandon('CLOSED', message, cause);
    this.#attached.clear();
    for (const { reject } of this.#descriptions.splice(0)) reject(this.#closed);
  }

  #attach(token: string, listener: JobListener, spec: JobSpec | null): LocalJobHandle {
    if (this.#closed) throw this.#closed;
    const { overlay, writer } = this.#context;
    const submission = new Submission(this.#context, listener);
    this.#attaching.push({ token, submission });
    const submit = spec && { spec, specBytes: bytesOf(spec), hosts: withIncarnations(overlay, spec.hosts) };
    writer.put({ type: 'attach', token, client: overlay.self, submit });
    return submission;
  }

  #attachApplied(
    { token, client, job }: Extract<Effect, { type: 'attached' }>,
    state: ControllerState,
  ): void {
    if (job) {
      this.#attached.get(job.id)?.abandon('ABORTED', 'another client has taken the job over');
      this.#attached.delete(job.id);
    }
    if (!isSameDaemon(client, this.#context.overlay.self)) return;
    const index = this.#attaching.findIndex((waiting) => waiting.token === token);
    const submission = index < 0 ? undefined : this.#attaching.splice(index, 1)[0]?.submission;
    if (!submission) return;
    if (job) {
      this.#attached.set(job.id, submission);
      submission.attached(job);
    } else {
      const result = state.ended.find((ended) => ended.token === token)?.result;
      if (result) submission.event({ type: 'job-end', ...result });
      else submission.abandon('BAD_ARGUMENT', 'no such job is running or has ended lately');
    }
    for (const { message, from } of this.#early.splice(0)) this.messageArrived(message, from);
  }

  #takeDescriptions(matches: (id: DaemonId) => boolean): PendingDescription[] {
    const taken = this.#descriptions.filter(({ id }) => matches(id));
    this.#descriptions = this.#descriptions.filter((pending) => !taken.includes(pending));
    return taken;
  }
}
