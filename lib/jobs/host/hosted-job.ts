import { messageOf } from '../../errors.ts';
import type { Report } from '../controller/inputs.ts';
import { hostAt, hostOf, isIdle, rankOf } from '../controller/job.ts';
import type { Host, Job, Rank } from '../controller/state.ts';
import { type AttemptId, type Exit, isClean, type JobEvent, STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { Batching, LogWriter } from '../log/writer.ts';
import type { Messenger } from '../messenger.ts';
import type { Overlay } from '../overlay.ts';
import { sharesFreshDirectory } from '../spec/policy.ts';
import type { FilePiece } from '../wire/files.ts';
import type { StdinMessage } from '../wire/messages.ts';
import { Attempt, type AttemptContext } from './attempt.ts';
import { FileReceiver } from './files.ts';
import { LaunchPlanner } from './launch-planner.ts';
import type { JobRunner, Machine } from './machine.ts';
import { OutputSender } from './output.ts';
import { ReservedTasks } from './reserved-tasks.ts';

export interface HostContext {
  readonly overlay: Overlay;
  readonly messenger: Messenger;
  readonly writer: LogWriter;
  readonly machine: Machine;
}

/** One job on one of its hosts. It makes what runs here agree with what the controller has decided. */
export class HostedJob {
  readonly output: OutputSender;
  readonly #hosting: HostContext;
  readonly #job: Job;
  readonly #index: number;
  readonly #host: Host;
  readonly #runner: JobRunner;
  readonly #context: AttemptContext;
  readonly #planner: LaunchPlanner;
  readonly #files: FileReceiver;
  readonly #reserve: ReservedTasks;
  readonly #attempts = new Map<number, Attempt>();
  /** The ranks whose attempt has yet to make its last report. Each fills a slot. */
  readonly #busy = new Set<number>();
  /** By rank, the attempt that was started here or turned down, until the controller has heard of its end. */
  readonly #seen = new Map<number, number>();
  #world = 0;
  #preparedRound = 0;
  #answeredRollCall = 0;
  #suspended = false;
  #leaving = false;
  #closed = false;

  constructor(hosting: HostContext, job: Job, index: number) {
    const { overlay, messenger, machine } = hosting;
    this.#hosting = hosting;
    this.#job = job;
    this.#index = index;
    this.#host = hostAt(job, index);
    const host = this.#host.name;
    const report = (input: Report, delivered?: () => void): void => this.#report(input, delivered);
    const ended = (id: AttemptId): void => this.#ended(id);
    const warn = (topic: string, message: string): void => report({ type: 'warning', topic, message });
    this.#runner = machine.open({ id: job.id, spec: job.spec, host, warn });
    this.output = new OutputSender(overlay, messenger, job, (paused) => {
      for (const { process } of this.#attempts.values()) process.setOutputPaused(paused);
    });
    this.#context = {
      overlay,
      messenger,
      job,
      host,
      runner: this.#runner,
      output: this.output,
      report,
      ended,
    };
    this.#reserve = new ReservedTasks(overlay.clock, job, index, report);
    this.#planner = new LaunchPlanner(job, index);
    this.#files = new FileReceiver(job.spec.preload.length);
  }

  /** The controller has nothing on this host's books. */
  get isIdle(): boolean {
    return isIdle(this.#host);
  }

  jobChanged(): void {
    const job = this.#job;
    this.output.jobChanged();
    this.#forgetEnded();
    this.#enterWorld();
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
    this.#prepareRound();
    this.#answerRollCall();
  }

  event(event: JobEvent): void {
    if (event.type !== 'rank-exit' || this.#world === 0) return;
    const { type: _type, rank, attempt: _attempt, host: _host, ...exit } = event;
    this.#runner.rankEnded(rank, exit);
  }

  bulletin(world: number, body: unknown): void {
    if (world === this.#world) this.#runner.heard?.(body);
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
    const { client } = this.#job;
    if (client.state !== 'attached' || client.daemon !== daemon) return;
    this.output.resend();
    for (const { stdin } of this.#attempts.values()) stdin?.ask(true);
  }

  /** The ranks get their grace time at once, without waiting for the log. */
  leave(): void {
    this.#leaving = true;
    this.#reserve.close();
    for (const attempt of this.#attempts.values()) {
      attempt.tellExit();
      attempt.process.stop('SIGTERM', { kind: 'stopped' });
    }
  }

  close(): void {
    this.#closed = true;
    this.#reserve.close();
    for (const attempt of this.#attempts.values()) attempt.abandon();
    this.#runner.close();
  }

  #report(report: Report, delivered?: () => void): void {
    if (this.#closed) return;
    const { writer } = this.#hosting;
    const input = { ...report, job: this.#job.id };
    if (isRoutine(report)) writer.report(input, this.#handlingOf(report));
    else writer.put(input, delivered);
  }

  #handlingOf({ type }: Report): Batching {
    if (!this.#reserve.isEmpty) return { lazyMs: JOB_LIMITS.reserveLazyMs };
    const { spec, hosts } = this.#job;
    // Tasks do not end together, and a slot waits for the news of each.
    const inParcel = spec.work.kind === 'ranks' && hosts.length >= JOB_LIMITS.parcelHosts;
    return type === 'started' ? { inParcel, lazyMs: JOB_LIMITS.lazyMs } : { inParcel };
  }

  #ended({ rank }: AttemptId): void {
    this.#busy.delete(rank);
    if (this.#job.spec.work.kind !== 'tasks') return;
    this.#startFromReserve();
    this.#reserve.taskEnded();
  }

  #forgetEnded(): void {
    for (const [number, attempt] of this.#seen) {
      const rank = this.#job.ranks[number];
      const isUnheardOf = rank !== undefined && rank.attempt < attempt;
      if (isUnheardOf || (rank?.attempt === attempt && rank.process !== 'none')) continue;
      this.#seen.delete(number);
      this.#attempts.delete(number);
    }
  }

  /** Before the files are here, so that no rank's end elsewhere is missed. */
  #enterWorld(): void {
    const job = this.#job;
    const first = this.#host.active[0];
    if (first === undefined || job.spec.work.kind === 'tasks') return;
    const attempt = job.spec.policy.onFailure === 'restart-all' ? rankOf(job, first).attempt : 1;
    if (attempt === this.#world) return;
    this.#world = attempt;
    this.#runner.enter({
      attempt,
      ranks: job.ranks.map(({ program }, rank) => {
        const { daemon, name } = hostOf(job, rank);
        return { daemon, host: name, program };
      }),
      announce: (body) => this.#report({ type: 'bulletin', world: attempt, body }),
      isCalledOff: (rank) => job.ranks[rank]?.fate !== 'open',
      abort: (rank, status, detail) => {
        const process = attempt === this.#world ? this.#attempts.get(rank)?.process : undefined;
        process?.stop('SIGKILL', { kind: 'aborted', status, signal: undefined, detail });
      },
    });
    // A host that joins a world late must not wait for the ranks that have ended already.
    for (const [number, rank] of job.ranks.entries()) {
      const exit = knownEnd(rank);
      if (exit) this.#runner.rankEnded(number, exit);
    }
  }

  #startNew(): void {
    const files = this.#files.state;
    const starting: AttemptId[] = [];
    for (const number of this.#host.active) {
      if (this.#seen.has(number)) continue;
      const { attempt, fate } = rankOf(this.#job, number);
      let exit: Exit | undefined;
      if (fate !== 'open' || this.#leaving) exit = { kind: 'stopped', status: STATUS.signalBase + 15 };
      else if (typeof files === 'object')
        exit = { kind: 'unstartable', status: STATUS.notStarted, detail: files.failure };
      else if (files === 'waiting' || this.#job.suspended) continue;
      this.#seen.set(number, attempt);
      if (exit) this.#report({ type: 'exited', rank: number, attempt, exit, drained: true });
      else starting.push({ rank: number, attempt });
    }
    this.#start(starting);
  }

  #startFromReserve(): void {
    const tasks = this.#reserve.takeUp(this.#busy.size);
    for (const task of tasks) this.#seen.set(task, 1);
    this.#start(tasks.map((rank) => ({ rank, attempt: 1 })));
  }

  #start(attempts: readonly AttemptId[]): void {
    if (attempts.length === 0) return;
    for (const launch of this.#planner.plan(attempts, this.#busy)) {
      this.#busy.add(launch.rank);
      this.#attempts.set(launch.rank, new Attempt(this.#context, launch));
    }
  }

  #prepareRound(): void {
    const { rendezvous, round, tally, spec } = this.#job;
    const host = this.#index;
    if (rendezvous.state !== 'wanted' || round === this.#preparedRound || !rendezvous.awaiting.includes(host))
      return;
    this.#preparedRound = round;
    if (tally.attempts > 0 && sharesFreshDirectory(spec.policy))
      this.#runner.moveSharedDirectory(tally.attempts);
    if (rendezvous.at !== host) return this.#report({ type: 'prepared', host, round, endpoint: null });
    this.#runner.pickEndpoint().then(
      (endpoint) => this.#report({ type: 'prepared', host, round, endpoint }),
      (error: unknown) => {
        const message = `${this.#host.name} has no port for MASTER_PORT: ${messageOf(error)}`;
        this.#report({ type: 'warning', topic: 'port', message });
        this.#report({ type: 'prepared', host, round, endpoint: { address: this.#host.name, port: 0 } });
      },
    );
  }

  /** Each failure begins a new call. Only the latest counts, so a burst of them gets one answer. */
  #answerRollCall(): void {
    if (!this.#job.rollCall) return;
    this.#hosting.overlay.clock.defer(() => {
      const { rollCall } = this.#job;
      if (!rollCall || rollCall.id === this.#answeredRollCall || !rollCall.awaiting.includes(this.#index))
        return;
      this.#answeredRollCall = rollCall.id;
      this.#report({ type: 'present', host: this.#index, rollCall: rollCall.id });
    });
  }
}

/** What a host has to say while all goes well. */
function isRoutine(report: Report): boolean {
  if (report.type === 'exited') return isClean(report.exit);
  return report.type === 'taken-up' || report.type === 'started' || report.type === 'drained';
}

/** The controller keeps no more of an exit than its fate once the output is delivered. */
function knownEnd({ process, fate, exit }: Rank): Exit | undefined {
  if (process === 'draining') return exit && !isClean(exit) ? exit : undefined;
  if (process === 'running') return undefined;
  return fate === 'succeeded' ? { kind: 'exited', status: 0 } : { kind: 'lost', status: STATUS.lost };
}
