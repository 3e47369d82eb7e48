import type { Engine } from '../lib/overlay/engine.ts';
import { Member } from '../lib/overlay/member.ts';
import type { Process } from './world/process.ts';

/** A simulated machine. At most one daemon runs on it at a time. */
export interface SimHost {
  readonly address: string;
}

/** A daemon on the virtual clock and network. It runs the same code as `Daemon`, behind the same methods. */
export class SimDaemon extends Member {
  /** @internal */
  readonly process: Process;

  /** @internal */
  constructor(engine: Engine, process: Process) {
    super(engine);
    this.process = process;
  }

  get secret(): string {
    return this.process.secret;
  }

  get host(): SimHost {
    return this.process.host;
  }

  /** False once its process was killed. Its calls then never settle, and `closed` never resolves. */
  get alive(): boolean {
    return this.process.alive;
  }

  /** Calls `code` as a part of this daemon's process, so the timers that it sets stop with the daemon. */
  run<T>(code: (daemon: this) => T): T {
    return this.process.runNow(() => code(this));
  }

  /** A timer in this daemon's own process: it is late if the process is paused, and dies with it. */
  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.process.after(delayMs, resolve));
  }
}
