import { messageOf, OverlayError } from '../../errors.ts';
import { type Deferred, deferred } from '../../promises.ts';
import type { Timer } from '../../runtime.ts';
import type { Cancellation, JobHandle, JobListener } from '../client/handle.ts';
import { type JobEvent, type JobResult, STATUS } from '../events.ts';
import { LaunchError } from '../launch-error.ts';
import { JOB_LIMITS } from '../limits.ts';
import { resultWithoutJob } from '../result.ts';
import type { OwnerCommand } from '../serving/to-dvm.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';
import type { DvmClient, Subscriber } from './client.ts';
import type { DvmLink } from './dvm-link.ts';
import { JobFeed } from './feed.ts';
import { InputTail } from './input.ts';
import { CLIENT_LIMITS } from './limits.ts';

/**
 * A job on a DVM, as the client that submitted it holds it. A daemon may die before it has passed something on, so on
 * each new link this sends again the spec, the unread input and the commands that still hold.
 */
export class RemoteJob implements JobHandle, Subscriber {
  readonly result: Promise<JobResult>;
  readonly #outcome = deferred<JobResult>();
  readonly #token: string;
  readonly #client: DvmClient;
  readonly #spec: JobSpec;
  readonly #listener: JobListener;
  readonly #feed: JobFeed;
  readonly #input: InputTail;
  /** The commands that still hold, which are sent again on each new link. */
  readonly #inForce = new Map<'cancel' | 'suspend' | 'discard' | 'offer', OwnerCommand>();
  /** Commands that must not be repeated, and that wait for a link. */
  readonly #unsent: OwnerCommand[] = [];
  #room: Deferred<boolean> | undefined;
  #suspended: Deferred<void> | undefined;
  #file: AsyncIterator<Uint8Array> | undefined;
  #giveUpTimer: Timer | undefined;
  /** A daemon tells the number once the job is confirmed. Until then the job may be lost, and is submitted again. */
  #hasNumber = false;
  #failure: { error: unknown } | undefined;
  #isOver = false;

  /** `token` is a name that no other job has or will have. */
  constructor(client: DvmClient, token: string, spec: JobSpec, listener: JobListener) {
    this.#token = token;
    this.result = this.#outcome.promise;
    this.#client = client;
    this.#spec = spec;
    this.#listener = listener;
    this.#input = new InputTail(spec.policy.onFailure.startsWith('restart'));
    this.#feed = new JobFeed({
      event: (event) => this.#event(event),
      output: (chunks) => listener.output(chunks),
      failed: (error) => {
        this.#failure ??= { error };
        this.cancel({ status: STATUS.notStarted, signal: 'SIGTERM' });
        this.#sendOnEveryLink({ type: 'discard' });
      },
    });
    void client.lost.then(({ message }) => this.#end(new OverlayError('CLOSED', message)));
    client.subscribe(this);
  }

  async writeStdin(bytes: Uint8Array): Promise<boolean> {
    for (let start = 0; start < bytes.length; start += JOB_LIMITS.pieceBytes) {
      if (this.#isOver) return false;
      const piece = bytes.subarray(start, start + JOB_LIMITS.pieceBytes);
      this.#input.add(piece);
      this.#room = deferred();
      this.#client.send({ type: 'command', command: { type: 'stdin', bytes: piece } });
      if (!(await this.#room.promise)) return false;
    }
    return true;
  }

  endStdin(): void {
    this.#input.ended = true;
    this.#client.send({ type: 'command', command: { type: 'stdin', bytes: null } });
  }

  signal(name: string, rank?: number): void {
    this.#sendOnce({ type: 'signal', name, rank: rank ?? null });
  }

  async suspend(): Promise<void> {
    // Its client leaves as soon as it has the job's number, so nobody would resume it.
    if (this.#spec.sharing?.detached) return;
    this.#suspended = deferred();
    this.#sendOnEveryLink({ type: 'suspend' });
    const timer = this.#client.runtime.after(JOB_LIMITS.suspendWaitMs, this.#suspended.resolve);
    await this.#suspended.promise;
    timer.cancel();
  }

  resume(): void {
    this.#inForce.delete('suspend');
    this.#sendOnce({ type: 'resume' });
  }

  cancel({ status, signal }: Cancellation): void {
    this.#sendOnEveryLink({ type: 'cancel', status, signal });
  }

  /** The user has stopped waiting. A DVM that does not answer ends the job when it finds its client gone. */
  discardOutput(): void {
    this.#feed.discard();
    this.#sendOnEveryLink({ type: 'discard' });
    if (!this.#inForce.has('cancel') || this.#isOver) return;
    const giveUp = (): void => this.#end(new OverlayError('CLOSED', 'the DVM did not confirm its end'));
    this.#giveUpTimer ??= this.#client.runtime.after(CLIENT_LIMITS.giveUpMs, giveUp);
  }

  offerHosts(hosts: readonly JobHost[]): void {
    this.#sendOnEveryLink({ type: 'offer', hosts });
  }

  crashDaemon(daemon: number): void {
    this.#sendOnce({ type: 'crash', daemon });
  }

  connected(link: DvmLink): void {
    if (this.#isOver) return;
    link.send({
      type: 'own',
      token: this.#token,
      spec: this.#hasNumber ? null : this.#spec,
      input: this.#input.kept,
    });
    for (const command of [...this.#inForce.values(), ...this.#unsent.splice(0)])
      link.send({ type: 'command', command });
  }

  heard(...[news, link]: Parameters<Subscriber['heard']>): void {
    if (this.#isOver) return;
    switch (news.type) {
      case 'job-events':
        return this.#feed.events(news, link);
      case 'output':
        return this.#feed.output(news, link);
      case 'stdin-room':
        return this.#room?.resolve(news.more);
      case 'suspended':
        return this.#suspended?.resolve();
      case 'file-wanted':
        return void this.#sendPiece(news.index, news.first, link);
      case 'ended':
        return this.#end(news.result);
      case 'failed':
        return this.#end(
          this.#hasNumber ? new OverlayError('CLOSED', news.message) : new LaunchError(news.message),
        );
      default:
    }
  }

  #event(event: JobEvent): void {
    if (this.#isOver) return;
    const givesNumber = event.type === 'job-queued' || event.type === 'job-start';
    this.#hasNumber ||= givesNumber;
    this.#listener.event(event);
    if (givesNumber && this.#spec.sharing?.detached)
      this.#end({ ...resultWithoutJob({ status: 0, outcome: 'detached', message: '' }), job: event.job });
  }

  async #sendPiece(index: number, first: boolean, link: DvmLink): Promise<void> {
    try {
      if (first) {
        await this.#file?.return?.();
        this.#file = this.#listener.readFile?.(index)[Symbol.asyncIterator]();
      }
      const next = await this.#file?.next();
      link.send({ type: 'piece', bytes: next?.done === false ? next.value : null, error: null });
    } catch (error) {
      this.#failure ??= { error };
      link.send({ type: 'piece', bytes: null, error: messageOf(error) });
    }
  }

  #sendOnEveryLink(
    command: Extract<OwnerCommand, { type: 'cancel' | 'suspend' | 'discard' | 'offer' }>,
  ): void {
    this.#inForce.set(command.type, command);
    this.#client.send({ type: 'command', command });
  }

  #sendOnce(command: OwnerCommand): void {
    if (!this.#client.send({ type: 'command', command })) this.#unsent.push(command);
  }

  #end(outcome: JobResult | Error): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#giveUpTimer?.cancel();
    this.#suspended?.resolve();
    this.#room?.resolve(false);
    this.#file?.return?.().catch(() => {});
    void this.#feed.idle.then(() => {
      if (this.#failure || outcome instanceof Error) this.#outcome.reject(this.#failure?.error ?? outcome);
      else this.#outcome.resolve(outcome);
    });
  }
}
