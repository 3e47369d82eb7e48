import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';
import type { ProcessListener, RankProcess } from '../../lib/jobs/host/machine.ts';
import type { Timer } from '../../lib/runtime.ts';
import { after } from '../runtime.ts';
import type { Command } from './command.ts';
import { exitOf, startFailure } from './exits.ts';
import type { RankSetup } from './extension.ts';
import { groupLives, signalGroup } from './groups.ts';
import { PROCESS_LIMITS } from './limits.ts';
import type { PipePool } from './pipes.ts';
import { RankOutput } from './rank-output.ts';
import { Stdio, type Wiring } from './stdio.ts';
import type { Watcher } from './watcher.ts';

export interface Supervision {
  readonly watcher: Watcher;
  readonly pipes: PipePool;
  readonly graceMs: number;
}

/**
 * - `lingering`: the rank has exited, and its children may finish what they write.
 * - `flushing`: its process group is dead, and the pipes are being emptied.
 */
type Phase = 'queued' | 'running' | 'lingering' | 'flushing' | 'closed';

/** A rank's process, in a session and process group of its own. */
export class SupervisedProcess implements RankProcess {
  readonly wiring: Wiring;
  readonly #supervision: Supervision;
  readonly #listener: ProcessListener;
  readonly #stdio: Stdio;
  readonly #output = new RankOutput();
  #phase: Phase = 'queued';
  #pid = 0;
  #startMs = 0;
  #setups: readonly RankSetup[] = [];
  #stoppedAs: Partial<Exit> | undefined;
  #unreportedExit: Exit | undefined;
  #lingeredMs = 0;
  #suspended = false;
  readonly #earlyInput: Parameters<RankProcess['writeStdin']>[] = [];
  readonly #timers: { grace?: Timer; suspend?: Timer; poll?: Timer } = {};

  constructor(supervision: Supervision, wiring: Wiring, listener: ProcessListener) {
    this.#supervision = supervision;
    this.wiring = wiring;
    this.#listener = listener;
    this.#stdio = new Stdio(supervision.pipes);
  }

  get isQueued(): boolean {
    return this.#phase === 'queued' && !this.#stoppedAs;
  }

  /** Its process group, while it runs. */
  get group(): number | undefined {
    return this.#phase === 'running' ? this.#pid : undefined;
  }

  spawn({ file, argv: [argv0, ...args], directory, env, setups }: Command): void {
    const { watcher } = this.#supervision;
    const connected = setups.find((setup) => setup.connected)?.connected;
    const stdio = [...this.#stdio.open(this.wiring), ...(connected ? (['pipe'] as const) : [])];
    watcher.starting(`RADIXRUN_ATTEMPT_DIR=${env.RADIXRUN_ATTEMPT_DIR}`);
    const child = spawn(file, args, { argv0, cwd: directory, env, stdio, detached: true });
    child.on('error', (error) => this.refuse(startFailure(error, file)));
    this.#stdio.spawned(child);
    if (child.pid === undefined) return;
    watcher.add(child.pid);
    this.#setups = setups;
    this.#started(child, child.pid);
    connected?.(child.stdio[3] as Duplex);
  }

  /** Ends a rank that has not started, with this exit. */
  refuse(exit: Exit): void {
    if (this.#phase !== 'queued') return;
    this.#unreportedExit = exit;
    this.#close();
  }

  signal(name: string): void {
    if (this.#phase === 'running') signalGroup(this.#pid, name);
  }

  stop(signal: string, as: Partial<Exit>): void {
    if (signal === 'SIGKILL') this.signal(signal);
    if (this.#stoppedAs || (this.#phase !== 'queued' && this.#phase !== 'running')) return;
    this.#stoppedAs = as;
    if (this.#phase === 'queued')
      return void setImmediate(() => this.refuse({ ...exitOf(null, signal), ...as }));
    this.signal(signal);
    // A stopped process takes no signal but SIGKILL.
    this.setSuspended(false);
    this.#timers.grace = after(this.#supervision.graceMs, () => {
      if (this.#phase === 'lingering') this.#flush();
      else this.signal('SIGKILL');
    });
  }

  setSuspended(suspended: boolean): void {
    this.#suspended = suspended;
    this.#timers.suspend?.cancel();
    this.signal(suspended ? 'SIGTSTP' : 'SIGCONT');
    // The kernel lets no SIGTSTP stop a process group that has no terminal.
    if (suspended) this.#timers.suspend = after(PROCESS_LIMITS.suspendNoticeMs, () => this.signal('SIGSTOP'));
  }

  setOutputPaused(paused: boolean): void {
    this.#output.setPaused(paused);
  }

  writeStdin(bytes: Uint8Array | null, taken: (open: boolean) => void): void {
    const { input } = this.#stdio;
    if (this.#phase === 'queued') this.#earlyInput.push([bytes, taken]);
    else if (!input?.writable) setImmediate(taken, false);
    else if (bytes) input.write(bytes, (error) => taken(!error));
    else input.write(new Uint8Array(), () => input.destroy());
  }

  /** Kills it, and tells the listener nothing more. */
  destroy(): void {
    if (this.#phase === 'running' || this.#phase === 'lingering') this.#flush();
    this.#phase = 'closed';
    this.#output.close();
    for (const timer of Object.values(this.#timers)) timer.cancel();
    this.#stdio.close();
  }

  #started(child: ChildProcess, pid: number): void {
    this.#phase = 'running';
    this.#pid = pid;
    this.#startMs = performance.now();
    this.#listener.started(pid);
    child.on('exit', (code, signal) => this.#reaped(exitOf(code, signal)));
    this.#output.read(this.#stdio.outputs, {
      output: (stream, bytes) => this.#listener.output(stream, bytes),
      streamClosed: () => this.#closeIfDone(),
    });
    for (const [bytes, taken] of this.#earlyInput.splice(0)) this.writeStdin(bytes, taken);
    if (this.#suspended) this.setSuspended(true);
  }

  /**
   * A shutdown or a scheduler sends SIGTERM to every process, and the rank may die of it before its daemon
   * gets its own. So such an exit is held back for a moment, in case it turns out to be a preemption.
   */
  #reaped(exit: Exit): void {
    const mayBePreempted = exit.status === STATUS.signalBase + constants.signals.SIGTERM && !this.#stoppedAs;
    if (!mayBePreempted || this.#phase !== 'running') this.#exited(exit);
    else this.#timers.poll = after(PROCESS_LIMITS.noticeLagMs, () => setImmediate(() => this.#exited(exit)));
  }

  #exited(exit: Exit): void {
    if (this.#phase !== 'running') return;
    this.#phase = 'lingering';
    const lapsed = exit.signal === 'SIGKILL' && this.#supervision.watcher.hasLapsedSince(this.#startMs);
    const lost = {
      kind: 'lost',
      status: STATUS.lost,
      detail: 'its daemon was out of touch for too long',
    } as const;
    this.#unreportedExit = { ...exit, ...(this.#stoppedAs ?? (lapsed ? lost : {})) };
    this.#output.rankExited();
    this.#pollSoon();
    this.#closeIfDone();
  }

  /** `setImmediate` lets the loop read the pipes before each poll, even if the timer was late. */
  #pollSoon(): void {
    this.#timers.poll = after(PROCESS_LIMITS.lingerPollMs, () => setImmediate(() => this.#poll()));
  }

  #poll(): void {
    this.#closeIfDone();
    // If a pipe is still open a poll after the group was killed, a process that has left the group holds it.
    if (this.#phase === 'flushing') this.#close();
    if (this.#phase !== 'lingering') return;
    this.#reportExit();
    if (!this.#output.isHeldBack) this.#lingeredMs += PROCESS_LIMITS.lingerPollMs;
    // A script that is told to stop often dies at once, while the program that it runs needs the grace time.
    const stopping = this.#stoppedAs !== undefined;
    const limitMs = stopping ? this.#supervision.graceMs : PROCESS_LIMITS.lingerMs;
    if (this.#lingeredMs >= limitMs || this.#output.bytesSinceExit >= PROCESS_LIMITS.lingerBytes)
      this.#flush();
    this.#pollSoon();
  }

  #flush(): void {
    signalGroup(this.#pid, 'SIGKILL');
    this.#groupEnded();
    this.#output.flush();
  }

  #closeIfDone(): void {
    if (this.#phase !== 'lingering' && this.#phase !== 'flushing') return;
    if (!this.#output.hasEnded) return;
    if (this.#phase === 'lingering' && groupLives(this.#pid)) return;
    this.#groupEnded();
    this.#close();
  }

  #groupEnded(): void {
    this.#phase = 'flushing';
    this.#supervision.watcher.remove(this.#pid);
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
