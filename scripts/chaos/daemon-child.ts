import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { DaemonObservation } from '../../sim/history/observation.ts';
import type { DaemonSetup } from './daemon.ts';
import type { ChaosHost } from './hosts.ts';
import { JsonLinesTail } from './json-lines-tail.ts';

/** A daemon's process, and the files in which it writes what it sees. */
export class DaemonChild {
  readonly log: string;
  /** Resolves to its exit status, or to the signal that ended it. */
  readonly ended: Promise<number | string | null>;
  wasKilled = false;
  readonly #child: ChildProcess;
  readonly #tails: ReadonlyArray<JsonLinesTail<[atMs: number, DaemonObservation]>>;
  #report: ((seen: DaemonObservation, atMs: number) => void) | undefined;
  #pauses = 0;
  #hasEnded = false;

  constructor(program: string, file: string, { prefix, env }: ChaosHost) {
    this.#tails = [new JsonLinesTail(file), new JsonLinesTail(`${file}.traffic`)];
    this.log = `${file}.log`;
    const log = openSync(this.log, 'a');
    const [command, ...args] = [...prefix, process.execPath, program, file];
    // It gets a session of its own, as a launched daemon does, because Linux shares the CPU by session.
    this.#child = spawn(command, args, {
      detached: true,
      env: { ...process.env, ...env },
      stdio: ['pipe', log, log],
    });
    closeSync(log);
    this.#child.on('exit', () => (this.#hasEnded = true));
    this.ended = new Promise((resolve) =>
      this.#child.on('exit', (status, signal) => resolve(status ?? signal)),
    );
    this.#child.stdin!.on('error', () => {}); // It may be dead.
  }

  start(setup: DaemonSetup, report: (seen: DaemonObservation, atMs: number) => void): void {
    this.#report = report;
    this.tell(JSON.stringify(setup));
  }

  tell(line: string): void {
    this.#child.stdin!.write(`${line}\n`);
  }

  read({ trafficToo }: { trafficToo: boolean }): void {
    for (const tail of this.#tails.slice(0, trafficToo ? 2 : 1)) {
      for (const [atMs, seen] of tail.read(this.#hasEnded)) this.#report?.(seen, atMs);
    }
  }

  /** Pauses may overlap. The process goes on when the last has ended. */
  pause(): () => void {
    if (this.#pauses++ === 0) this.#child.kill('SIGSTOP');
    return () => --this.#pauses === 0 && this.#child.kill('SIGCONT');
  }

  kill(): void {
    this.wasKilled = true;
    this.#child.kill('SIGKILL');
  }
}
