import { OverlayError } from '../../errors.ts';
import type { Command, ResolvedHost } from '../controller/inputs.ts';
import type { Job } from '../controller/state.ts';
import { type DaemonId, NO_INCARNATION } from '../daemon-id.ts';
import { type JobEvent, type JobResult, STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { LogWriter } from '../log/writer.ts';
import type { Messenger } from '../messenger.ts';
import type { Overlay } from '../overlay.ts';
import type { JobHost } from '../spec/spec.ts';
import type { StdinWantedMessage } from '../wire/messages.ts';
import type { OutputMessage } from '../wire/output.ts';
import { sendFiles } from './files.ts';
import type { Cancellation, JobListener, LocalJobHandle } from './handle.ts';
import { OutputReceiver } from './output.ts';
import { StdinSender } from './stdin.ts';

export interface ClientContext {
  readonly overlay: Overlay;
  readonly messenger: Messenger;
  readonly writer: Pick<LogWriter, 'put'>;
}

/** A host whose daemon is dead gets NO_INCARNATION, and the root then reports it lost like any other. */
export function withIncarnations(overlay: Overlay, hosts: readonly JobHost[]): ResolvedHost[] {
  return hosts.map((host) => ({ ...host, incarnation: overlay.incarnationOf(host.daemon) }));
}

/** The client's end of one job. */
export class Submission implements LocalJobHandle {
  readonly result: Promise<JobResult>;
  readonly #context: ClientContext;
  readonly #listener: JobListener;
  readonly #output: OutputReceiver;
  readonly #stdin: StdinSender;
  #settle: (outcome: { result: JobResult } | { error: unknown }) => void = () => {};
  #job: Job | undefined;
  #session = 0;
  /** Commands given before the job has its number. */
  readonly #early: (() => void)[] = [];
  #failure: { error: unknown } | undefined;
  #transfers = Promise.resolve();
  #over = false;
  #hasLostJob = false;

  constructor(context: ClientContext, listener: JobListener) {
    this.#context = context;
    this.#listener = listener;
    this.result = new Promise((resolve, reject) => {
      this.#settle = (outcome) => ('result' in outcome ? resolve(outcome.result) : reject(outcome.error));
    });
    const confirm = (to: DaemonId, batches: number): void => {
      if (this.#job)
        context.messenger.send(to, { type: 'confirm', job: this.#job.id, session: this.#session, batches });
    };
    this.#output = new OutputReceiver(listener, confirm, (error) => this.#fail(error));
    this.#stdin = new StdinSender(context.messenger, {
      unreadable: (rank) => {
        const limit = `${JOB_LIMITS.stdinReplayBytes / 2 ** 20} MiB`;
        const message = `rank ${rank} needs standard input again, which only its first client keeps, up to ${limit}`;
        this.#fail(new OverlayError('TOO_LARGE', message));
      },
      spent: () => this.#command({ type: 'input-spent' }),
    });
  }

  writeStdin(bytes: Uint8Array): Promise<boolean> {
    return this.#stdin.write(bytes);
  }

  endStdin(): void {
    this.#stdin.end();
  }

  resumeStdin(offset: number): void {
    this.#stdin.resume(offset);
  }

  signal(name: string, rank?: number): void {
    this.#command({ type: 'signal', name, rank: rank ?? null });
  }

  suspend(): Promise<void> {
    return new Promise((resolve) => {
      const timer = this.#context.overlay.clock.after(JOB_LIMITS.suspendWaitMs, resolve);
      this.#command({ type: 'suspend', suspended: true }, () => {
        timer.cancel();
        resolve();
      });
    });
  }

  resume(): void {
    this.#command({ type: 'suspend', suspended: false });
  }

  cancel(cancellation: Cancellation): void {
    this.#command({ type: 'cancel', ...cancellation });
  }

  giveUp(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#job) this.#command({ type: 'abandon', session: this.#session }, resolve);
      else this.#early.push(() => void this.giveUp().then(resolve));
    });
  }

  discardOutput(): void {
    this.#output.discard();
  }

  offerHosts(hosts: readonly JobHost[]): void {
    const living = withIncarnations(this.#context.overlay, hosts).filter(
      ({ incarnation }) => incarnation !== NO_INCARNATION,
    );
    this.#command({ type: 'offer', hosts: living });
  }

  crashDaemon(daemon: number): void {
    this.#command({ type: 'crash', daemon });
  }

  get hasLostJob(): boolean {
    return this.#hasLostJob;
  }

  get session(): number {
    return this.#session;
  }

  attached(job: Job): void {
    this.#job = job;
    this.#session = job.client.session;
    for (const command of this.#early.splice(0)) command();
    this.#stdin.jobChanged(job);
  }

  jobChanged(job: Job): void {
    this.#stdin.jobChanged(job);
  }

  event(event: JobEvent): void {
    if (event.type !== 'job-end') return this.#emit(event);
    const { type: _type, ...result } = event;
    this.#close(() => {
      this.#emit(event);
      this.#settle(this.#failure ?? { result });
    });
  }

  messageArrived(message: OutputMessage | StdinWantedMessage, from: DaemonId): void {
    if (message.type === 'output') this.#output.received(message, from);
    else this.#stdin.wanted(message, from);
  }

  filesWanted(job: Job): void {
    const send = (): Promise<void> =>
      sendFiles(this.#context.overlay, job, this.#listener, () => !this.#over && !job.ending);
    this.#transfers = this.#transfers.then(send).catch((error: unknown) => this.#fail(error));
  }

  resend(daemon: number): void {
    this.#output.resend(daemon);
    this.#stdin.resend(daemon);
  }

  /** This client will hear no more of the job. */
  abandon(code: OverlayError['code'], message: string, cause?: unknown): void {
    this.#hasLostJob = true;
    this.#close(() => this.#settle({ error: new OverlayError(code, message, { cause }) }));
  }

  #close(then: () => void): void {
    this.#over = true;
    this.#stdin.close();
    let called = false;
    this.#output.whenIdle(() => {
      if (called) return;
      called = true;
      then();
    });
  }

  #emit(event: JobEvent): void {
    try {
      this.#listener.event(event);
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.cancel({ status: STATUS.notStarted, signal: 'SIGTERM' });
  }

  #command(input: Command, delivered?: () => void): void {
    if (this.#over) delivered?.();
    else if (this.#job) this.#context.writer.put({ ...input, job: this.#job.id }, delivered);
    else this.#early.push(() => this.#command(input, delivered));
  }
}
