// Node gives a child socket pairs, on which Linux refuses to open /dev/stdout, and it has no pipe(2). So a
// shell makes the pipes and the daemon opens them through /proc. A named pipe would not do: opening
// /dev/stdin on one blocks for ever once its writer has closed.

import { spawn } from 'node:child_process';
import { closeSync, constants, existsSync, fstatSync, openSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { PROCESS_LIMITS } from './limits.ts';

/**
 * One stage of the shell's pipeline. It tells its pid, and holds its input, a pipe, until the daemon hangs
 * up.
 */
const STAGE = '{ exec 4<&0 >&-; read -r pid _ </proc/self/stat; echo "$pid" >&3; read -r _ <&3; }';

/** Each call gives an end with flags of its own, so the rank's end blocks although the daemon's does not. */
export function openEnd(pipe: number, end: 'read' | 'write'): number {
  return openSync(`/proc/self/fd/${pipe}`, end === 'read' ? constants.O_RDONLY : constants.O_WRONLY);
}

/** Empty pipes, each held by a descriptor that reads it. */
export class PipePool {
  readonly #spare: number[] = [];
  #works = process.platform === 'linux' && existsSync('/proc/self/fd');
  #making: Promise<void> | undefined;
  #closed = false;

  /**
   * Returns undefined if `count` pipes can be taken now, or none can be made. Otherwise it makes `soon`
   * pipes, and the caller should ask again when the promise resolves.
   */
  prepare(count: number, soon: number): Promise<void> | undefined {
    if (!this.#works || this.#spare.length >= count) return undefined;
    const wanted = Math.min(Math.max(count, soon) - this.#spare.length, PROCESS_LIMITS.pipesPerHelper);
    this.#making ??= makePipes(wanted).then((pipes) => {
      this.#making = undefined;
      this.#spare.push(...pipes);
      if (pipes.length === 0) this.#works = false;
      if (this.#closed) this.close();
    });
    return this.#making;
  }

  /** Undefined where there are no pipes to be had. Elsewhere than on Linux a socket pair does as well. */
  take(): number | undefined {
    return this.#spare.pop();
  }

  /** For a pipe that was read to its end, which proves that it is empty and that nobody can write to it. */
  giveBack(pipe: number): void {
    if (this.#closed || this.#spare.length >= PROCESS_LIMITS.sparePipes) closeSync(pipe);
    else this.#spare.push(pipe);
  }

  /**
   * Lets the pool make pipes again after a failure, since a shortage of processes or descriptors may have
   * passed.
   */
  tryAgain(): void {
    this.#works = process.platform === 'linux' && existsSync('/proc/self/fd');
  }

  close(): void {
    this.#closed = true;
    this.#works = false;
    for (const pipe of this.#spare.splice(0)) closeSync(pipe);
  }
}

/** May return fewer than `count`, or none. */
async function makePipes(count: number): Promise<number[]> {
  const pipes: number[] = [];
  try {
    const script = [':', ...Array<string>(count).fill(STAGE)].join('|');
    const helper = spawn('/bin/sh', ['-c', script], {
      stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
      env: {},
    });
    const line = helper.on('error', () => {}).stdio[3] as Duplex;
    helper.on('exit', () => line.destroy());
    let text = '';
    // Leaving the loop hangs up.
    for await (const part of line.setEncoding('latin1')) {
      text += part;
      const pids = text.split('\n').slice(0, -1);
      if (pids.length < count) continue;
      for (const pid of pids) {
        const pipe = openSync(`/proc/${pid}/fd/4`, constants.O_RDONLY | constants.O_NONBLOCK);
        if (fstatSync(pipe).isFIFO()) pipes.push(pipe);
        else closeSync(pipe);
      }
      break;
    }
  } catch {
    // The ranks get socket pairs, or fail to start with the true reason.
  }
  return pipes;
}
