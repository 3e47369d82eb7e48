import { type ChildProcess, spawn } from 'node:child_process';
import { writeBatch } from '../../../daemon/transport/length-prefix.ts';
import { systemCause } from '../../errors.ts';
import { AGENT_LIMITS } from '../limits.ts';
import { type ByteReader, readLines } from './lines.ts';
import { parseReport } from './reports.ts';

export type Input = readonly (string | Buffer)[];

export interface AgentCommand {
  readonly argv: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  readonly input: Input;
  /** Input that is held back until the host asks. Standard input then stays open until it is sent or ended. */
  readonly inputOnRequest?: Input;
  /** For the carrier of a tunnel, whose input stays open. It is called at the report `tunnel`, and reads what follows. */
  readonly openTunnel?: () => ByteReader;
  /** Whether it runs in a session of its own, out of reach of the terminal and its signals. */
  readonly detached: boolean;
}

export interface ProcessExit {
  readonly status: number | null;
  /** Completes a sentence that starts with the program's name, as in "exited with status 3". */
  readonly description: string;
}

/** A process that an agent runs on this machine to start daemons: an ssh, an srun, or a local daemon itself. */
export class AgentProcess {
  /** Resolves after the process has exited and its last line has been read. */
  readonly exited: Promise<ProcessExit>;
  readonly #inputOnRequest: Input;
  readonly #keepsInput: boolean;
  #child: ChildProcess | undefined;

  constructor(command: AgentCommand, onLine: (line: string) => void) {
    this.#inputOnRequest = command.inputOnRequest ?? [];
    this.#keepsInput = command.openTunnel !== undefined;
    this.exited = this.#run(command, onLine).catch((error: unknown) => ({
      status: null,
      description: `could not be run: ${systemCause(error)}`,
    }));
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  sendRequestedInput(): void {
    this.#write(this.#inputOnRequest);
    this.endInput();
  }

  /** The launcher has nothing more to say, unless it is through a tunnel. */
  endInput(): void {
    if (!this.#keepsInput) this.closeInput();
  }

  closeInput(): void {
    this.#child?.stdin?.end();
  }

  sendBatch(batch: Uint8Array): void {
    const stdin = this.#child?.stdin;
    if (stdin?.writable) writeBatch(stdin, batch);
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

  #run(command: AgentCommand, onLine: (line: string) => void): Promise<ProcessExit> {
    const { argv, env, input, openTunnel, detached } = command;
    return new Promise((resolve, reject) => {
      const child = spawn(argv[0] ?? '', argv.slice(1), { env, detached }).on('error', reject);
      // Without a pid there may be no streams either, as when this process is out of descriptors.
      if (child.pid === undefined) return;
      this.#child = child;
      child.stdin.on('error', () => {}); // The exit status explains a failure better than EPIPE does.
      this.#write(input);
      if (this.#inputOnRequest.length === 0) this.endInput();
      readLines(child.stdout, onLine, (line) =>
        parseReport(line)?.state === 'tunnel' ? openTunnel?.() : undefined,
      );
      readLines(child.stderr, onLine);
      let stopReading: NodeJS.Timeout | undefined;
      child.once('exit', () => {
        // The immediate lets the event loop poll once more, so output that is waiting is read even if the timer ran late.
        stopReading = setTimeout(() => setImmediate(() => this.release()), AGENT_LIMITS.outputAfterExitMs);
      });
      child.once('close', (status, signal) => {
        clearTimeout(stopReading);
        resolve({ status, description: signal ? `was killed by ${signal}` : `exited with status ${status}` });
      });
    });
  }
}
