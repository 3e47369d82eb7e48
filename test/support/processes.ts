import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { until } from './wait.ts';

export interface RunOptions extends SpawnOptions {
  /** Written to standard input, which is then closed. With null it stays open, as `child.stdin`. */
  input?: string | Uint8Array | null;
}

export interface Finished {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** A process whose output is collected. `env` adds to this process's environment. */
export class Running {
  readonly child: ChildProcess;
  readonly pid: number;
  readonly finished: Promise<Finished>;
  stdout = '';
  stderr = '';
  #ended = false;

  constructor([command, ...args]: readonly string[], { input = '', env, ...options }: RunOptions = {}) {
    this.child = spawn(command!, args, { ...options, env: { ...process.env, ...env } });
    this.pid = this.child.pid!;
    this.child.stdout?.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr?.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.child.stdin?.on('error', () => {}); // It need not read its input.
    if (input !== null) this.child.stdin?.end(input);
    this.finished = new Promise((resolve, reject) => {
      this.child.on('error', reject).on('close', (status, signal) => {
        this.#ended = true;
        resolve({ status, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.child.kill(signal);
  }

  /** Waits for output that matches, and fails at once if the process ends without it. */
  printed(pattern: RegExp, stream: 'stdout' | 'stderr' = 'stdout') {
    const what = () =>
      `${pattern} on ${stream}, after:\n${this.stdout.slice(-2000)}\n${this.stderr.slice(-2000)}`;
    return until(() => {
      const match = this[stream].match(pattern);
      if (!match && this.#ended) throw new Error(`the process ended without ${what()}`);
      return match;
    }, what);
  }
}

/** Starts a process inside a test. It is killed when the test ends. */
export function start(argv: readonly string[], options?: RunOptions) {
  const running = new Running(argv, options);
  onTestFinished(() => running.kill());
  return running;
}

/** Runs a process to its end inside a test. */
export function run(argv: readonly string[], options?: RunOptions) {
  return start(argv, options).finished;
}

/** Runs a step of a fixture, in a test or a hook, and gives its output. It must succeed. */
export async function mustRun(argv: readonly string[], options?: RunOptions) {
  const { status, signal, stdout, stderr } = await new Running(argv, options).finished;
  if (status !== 0) throw new Error(`${argv.join(' ')} ended with ${status ?? signal}:\n${stderr}`);
  return stdout;
}

/** A zombie counts as dead: in a container nobody may ever reap it. */
export function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) [ZX] [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
