import { type ChildProcess, spawn } from 'node:child_process';
import { systemCause } from '../errors.ts';
import { AGENT_LIMITS } from './limits.ts';
import { readLines } from './lines.ts';

export type Input = readonly (string | Buffer)[];

export interface Command {
  readonly argv: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  readonly input: Input;
  /** With this, its standard input stays open until `sendRest` or `endInput`. */
  readonly inputOnRequest?: Input;
  /** In a session of its own, out of reach of the terminal and its signals. */
  readonly detached: boolean;
}

export interface Exit {
  readonly status: number | null;
  /** Follows the process's name: "exited with status 3". */
  readonly words: string;
}

/** A process on this machine that carries daemons: an ssh, an srun, or a local daemon itself. */
export class Carrier {
  /** Resolves after its last line. */
  readonly exited: Promise<Exit>;
  readonly #rest: Input;
  #child: ChildProcess | undefined;

  constructor(command: Command, onLine: (line: string) => void) {
    this.#rest = command.inputOnRequest ?? [];
    this.exited = this.#run(command, onLine).catch((error: unknown) => ({
      status: null,
      words: `could not be run: ${systemCause(error)}`,
    }));
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  sendRest(): void {
    this.#write(this.#rest);
    this.endInput();
  }

  endInput(): void {
    this.#child?.stdin?.end();
  }

  /** SIGTERM first lets ssh end its proxy and restore the terminal, and lets a daemon remove its files. */
  end(): void {
    const child = this.#child;
    if (child === undefined || child.killed || !child.kill('SIGTERM')) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), AGENT_LIMITS.killWaitMs);
    child.once('exit', () => clearTimeout(timer));
  }

  kill(): void {
    this.#child?.kill('SIGKILL');
  }

  /** Stops listening to it, so that this process can exit while it lives on. */
  release(): void {
    for (const stream of this.#child?.stdio ?? []) stream?.destroy();
    this.#child?.unref();
  }

  #write(input: Input): void {
    const stdin = this.#child?.stdin;
    if (stdin?.writable) for (const part of input) stdin.write(part);
  }

  #run({ argv, env, input, detached }: Command, onLine: (line: string) => void): Promise<Exit> {
    return new Promise((resolve, reject) => {
      const child = spawn(argv[0] ?? '', argv.slice(1), { env, detached }).on('error', reject);
      // Without a pid there may be no streams either, as when this process is out of descriptors.
      if (child.pid === undefined) return;
      this.#child = child;
      child.stdin.on('error', () => {}); // Its exit says more than EPIPE does.
      this.#write(input);
      if (this.#rest.length === 0) this.endInput();
      readLines(child.stdout, onLine);
      readLines(child.stderr, onLine);
      let lastWords: NodeJS.Timeout | undefined;
      child.once('exit', () => {
        // One more poll after the timer reads what is there, however late the timer ran.
        lastWords = setTimeout(() => setImmediate(() => this.release()), AGENT_LIMITS.lastWordsMs);
      });
      child.once('close', (status, signal) => {
        clearTimeout(lastWords);
        resolve({ status, words: signal ? `was killed by ${signal}` : `exited with status ${status}` });
      });
    });
  }
}
