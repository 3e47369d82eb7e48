import { constants } from 'node:os';
import type { Writable } from 'node:stream';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';
import type { Lease, ProcessListener, RankProcess } from '../../lib/jobs/host/machine.ts';
import type { Timer } from '../../lib/runtime.ts';
import { bytesOf } from '../os-text.ts';
import { after } from '../runtime.ts';
import type { Command } from './command.ts';
import { exitOf, interpreterFailure, killedBy, lost, startFailure, systemFailure } from './exits.ts';
import type { RankSetup } from './extension.ts';
import { missingInterpreter } from './find-program.ts';
import { PROCESS_LIMITS } from './limits.ts';
import { RankOutput } from './rank-output.ts';
import { openInput, openOutputs } from './stdio.ts';
import type { EndCause, Keeper, StartedRank } from './supervisor/keeper.ts';
import type { Family } from './supervisor/process-table.ts';
import { startOrder } from './supervisor/protocol.ts';
import type { Supervisor } from './supervisor/supervisor.ts';
import { isUserSignal } from './user-signals.ts';

export interface Supervision {
  readonly supervisor: Supervisor;
  readonly graceMs: number;
  /** The rank has ended by itself, and its children have outlived it for too long. */
  killingChildren(): void;
}

/**
 * - `queued`: it waits for a keeper, or for a valid lease.
 * - `starting`: its keeper has the start order.
 * - `lingering`: the rank has exited, and its children may finish what they write.
 * - `flushing`: they are dead or being killed, and the pipes are being emptied.
 */
type Phase = 'queued' | 'starting' | 'running' | 'lingering' | 'flushing' | 'closed';

/** One attempt's process and its descendants, which a keeper of the supervisor holds. */
export class SupervisedProcess implements RankProcess {
  readonly #supervision: Supervision;
  readonly #listener: ProcessListener;
  readonly #output = new RankOutput();
  #phase: Phase = 'queued';
  #setups: readonly RankSetup[] = [];
  #keeper: Keeper | undefined;
  #command: Command | undefined;
  #rank: StartedRank | undefined;
  /** The rank, until its output pipes are opened. */
  #unopened: StartedRank | undefined;
  #input: Writable | undefined;
  /** Whether nothing of the rank can run any more. */
  #isEmpty = false;
  #stop: { readonly signal: string; readonly as: Partial<Exit> } | undefined;
  #unreportedExit: Exit | undefined;
  #lingeredMs = 0;
  #wasEmptyAtLastPoll = false;
  #suspended = false;
  readonly #earlyInput: Parameters<RankProcess['writeStdin']>[] = [];
  readonly #timers: Partial<Record<'open' | 'grace' | 'suspend' | 'poll' | 'vanish', Timer>> = {};

  constructor(supervision: Supervision, listener: ProcessListener) {
    this.#supervision = supervision;
    this.#listener = listener;
  }

  /** Once its command has been prepared. */
  get attemptDirectory(): string | undefined {
    return this.#command?.env.RADIXRUN_ATTEMPT_DIR;
  }

  /** While it runs. */
  get family(): Family | undefined {
    if (this.#phase !== 'running' || !this.#rank) return undefined;
    const mark = bytesOf(this.attemptDirectory ?? '').toString('latin1');
    return { root: this.#rank.root, mark };
  }

  /** `prepare` is called only under a valid lease, since it may move an earlier attempt's files. */
  start(hasInput: boolean, setups: readonly RankSetup[], prepare: () => Command): void {
    if (this.#phase !== 'queued' || this.#stop) return;
    const { supervisor } = this.#supervision;
    const { gate } = supervisor;
    let lease: Lease | undefined;
    const order = (): void => {
      if (this.#phase !== 'queued' || this.#stop) return;
      try {
        this.#command ??= prepare();
        lease = gate.sinceBoot;
        this.#keeper?.start(startOrder(this.#command, lease.stopAtMs));
        this.#phase = 'starting';
      } catch (error) {
        this.refuse(startFailure(error, this.#program));
      }
    };
    this.#setups = setups;
    this.#keeper = supervisor.acquire(
      { hasInput, hasSocket: setups.some((setup) => setup.connected) },
      {
        ready: () => gate.whenValid(order),
        held: () => {
          this.#phase = 'queued';
          if (this.#stop) this.#callOff();
          else gate.whenValid(order, lease);
        },
        failed: (errno) => this.refuse(this.#explain(systemFailure(errno, this.#program))),
        started: (rank) => this.#started(rank),
        exited: (waitStatus) => this.#reaped(this.#explain(exitOf(waitStatus))),
        empty: (hasUnreadOutput) => this.#emptied(hasUnreadOutput),
        ended: (cause) => this.#keeperEnded(cause),
      },
    );
    if (this.#keeper.isIdle) gate.whenValid(order);
  }

  /** Ends a rank that has not started, with this exit. */
  refuse(exit: Exit): void {
    if (this.#phase !== 'queued' && this.#phase !== 'starting') return;
    this.#setups = [];
    this.#unreportedExit = exit;
    this.#close();
  }

  signal(name: string): void {
    if (this.#phase !== 'running') return;
    if (isUserSignal(name)) this.#supervision.supervisor.userSignals.ordered(name, this);
    else this.deliver(name);
  }

  /** Sends the signal now, without waiting for a scheduler's copy of it. */
  deliver(name: string): void {
    if (this.#phase !== 'running') return;
    if (name === 'SIGKILL') this.#keeper?.order('kill');
    else this.#keeper?.signal(name);
  }

  stop(signal: string, as: Partial<Exit>): void {
    if (signal === 'SIGKILL') this.#kill();
    if (this.#stop || this.#hasExited) return;
    this.#stop = { signal, as };
    if (this.#phase === 'queued') return void setImmediate(() => this.#callOff());
    this.#timers.grace = after(this.#supervision.graceMs, () => this.#kill());
    if (this.#phase === 'running') this.#sendStop(signal);
  }

  setSuspended(suspended: boolean): void {
    const wasSuspended = this.#suspended;
    this.#suspended = suspended;
    this.#timers.suspend?.cancel();
    const { suspending } = this.#supervision.supervisor;
    if (suspended && this.#phase !== 'closed') suspending.add(this);
    else suspending.delete(this);
    if (!this.#rank) return;
    if (suspended) {
      this.signal('SIGTSTP');
      this.#timers.suspend = after(PROCESS_LIMITS.suspendNoticeMs, () => {
        suspending.delete(this);
        this.#keeper?.order('suspend');
      });
    } else if (wasSuspended) this.#keeper?.order('resume');
    else this.signal('SIGCONT');
  }

  setOutputPaused(paused: boolean): void {
    this.#output.setPaused(paused);
  }

  writeStdin(bytes: Uint8Array | null, taken: (open: boolean) => void): void {
    const input = this.#input;
    if (this.#phase === 'queued' || this.#phase === 'starting') this.#earlyInput.push([bytes, taken]);
    else if (!input?.writable) setImmediate(taken, false);
    else if (bytes) input.write(bytes, (error) => taken(!error));
    else {
      input.write(new Uint8Array(), () => {
        input.destroy();
        this.#keeper?.endInput();
      });
    }
  }

  /** Kills it, and tells the listener nothing more. */
  destroy(): void {
    const { supervisor } = this.#supervision;
    // The supervisor takes a moment, in which the rank must not find its files and sockets gone.
    if (this.#rank && this.#phase === 'running' && !this.#isEmpty)
      supervisor.processes.signal(-this.#rank.group, 'SIGSTOP');
    this.#phase = 'closed';
    supervisor.suspending.delete(this);
    for (const timer of Object.values(this.#timers)) timer.cancel();
    this.#output.close();
    this.#input?.destroy();
    if (this.#keeper) supervisor.release(this.#keeper);
    this.#keeper = undefined;
  }

  get #program(): string {
    return this.#command?.program ?? 'the program';
  }

  get #hasExited(): boolean {
    return this.#phase === 'lingering' || this.#phase === 'flushing' || this.#phase === 'closed';
  }

  #callOff(): void {
    if (this.#stop) this.refuse({ ...killedBy(this.#stop.signal), ...this.#stop.as });
  }

  #sendStop(signal: string): void {
    this.signal(signal);
    // A stopped process takes no signal but SIGKILL.
    if (signal !== 'SIGKILL') this.setSuspended(false);
  }

  #started(rank: StartedRank): void {
    this.#phase = 'running';
    this.#rank = this.#unopened = rank;
    this.#listener.started(rank.pid);
    if (rank.socket) this.#setups.find((setup) => setup.connected)?.connected?.(rank.socket.resume());
    if (typeof rank.stdout === 'string')
      this.#timers.open = after(PROCESS_LIMITS.unopenedMs, () => this.#openOutput());
    else this.#openOutput();
    this.#opening(() => (this.#input = openInput(rank)));
    for (const [bytes, taken] of this.#earlyInput.splice(0)) this.writeStdin(bytes, taken);
    if (this.#stop) this.#sendStop(this.#stop.signal);
    else if (this.#suspended) this.setSuspended(true);
  }

  #openOutput(): void {
    const rank = this.#unopened;
    this.#unopened = undefined;
    if (!rank) return;
    this.#opening(() =>
      this.#output.read(openOutputs(rank), {
        output: (stream, bytes) => this.#listener.output(stream, bytes),
        streamClosed: () => this.#closeIfDone(),
      }),
    );
  }

  /** An attempt whose streams cannot be opened has failed, whatever its status. They vanish with a killed keeper. */
  #opening(open: () => void): void {
    try {
      open();
    } catch (error) {
      const isGone = ['ENOENT', 'ESRCH', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '');
      const as = isGone ? lost('killed') : startFailure(error, this.#program);
      this.#stop ??= { signal: 'SIGKILL', as };
      if (this.#unreportedExit) this.#unreportedExit = { ...this.#unreportedExit, ...this.#stop.as };
      this.#kill();
    }
  }

  /** Looks for a missing interpreter only after a failure that it could have caused. */
  #explain(exit: Exit): Exit {
    const command = this.#command;
    if (!command || (exit.status !== STATUS.notFound && exit.status !== STATUS.notExecutable)) return exit;
    const interpreter = missingInterpreter(command.program, command.directory);
    return interpreter === undefined ? exit : interpreterFailure(command.program, interpreter);
  }

  /**
   * A shutdown or a scheduler sends SIGTERM to every process, and the rank may die of it before its daemon
   * gets its own. So such an exit is held back for a moment, in case it turns out to be a preemption.
   */
  #reaped(exit: Exit): void {
    const mayBePreempted = exit.status === STATUS.signalBase + constants.signals.SIGTERM && !this.#stop;
    // What it wrote to its socket, such as an abort, is heard before its exit.
    const afterReading = (): void => void setImmediate(() => this.#exited(exit));
    if (mayBePreempted) this.#timers.poll = after(PROCESS_LIMITS.noticeLagMs, afterReading);
    else if (this.#rank?.socket) afterReading();
    else this.#exited(exit);
  }

  #exited(exit: Exit): void {
    if (this.#phase !== 'running') return;
    this.#phase = 'lingering';
    this.#unreportedExit = this.#stop ? { ...exit, ...this.#stop.as } : exit;
    // Until now it was for the rank to pass the signal on to those that have left its process group.
    if (this.#stop) this.#keeper?.signal(this.#stop.signal, 'others');
    this.#output.rankExited();
    this.#pollSoon();
    this.#closeIfDone();
  }

  #emptied(hasUnreadOutput: boolean): void {
    this.#isEmpty = true;
    if (hasUnreadOutput) this.#openOutput();
    else this.#unopened = undefined;
    this.#closeIfDone();
  }

  #keeperEnded(cause: EndCause): void {
    this.#keeper = undefined;
    this.#isEmpty = true;
    if (typeof cause === 'number' && !this.#rank) return this.refuse(systemFailure(cause, this.#program));
    const as = lost(cause === 'lease' ? cause : 'killed');
    const exit = { ...killedBy('SIGKILL'), ...(this.#stop?.as ?? as) };
    if (!this.#rank) return this.refuse(exit);
    // Pipes that were never opened have gone with the keeper, and with them what the rank wrote.
    if (this.#unopened && this.#unreportedExit) this.#unreportedExit = exit;
    this.#unopened = undefined;
    this.#exited(exit);
    this.#closeIfDone();
  }

  /** `setImmediate` lets the loop read the pipes before each poll, even if the timer was late. */
  #pollSoon(): void {
    this.#timers.poll = after(PROCESS_LIMITS.lingerPollMs, () => setImmediate(() => this.#poll()));
  }

  #poll(): void {
    if (this.#phase === 'closed') return;
    // If a pipe is still open a poll after all were dead, a process that is no descendant holds it.
    if (this.#phase === 'flushing' && this.#wasEmptyAtLastPoll) return this.#close();
    this.#wasEmptyAtLastPoll = this.#phase === 'flushing' && this.#isEmpty;
    this.#pollSoon();
    if (this.#unopened) return this.#openOutput();
    this.#reportExit();
    if (this.#phase !== 'lingering') return;
    const { supervisor, graceMs } = this.#supervision;
    if (!this.#output.isHeldBack && !this.#suspended && !supervisor.gate.isLapsed)
      this.#lingeredMs += PROCESS_LIMITS.lingerPollMs;
    // A script that is told to stop often dies at once, while the program that it runs needs the grace time.
    const limitMs = this.#stop ? graceMs : PROCESS_LIMITS.lingerMs;
    if (this.#lingeredMs < limitMs && this.#output.bytesSinceExit < PROCESS_LIMITS.lingerBytes) return;
    if (!this.#stop && !this.#isEmpty) this.#supervision.killingChildren();
    this.#kill();
  }

  #kill(): void {
    if (this.#phase === 'starting' && this.#stop) this.#stop = { ...this.#stop, signal: 'SIGKILL' };
    if (this.#phase === 'queued' || this.#phase === 'flushing' || this.#phase === 'closed') return;
    this.#keeper?.order('kill');
    if (this.#phase !== 'lingering') return;
    this.#timers.vanish = after(PROCESS_LIMITS.vanishMs, () => this.#keeper?.end());
    this.#phase = 'flushing';
    this.#output.flush();
  }

  #closeIfDone(): void {
    if (this.#phase !== 'lingering' && this.#phase !== 'flushing') return;
    if (this.#isEmpty && this.#output.hasEnded) this.#close();
  }

  #reportExit(): void {
    const exit = this.#unreportedExit;
    this.#unreportedExit = undefined;
    if (exit)
      this.#listener.exited(this.#setups.reduce((judged, { exited }) => exited?.(judged) ?? judged, exit));
  }

  #close(): void {
    this.destroy();
    this.#reportExit();
    this.#listener.closed();
  }
}
