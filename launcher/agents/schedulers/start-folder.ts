// A scheduler's remote shell is no pipe. PBS gives a task no input, and sends its output to the job's files. Grid
// Engine's qrsh loses input past 64 KiB. So a daemon's input and its reports go through a directory that the hosts
// share. The input holds the overlay's secret, so only the user can enter the folder, and it goes once the daemons are up.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AGENT_LIMITS } from '../limits.ts';
import type { Input } from '../shared/agent-process.ts';
import { BOOT_COMMAND } from '../shared/boot.ts';

/** Some remote shells pass their command through a shell and some do not, so a path must need no quotes. */
const PLAIN_PATH = /^\/[\w@%+:,./-]*$/;

export interface TaskFiles {
  /** What the host is to run. */
  readonly command: readonly string[];
  /** Reads what the host has written last, and closes. */
  finish(): Promise<void>;
  close(): void;
}

/** A private folder in `directory`, which exists while any daemon is being started through it. */
export class StartFolder {
  readonly #directory: string;
  /** All daemons get the same code, which is written once. */
  readonly #written = new Map<Buffer, string>();
  #path: string | undefined;
  #users = 0;
  #files = 0;

  constructor(directory: string) {
    this.#directory = directory;
  }

  /** Writes one daemon's files, and follows its reports. Returns undefined if the directory cannot be used. */
  open(input: Input, onLine: (line: string) => void): TaskFiles | undefined {
    if (!PLAIN_PATH.test(this.#directory)) return undefined;
    this.#users++;
    try {
      const reports = this.#write('');
      const script = this.#write(
        taskScript(
          input.map((part) => this.#write(part)),
          reports,
        ),
      );
      return { command: ['/bin/sh', script], ...follow(reports, onLine, () => this.#leave()) };
    } catch {
      this.#leave();
      return undefined;
    }
  }

  #write(content: string | Buffer): string {
    const known = typeof content === 'string' ? undefined : this.#written.get(content);
    if (known !== undefined) return known;
    this.#path ??= mkdtempSync(join(this.#directory, '.radixrun-'));
    const path = join(this.#path, `${++this.#files}`);
    writeFileSync(path, content, { mode: 0o600 });
    if (typeof content !== 'string') this.#written.set(content, path);
    return path;
  }

  #leave(): void {
    const path = this.#path;
    if (--this.#users > 0 || path === undefined) return;
    this.#path = undefined;
    this.#written.clear();
    try {
      rmSync(path, { recursive: true, force: true, maxRetries: 3, retryDelay: 10 });
    } catch {
      // NFS keeps a file that a host has open. What is left is of no use once the job has ended.
    }
  }
}

function taskScript(inputs: readonly string[], reports: string): string {
  // The file is closed after each line, because NFS shows other hosts only what has been written before a close.
  const passOn = `{ [ -f ${reports} ] && printf '%s\\n' "$line" >>${reports}; } 2>/dev/null || printf '%s\\n' "$line" >&2`;
  // Grid Engine kills the whole job if a task dies of a signal, so this shell outlives the daemon and ends in order.
  // It is one command, which sh reads whole before the file is removed.
  return `{
trap '' HUP INT TERM USR1 USR2 PIPE
cat ${inputs.join(' ')} | /bin/sh -c '${BOOT_COMMAND}' 2>&1 | while IFS= read -r line; do ${passOn}; done
exit 0
}
`;
}

/** File systems that hosts share do not tell of changes, so the file is read again and again. */
function follow(
  path: string,
  onLine: (line: string) => void,
  onClose: () => void,
): Omit<TaskFiles, 'command'> {
  let linesRead = 0;
  let isOpen = true;
  const read = async (): Promise<void> => {
    const lines = (await readFile(path, 'utf8').catch(() => '')).split('\n').slice(0, -1);
    while (isOpen && linesRead < lines.length) onLine(lines[linesRead++] as string);
  };
  const timer = setTimeout(
    () => void read().then(() => isOpen && timer.refresh()),
    AGENT_LIMITS.reportPollMs,
  );
  const close = (): void => {
    if (!isOpen) return;
    isOpen = false;
    clearTimeout(timer);
    onClose();
  };
  return { close, finish: () => read().then(close) };
}
