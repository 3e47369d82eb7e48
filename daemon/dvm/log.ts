import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { messageOf } from '../../lib/errors.ts';
import { Queue } from '../../lib/queue.ts';
import type { Logger } from '../../lib/runtime.ts';
import { DVM_FILE_LIMITS } from './limits.ts';

/** As pino numbers them, so that its tools can read these lines. */
const LEVELS = { debug: 20, info: 30, warn: 40, error: 50, silent: Infinity } as const;

type Level = keyof Logger;

export interface LogOptions {
  readonly level: keyof typeof LEVELS;
  /** Gets the lines too. When it is full it becomes `FILE.1`. */
  readonly file?: string | undefined;
  readonly also?: Logger;
}

/** Keeps a daemon's latest lines in memory for `radixctl logs`, so that by default a DVM writes no file. */
export class DaemonLog implements Logger {
  readonly #options: LogOptions;
  readonly #lines = new Queue<string>();
  #characters = 0;
  #fileBytes = 0;

  /** Throws if the file cannot be written. */
  constructor(options: LogOptions) {
    this.#options = options;
    if (options.file === undefined) return;
    mkdirSync(dirname(options.file), { recursive: true });
    appendFileSync(options.file, '', { mode: 0o600 });
    this.#fileBytes = statSync(options.file).size;
  }

  get lines(): string[] {
    return [...this.#lines];
  }

  readonly debug = this.#method('debug');
  readonly info = this.#method('info');
  readonly warn = this.#method('warn');
  readonly error = this.#method('error');

  #method(level: Level): Logger[Level] {
    return (fields, message) => {
      this.#options.also?.[level](fields, message);
      if (LEVELS[level] >= LEVELS[this.#options.level]) this.#write(lineOf(level, fields, message));
    };
  }

  #write(line: string): void {
    this.#keep(line);
    const { file } = this.#options;
    if (file === undefined) return;
    try {
      if (this.#fileBytes >= DVM_FILE_LIMITS.logFileBytes) {
        this.#fileBytes = 0;
        renameSync(file, `${file}.1`);
      }
      appendFileSync(file, `${line}\n`, { mode: 0o600 });
      this.#fileBytes += Buffer.byteLength(line) + 1;
    } catch (error) {
      this.#keep(lineOf('warn', { reason: messageOf(error) }, 'the last line is not in the log file'));
    }
  }

  #keep(line: string): void {
    this.#lines.push(line);
    this.#characters += line.length;
    for (const old of this.#lines.shiftWhile(() => this.#characters > DVM_FILE_LIMITS.logBytes)) {
      this.#characters -= old.length;
    }
  }
}

function lineOf(level: Level, fields: object, message: string): string {
  const head = { level: LEVELS[level], time: Date.now(), pid: process.pid, hostname: hostname() };
  const most = DVM_FILE_LIMITS.logLineCharacters;
  const line = JSON.stringify({ ...head, ...fields, msg: message }, (_, value: unknown) =>
    value instanceof Error ? value.stack : typeof value === 'bigint' ? String(value) : value,
  );
  return line.length <= most
    ? line
    : JSON.stringify({ ...head, cutShort: true, msg: message.slice(0, most / 8) });
}
