import { assert } from '../../errors.ts';
import { hostAt, isIdle, rankOf } from '../controller/job.ts';
import type { Host, Job } from '../controller/state.ts';
import { type AttemptId, type Exit, STATUS } from '../events.ts';
import type { LogWriter } from '../log/writer.ts';
import type { Courier } from '../courier.ts';
import type { Messenger } from '../messenger.ts';
import type { Overlay } from '../overlay.ts';
import type { FilePiece } from '../wire/files.ts';
import type { StdinMessage } from '../wire/messages.ts';
import { Attempt, type AttemptContext } from './attempt.ts';
import { FileReceiver } from './files.ts';
import type { GpuPool } from './gpu-pool.ts';
import { guardedClock } from './guards.ts';
import { Inspector } from './inspector.ts';
import { LaunchPlanner } from './launch-planner.ts';
import type { JobRunner, Launch, Machine } from './machine.ts';
import { OutputSender } from './output.ts';
import { OutputKeeper } from './output-keeper.ts';
import { ProgressWatch } from './progress-watch.ts';
import type { RankLease } from './rank-lease.ts';
import { HostReporter } from './reporter.ts';
import { ReservedTasks } from './reserved-tasks.ts';
import { HostResponder } from './responder.ts';
import { WorldTracker } from './world-tracker.ts';

export interface HostContext {
  readonly overlay: Pick<Overlay, 'self' | 'clock' | 'parentOf'>;
  readonly messenger: Messenger;
  readonly courier: Pick<Courier, 'send'>;
  readonly writer: Pick<LogWriter, 'put' | 'report'>;
  readonly machine: Machine;
  readonly lease: Pick<RankLease, 'lapsedAtMs' | 'setNeeded' | 'release'>;
  readonly gpus: GpuPool;
  readonly jobWithId: (id: number) => Job | undefined;
}

type Start = Pick<Launch, 'rank' | 'attempt' | 'gpus'>;

/** One job on one of its hosts. It makes what runs here agree with what the controller has decided. */
export class HostedJob {
  readonly output: OutputSender;
  readonly world: WorldTracker;
  readonly inspector: Inspector;
  readonly #job: Job;
  readonly #host: Host;
  readonly #runner: JobRunner;
  readonly #reporter: HostReporter;
  readonly #responder: HostResponder;
  readonly #planner: LaunchPlanner;
  readonly #files: FileReceiver;
  readonly #reserve: ReservedTasks;
  readonly #attemptContext: AttemptContext;
  readonly #progress: ProgressWatch | undefined;
  readonly #gpus: GpuPool;
  readonly #retryStarts: () => void;
  /** By rank, the attempts that were started here, until the controller has heard of their end. */
  readonly #attempts = new Map<number, Attempt>();
  /** By rank, the attempts that have yet to make their last report. Each fills a slot. */
  readonly #busy = new Map<number, Attempt>();
  /**
   * By rank, the number of the attempt that was started here or turned down, until the controller has heard
   * of its end.
   */
  readonly #handled = new Map<number, number>();
  #outputPausedAtMs = Infinity;
  #suspended = false;
  #leaving = false;
  #closed = false;

  constructor(
    { overlay, messenger, courier, writer, machine, lease, gpus, jobWithId }: HostContext,
    job: Job,
    hostIndex: number,
  ) {
    this.#job = job;
    this.#host = hostAt(job, hostIndex);
    this.#reporter = new HostReporter(writer, job, () => !this.#reserve.isEmpty);
    const host = this.#host.name;
    const report = this.#reporter.send;
    const clock = guardedClock(overlay.clock, report);
    const warn = (topic: string, message: string): void => report({ type: 'warning', topic, message });
    const runner = machine.open({ id: job.id, spec: job.spec, host, warn });
    this.#runner = runner;
    const setPaused = (paused: boolean): void => {
      this.#outputPausedAtMs = paused ? clock.now() : Infinity;
      for (const { process } of this.#attempts.values()) process.setOutputPaused(paused);
    };
    const keeper = job.spec.output.files && new OutputKeeper(host, runner, report);
    this.output = new OutputSender(clock, messenger, job, setPaused, keeper);
    const context = { job, host, hostIndex, clock, messenger, runner, report, output: this.output };
    this.world = new WorldTracker(
      { ...context, overlay, courier, writer, jobWithId },
      (rank) => this.#attempts.get(rank)?.process,
    );
    this.#attemptContext = {
      ...context,
      world: this.world,
      stirred: () => this.#progress?.stirred(),
      ended: (id) => this.#attemptEnded(id),
    };
    const attempts = (): Attempt[] => [...this.#busy.values()];
    const hasHeldRanks = (sinceMs: number): boolean =>
      lease.lapsedAtMs >= sinceMs || this.#outputPausedAtMs <= sinceMs || this.#files.state === 'waiting';
    this.inspector = new Inspector({ ...context, attempts });
    if (job.watch) this.#progress = new ProgressWatch({ ...context, attempts, hasHeldRanks });
    this.#gpus = gpus;
    this.#retryStarts = () => clock.defer(() => this.#closed || this.jobChanged());
    this.#responder = new HostResponder(context);
    this.#reserve = new ReservedTasks(clock, job, hostIndex, report);
    this.#planner = new LaunchPlanner(job, hostIndex);
    this.#files = new FileReceiver(job.spec.preload.length);
  }

  /** Whether the controller counts no attempt and no reserved task on this host. */
  get isIdle(): boolean {
    return isIdle(this.#host);
  }

  jobChanged(): void {
    const job = this.#job;
    this.output.jobChanged();
    this.#forgetEnded();
    this.world.jobChanged();
    this.#startNew();
    this.#reserve.jobChanged();
    this.#startFromReserve();
    for (const [rank, { process, stdin }] of this.#attempts) {
      stdin?.jobChanged();
      if (job.suspended !== this.#suspended) process.setSuspended(job.suspended);
      if (rankOf(job, rank).fate !== 'open')
        process.stop(job.ending?.signal ?? 'SIGTERM', { kind: 'stopped' });
    }
    this.#suspended = job.suspended;
    this.#responder.jobChanged();
    this.#progress?.jobChanged();
    this.inspector.jobChanged();
  }

  signal(name: string, rank: number | null): void {
    for (const { id, process } of this.#attempts.values())
      if (rank === null || rank === id.rank) process.signal(name);
  }

  stdinArrived(message: StdinMessage): void {
    const attempt = this.#attempts.get(message.rank);
    if (attempt?.id.attempt === message.attempt) attempt.stdin?.received(message);
  }

  async pieceArrived(piece: FilePiece): Promise<void> {
    await this.#files.received(this.#runner, piece);
    if (this.#files.state !== 'waiting' && !this.#closed) this.jobChanged();
  }

  /** Some of what was sent to this daemon is lost. */
  resend(daemon: number): void {
    this.world.resend(daemon);
    const { client } = this.#job;
    if (client.state !== 'attached' || client.daemon !== daemon) return;
    this.output.resend();
    for (const { stdin } of this.#attempts.values()) stdin?.ask(true);
  }

  /** This daemon is preempted. Its ranks get their grace time at once, without waiting for the log. */
  leave(): void {
    this.#leaving = true;
    this.#reserve.close();
    for (const attempt of this.#attempts.values()) {
      attempt.reportHeldExit();
      attempt.process.stop('SIGTERM', { kind: 'stopped' });
    }
  }

  close(): void {
    this.#closed = true;
    this.#reporter.close();
    this.world.close();
    this.#reserve.close();
    for (const attempt of this.#attempts.values()) attempt.cancelTimeLimit();
    this.#progress?.close();
    this.#runner.close();
    for (const { gpus } of this.#busy.values()) this.#gpus.release(gpus);
    this.#busy.clear();
  }

  #attemptEnded({ rank }: AttemptId): void {
    if (this.#closed) return;
    const attempt = this.#busy.get(rank);
    assert(attempt, 'an attempt makes its last report once');
    this.#busy.delete(rank);
    this.#gpus.release(attempt.gpus);
    this.#progress?.stirred();
    if (this.#job.spec.work.kind !== 'tasks') return;
    this.#startFromReserve();
    this.#reserve.taskEnded();
  }

  #forgetEnded(): void {
    for (const [number, attempt] of this.#handled) {
      const rank = this.#job.ranks[number];
      // A task from the reserve runs before the controller hears of it.
      const isUnheardOf = rank !== undefined && rank.attempt < attempt;
      if (isUnheardOf || (rank?.attempt === attempt && rank.process !== 'none')) continue;
      this.#handled.delete(number);
      this.#attempts.delete(number);
    }
  }

  #startNew(): void {
    const files = this.#files.state;
    const starting: Start[] = [];
    for (const number of this.#host.active) {
      if (this.#handled.has(number)) continue;
      const { attempt, fate, process } = rankOf(this.#job, number);
      assert(process === 'running', 'an attempt exits only after its host has started it or turned it down');
      let exit: Exit | undefined;
      if (fate !== 'open' || this.#leaving) exit = { kind: 'stopped', status: STATUS.signalBase + 15 };
      else if (typeof files === 'object')
        exit = { kind: 'unstartable', status: STATUS.notStarted, detail: files.failure };
      else if (files === 'waiting' || this.#job.suspended) continue;
      const wanted = exit ? 0 : this.#job.spec.policy.gpusPerRank;
      const gpus = this.#gpus.take(wanted, this.#host.gpus ?? 0, this.#retryStarts);
      if (!gpus) continue;
      this.#handled.set(number, attempt);
      if (exit) this.#reporter.send({ type: 'exited', rank: number, attempt, exit, drained: true });
      else starting.push({ rank: number, attempt, gpus });
    }
    this.#start(starting);
  }

  #startFromReserve(): void {
    const tasks = this.#reserve.takeUp(this.#busy.size);
    for (const task of tasks) this.#handled.set(task, 1);
    this.#start(tasks.map((rank) => ({ rank, attempt: 1, gpus: [] })));
  }

  #start(attempts: readonly Start[]): void {
    if (attempts.length === 0) return;
    this.#progress?.stirred();
    for (const launch of this.#planner.plan(attempts, this.#busy.keys())) {
      assert(!this.#busy.has(launch.rank), 'a host runs one attempt of a rank at a time');
      const attempt = new Attempt(this.#attemptContext, launch);
      this.#busy.set(launch.rank, attempt);
      this.#attempts.set(launch.rank, attempt);
    }
  }
}
