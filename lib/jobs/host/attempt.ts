import { assert } from '../../errors.ts';
import type { Timer } from '../../runtime.ts';
import { launchedSize } from '../controller/dynamic/worlds.ts';
import type { Job } from '../controller/state.ts';
import { type AttemptId, type Exit, isClean, STATUS, type StreamName } from '../events.ts';
import { INSPECTION_LIMITS } from '../inspection/limits.ts';
import type { RankState } from '../inspection/states.ts';
import type { Messenger } from '../messenger.ts';
import type { JobClock } from '../overlay.ts';
import { guardedListener } from './guards.ts';
import { Tail } from './lines.ts';
import type { JobRunner, Launch, ProcessListener, RankProcess } from './machine.ts';
import type { OutputSender, Source } from './output.ts';
import type { SendReport } from './reporter.ts';
import { StdinReceiver } from './stdin.ts';
import type { WorldTracker } from './world-tracker.ts';

export interface AttemptContext {
  readonly clock: JobClock;
  readonly messenger: Messenger;
  readonly job: Job;
  readonly host: string;
  readonly runner: Pick<JobRunner, 'start'>;
  readonly output: OutputSender;
  readonly report: SendReport;
  readonly world: Pick<WorldTracker, 'attemptFinished'>;
  /** The attempt has written output. */
  stirred(): void;
  /** The attempt has made its last report. */
  ended(id: AttemptId): void;
}

/** One attempt of one rank on this host, from its start until the client has all its output. */
export class Attempt implements ProcessListener {
  readonly id: AttemptId;
  readonly gpus: readonly number[];
  readonly process: RankProcess;
  readonly stdin: StdinReceiver | undefined;
  readonly #context: AttemptContext;
  readonly #sources = new Map<StreamName, Source>();
  readonly #tail = new Tail();
  /** Of both streams, in a job that may have to report where its ranks are. */
  readonly #lastOutput: Tail | undefined;
  #wroteAtMs: number | undefined;
  #phase: 'starting' | 'running' | 'exited' | 'closed' = 'starting';
  #pid = 0;
  #isClean = false;
  #timeLimit: Timer | undefined;
  /**
   * An exit 0 means nothing before the output is delivered, so it is held back and the two are reported
   * together.
   */
  #heldExit: Exit | undefined;

  constructor(context: AttemptContext, launch: Launch) {
    this.#context = context;
    this.id = { rank: launch.rank, attempt: launch.attempt };
    this.gpus = launch.gpus;
    const { hangTimeoutMs, report } = context.job.spec.policy;
    if (hangTimeoutMs > 0 || report !== 'none') this.#lastOutput = new Tail();
    this.process = context.runner.start(launch, guardedListener(this, context.report));
    if (context.output.paused) this.process.setOutputPaused(true);
    if (launch.readsStdin)
      this.stdin = new StdinReceiver(context.messenger, context.job, this.id, this.process);
  }

  get hasExited(): boolean {
    return this.#phase === 'exited' || this.#phase === 'closed';
  }

  outputState(): Pick<RankState, 'pid' | 'sinceOutputMs' | 'lastLine'> {
    const wroteAtMs = this.#wroteAtMs;
    return {
      pid: this.#pid || null,
      sinceOutputMs: wroteAtMs === undefined ? null : Math.round(this.#context.clock.now() - wroteAtMs),
      lastLine: this.#lastOutput?.lastLine().slice(-INSPECTION_LIMITS.lineCharacters) ?? null,
    };
  }

  started(pid: number): void {
    const { clock, job } = this.#context;
    assert(this.#phase === 'starting', 'a process starts once, and before it exits');
    this.#phase = 'running';
    this.#pid = pid;
    this.#context.report({ type: 'started', ...this.id, pid });
    const { rankTimeoutMs, report } = job.spec.policy;
    if (rankTimeoutMs === 0) return;
    this.#timeLimit = clock.after(rankTimeoutMs, () =>
      report === 'none'
        ? this.process.stop('SIGTERM', { kind: 'time-limit', status: STATUS.timeout })
        : this.#context.report({ type: 'overran', ...this.id }),
    );
  }

  output(stream: StreamName, bytes: Uint8Array): void {
    const { output, job, host, clock } = this.#context;
    this.#wroteAtMs = clock.now();
    this.#lastOutput?.push(bytes);
    this.#context.stirred();
    const mode = job.spec.output;
    let source = this.#sources.get(stream);
    if (!source) {
      const hold = stream === 'stdout' || mode.stderr === 'merged' ? mode.stdout : mode.stderr;
      // A job of one rank holds no lines, but with a spawn it has more, and theirs must not be torn.
      const isAmongOthers = hold === 'none' && this.id.rank >= launchedSize(job);
      source = output.open({ ...this.id, stream, host, pid: this.#pid }, isAmongOthers ? 'terminal' : hold);
      this.#sources.set(stream, source);
    }
    if (stream === 'stderr' || mode.stderr === 'merged') this.#tail.push(bytes);
    output.write(source, bytes);
  }

  exited(exit: Exit): void {
    assert(this.#phase === 'starting' || this.#phase === 'running', 'a process exits once');
    this.#phase = 'exited';
    this.cancelTimeLimit();
    const clean = isClean(exit);
    this.#isClean = clean;
    // With a time limit the controller must know at once that only a slow reader is left to wait for.
    if (clean && this.#context.job.spec.policy.timeoutMs === 0) {
      this.#heldExit = exit;
      return;
    }
    const stderr = clean || exit.kind === 'stopped' ? '' : this.#tail.text();
    this.#context.report({
      type: 'exited',
      ...this.id,
      exit: stderr ? { ...exit, stderr } : exit,
      drained: false,
    });
  }

  closed(): void {
    assert(this.#phase === 'exited', 'a process closes once, after it has exited');
    this.#phase = 'closed';
    if (this.#isClean) this.#context.world.attemptFinished(this.id);
    let open = this.#sources.size;
    if (open === 0) return this.#drained();
    for (const source of this.#sources.values()) {
      this.#context.output.end(source, () => --open === 0 && this.#drained());
    }
  }

  /** Reports an exit 0 that was held back, because the controller is about to decide something by it. */
  reportHeldExit(): void {
    if (this.#heldExit)
      this.#context.report({ type: 'exited', ...this.id, exit: this.#heldExit, drained: false });
    this.#heldExit = undefined;
  }

  cancelTimeLimit(): void {
    this.#timeLimit?.cancel();
  }

  #drained(): void {
    const exit = this.#heldExit;
    this.#heldExit = undefined;
    this.#context.report(
      exit ? { type: 'exited', ...this.id, exit, drained: true } : { type: 'drained', ...this.id },
    );
    this.#context.ended(this.id);
  }
}
