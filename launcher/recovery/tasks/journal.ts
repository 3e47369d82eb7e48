// The file of `--journal`: a header line, and then a line of JSON for each attempt of a task that has ended.
import {
  closeSync,
  fdatasync,
  fstatSync,
  ftruncateSync,
  openSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { createServer, type Server } from 'node:net';
import * as v from '../../../lib/valibot.ts';
import type { Schema } from '../../../lib/validation.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { Task } from './list.ts';

const FORMAT = 'radixrun-journal';
const VERSION = 1;
const SOCKET_NAME_BYTES = 108;
const HEADER = `${JSON.stringify({ format: FORMAT, version: VERSION })}\n`;

const HEADER_LINE = v.object({ format: v.literal(FORMAT), version: v.optional(v.unknown()) });
/** The fields of a record that a later run reads. */
const RECORD_LINE = v.object({ command: v.string(), copy: v.number(), done: v.boolean() });

export interface JournalRecord extends Task {
  /** Only this decides whether the task runs again. The rest is for people. */
  readonly done: boolean;
  readonly status: number;
  readonly host: string;
  readonly attempt: number;
}

const keyOf = ({ copy, command }: Pick<Task, 'copy' | 'command'>): string => `${copy} ${command}`;

/** Returns the tasks that are done, and the length of the whole lines. Anything after those was torn by a crash. */
function parseJournal(bytes: Buffer, path: string): { done: Set<string>; wholeBytes: number } {
  const done = new Set<string>();
  if (bytes.length < HEADER.length && HEADER.startsWith(bytes.toString())) return { done, wholeBytes: 0 };
  const wholeBytes = bytes.lastIndexOf('\n') + 1;
  const [first = '', ...lines] = bytes.toString('utf8', 0, wholeBytes).split('\n').slice(0, -1);
  const header = parseLine(HEADER_LINE, first);
  if (header === undefined) throw new LaunchError(`${path} is not a journal, and is left as it is`);
  if (header.version !== VERSION)
    throw new LaunchError(`the journal ${path} is from another version of radixrun`);
  for (const [index, line] of lines.entries()) {
    if (line.trim() === '') continue;
    const record = parseLine(RECORD_LINE, line);
    if (record === undefined) {
      throw new LaunchError(
        `${path}:${index + 2}: this record is damaged; delete the line, and its task runs again`,
      );
    }
    if (record.done) done.add(keyOf(record));
  }
  return { done, wholeBytes };
}

/** Returns undefined if the line is not JSON, or does not fit the schema. */
function parseLine<T>(schema: Schema<T>, line: string): T | undefined {
  try {
    return v.parse(schema, JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Records each end of a task with one write, so that a crash can tear only the last line. */
export class Journal {
  readonly #path: string;
  readonly #fd: number;
  #done = new Set<string>();
  #lock: Server | undefined;
  #syncTimer: NodeJS.Timeout | undefined;
  #syncing = Promise.resolve();

  private constructor(path: string, fd: number) {
    this.#path = path;
    this.#fd = fd;
  }

  static async open(path: string): Promise<Journal> {
    let journal: Journal | undefined;
    try {
      journal = new Journal(path, openSync(path, 'a+'));
      await journal.#load();
      return journal;
    } catch (error) {
      await journal?.close();
      throw error instanceof LaunchError
        ? error
        : new LaunchError(`cannot use the journal ${path}: ${systemCause(error)}`);
    }
  }

  isDone(task: Task): boolean {
    return this.#done.has(keyOf(task));
  }

  record(record: JournalRecord): void {
    try {
      writeFileSync(this.#fd, `${JSON.stringify(record)}\n`);
    } catch (error) {
      throw new LaunchError(`cannot write the journal ${this.#path}: ${systemCause(error)}`);
    }
    this.#syncTimer ??= setTimeout(() => this.#sync(), RECOVERY_LIMITS.journalSyncMs);
  }

  async close(): Promise<void> {
    if (this.#syncTimer) this.#sync();
    await this.#syncing;
    closeSync(this.#fd);
    this.#lock?.close();
  }

  /** A record that never reaches the disk costs only a second run of its task. */
  #sync(): void {
    clearTimeout(this.#syncTimer);
    this.#syncTimer = undefined;
    this.#syncing = this.#syncing.then(() => new Promise((resolve) => fdatasync(this.#fd, () => resolve())));
  }

  async #load(): Promise<void> {
    const stats = fstatSync(this.#fd);
    if (!stats.isFile()) throw new LaunchError(`the journal ${this.#path} must be a regular file`);
    if (stats.size > RECOVERY_LIMITS.maxJournalBytes)
      throw new LaunchError(`the journal ${this.#path} is too large`);
    await this.#takeLock(`${stats.dev}-${stats.ino}`);
    const { done, wholeBytes } = parseJournal(readFileSync(this.#fd), this.#path);
    this.#done = done;
    ftruncateSync(this.#fd, wholeBytes);
    if (wholeBytes === 0) writeFileSync(this.#fd, HEADER);
  }

  /** Linux frees an abstract socket's name when its process dies, so no lock is ever stale. */
  async #takeLock(file: string): Promise<void> {
    if (process.platform !== 'linux') return;
    const lock = createServer((socket) => socket.destroy()).unref();
    // Some versions of Node pad a shorter name and some do not, so they would not see each other's lock.
    const name = `\0${FORMAT}-${file}`.padEnd(SOCKET_NAME_BYTES, '_');
    const error = await new Promise<NodeJS.ErrnoException | void>((resolve) =>
      lock.on('error', resolve).listen(name, resolve),
    );
    if (error?.code === 'EADDRINUSE')
      throw new LaunchError(`another radixrun is using the journal ${this.#path}`);
    this.#lock = lock;
  }
}
