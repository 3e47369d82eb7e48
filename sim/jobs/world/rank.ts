import {
  type Exit,
  isClean,
  type RaisedException,
  STATUS,
  type StreamName,
} from '../../../lib/jobs/events.ts';
import type { JobInfo, Launch, ProcessListener, RankProcess } from '../../../lib/jobs/host/machine.ts';
import type { Timer } from '../../../lib/runtime.ts';
import type { Clock } from '../../world/clock.ts';

/** What a rank's process runs. It resolves to the exit status. */
type Program = (rank: SimulatedRank) => Promise<number | Exit>;

export const SIGNAL_NUMBERS: Partial<Record<string, number>> = { SIGINT: 2, SIGKILL: 9, SIGTERM: 15 };

/** What a process has of its machine. */
export interface RankHost {
  readonly clock: Clock;
  /** False while the supervisor keeps all ranks stopped, and starts none. */
  readonly letsRanksRun: boolean;
  nextPid(): number;
  /** Runs code of the daemon, which waits while the daemon is paused, and is dropped once the job is closed. */
  tellDaemon(job: JobInfo, call: () => void): void;
  daemonTimer(delayMs: number, run: () => void): Timer;
}

/** A rank's process. Like a real one, it runs on while its daemon is paused, and takes no signal while it is stopped. */
export class SimulatedRank implements RankProcess {
  readonly job: JobInfo;
  readonly launch: Launch;
  /** 0 until it has started. */
  pid = 0;
  startedMs = 0;
  exit: Exit | undefined;
  /** What it has left in its error file. */
  exception: RaisedException | undefined;
  beats = 0;
  input = '';
  inputEnded = false;
  /** What a SIGTERM does. */
  onTerm = (): void => this.kill('SIGTERM');
  /** Called each time that it begins or ceases to execute. */
  onSwitch = (): void => {};
  onEnd = (): void => {};
  readonly #host: RankHost;
  readonly #listener: ProcessListener;
  readonly #program: Program;
  #executes = false;
  #suspended = false;
  #outputPaused = false;
  #stoppedAs: Partial<Exit> | undefined;
  readonly #pendingSignals: string[] = [];
  #waiting: { readonly condition: () => boolean; readonly resolve: () => void }[] = [];

  constructor(host: RankHost, job: JobInfo, launch: Launch, listener: ProcessListener, program: Program) {
    this.#host = host;
    this.job = job;
    this.launch = launch;
    this.#listener = listener;
    this.#program = program;
    host.clock.after(1, () => this.schedule());
  }

  /** Whether the process exists, even if it is stopped. */
  get alive(): boolean {
    return this.pid > 0 && !this.exit;
  }

  get executes(): boolean {
    return this.#executes;
  }

  /** Starts, stops or continues the process, as its machine and its job allow now. */
  schedule(): void {
    const executes = !this.exit && !this.#suspended && this.#host.letsRanksRun;
    const switches = executes !== this.#executes;
    this.#executes = executes;
    if (executes && this.pid === 0) this.#start();
    else if (switches) this.onSwitch();
    while (this.#executes && this.#pendingSignals.length > 0) this.#take(this.#pendingSignals.shift()!);
    if (!this.#executes) return;
    const ready = this.#waiting.filter(({ condition }) => condition());
    this.#waiting = this.#waiting.filter((waiter) => !ready.includes(waiter));
    for (const { resolve } of ready) resolve();
  }

  /** Resolves once the process executes and the condition holds. Call `schedule` when that may have changed. */
  when(condition: () => boolean = () => true): Promise<void> {
    if (this.#executes && condition()) return Promise.resolve();
    return new Promise((resolve) => this.#waiting.push({ condition, resolve }));
  }

  async sleep(delayMs: number): Promise<void> {
    await new Promise<void>((resolve) => this.#host.clock.after(delayMs, resolve));
    await this.when();
  }

  /** For a condition outside the process, which is tried less often the longer it takes. */
  async until(condition: () => unknown): Promise<void> {
    for (let waitMs = 1; !condition(); waitMs *= 1.02) await this.sleep(waitMs);
  }

  async print(text: string, stream: StreamName = 'stdout'): Promise<void> {
    await this.when(() => !this.#outputPaused);
    this.tellDaemon(() => this.#listener.output(stream, Buffer.from(text)));
  }

  tellDaemon(call: () => void): void {
    this.#host.tellDaemon(this.job, call);
  }

  /** Ends it at once, even if it is stopped. */
  kill(signal: string, as?: Partial<Exit>): void {
    this.#end({ kind: 'exited', status: STATUS.signalBase + (SIGNAL_NUMBERS[signal] ?? 15), signal, ...as });
  }

  signal(name: string): void {
    if (!this.alive) return;
    if (name === 'SIGKILL' || this.#executes) this.#take(name);
    else this.#pendingSignals.push(name);
  }

  stop(signal: string, as: Partial<Exit>): void {
    if (this.exit || (this.#stoppedAs && signal !== 'SIGKILL')) return;
    this.#stoppedAs ??= as;
    if (this.pid === 0) return this.kill(signal);
    this.signal(signal);
    this.setSuspended(false);
    this.#host.daemonTimer(this.job.spec.policy.graceMs, () => this.kill('SIGKILL'));
  }

  setSuspended(suspended: boolean): void {
    this.#suspended = suspended;
    if (this.pid > 0) this.schedule();
    else this.#host.clock.after(1, () => this.schedule());
  }

  setOutputPaused(paused: boolean): void {
    this.#outputPaused = paused;
    if (this.pid > 0) this.schedule();
  }

  writeStdin(bytes: Uint8Array | null, taken: (open: boolean) => void): void {
    if (bytes) this.input += Buffer.from(bytes).toString();
    else this.endInput();
    this.tellDaemon(() => taken(!this.exit));
  }

  endInput(): void {
    this.inputEnded = true;
    if (this.pid > 0) this.schedule();
  }

  #start(): void {
    this.pid = this.#host.nextPid();
    this.startedMs = this.#host.clock.nowMs;
    this.tellDaemon(() => this.#listener.started(this.pid));
    void this.#program(this).then((end) =>
      this.#end(typeof end === 'number' ? { kind: 'exited', status: end } : end),
    );
  }

  #take(signal: string): void {
    if (signal === 'SIGTERM') this.onTerm();
    else this.kill(signal);
  }

  #end(exit: Exit): void {
    if (this.exit) return;
    const told = { ...exit, ...this.#stoppedAs };
    const ended = this.exception && !isClean(told) ? { ...told, exception: this.exception } : told;
    this.exit = ended;
    this.schedule();
    this.onEnd();
    this.tellDaemon(() => {
      this.#listener.exited(ended);
      this.#listener.closed();
    });
  }
}
