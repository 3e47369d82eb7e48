import { closeSync, fdatasync, fstatSync, ftruncateSync, openSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { promisify } from 'node:util';
import { LaunchError, systemCause } from '../../errors.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import { JOURNAL_HEADER, type JournalReader, type JournalRecord, readJournal } from './journal-format.ts';

const SOCKET_NAME_BYTES = 108;
/** What a file system that cannot sync answers. */
const NO_SYNC = ['EINVAL', 'ENOSYS', 'ENOTSUP'];

export interface JournalListener extends JournalReader {
  /** Called once, if a record cannot be written or does not reach the disk. */
  failed(message: string): void;
}

/** Records each end of a task with one write, so that a crash can tear only the last line. */
export class Journal {
  readonly #path: string;
  readonly #fd: number;
  readonly #listener: JournalListener;
  #lock: Server | undefined;
  #syncTimer: NodeJS.Timeout | undefined;
  #syncing = Promise.resolve();
  /** A write that fails may leave part of its line. Nothing is written after that, so the part stays the last line. */
  #state: 'open' | 'failed' | 'closed' = 'open';

  private constructor(path: string, fd: number, listener: JournalListener) {
    this.#path = path;
    this.#fd = fd;
    this.#listener = listener;
  }

  static async open(path: string, listener: JournalListener): Promise<Journal> {
    let journal: Journal | undefined;
    try {
      journal = new Journal(path, openSync(path, 'a+'), listener);
      await journal.#load();
      return journal;
    } catch (error) {
      await journal?.close();
      listener.signal?.throwIfAborted();
      throw error instanceof LaunchError
        ? error
        : new LaunchError(`cannot use the journal ${path}: ${systemCause(error)}`);
    }
  }

  record(record: JournalRecord): void {
    if (this.#state !== 'open') return;
    try {
      writeFileSync(this.#fd, `${JSON.stringify(record)}\n`);
    } catch (error) {
      this.#fail(error);
    }
    this.#syncTimer ??= setTimeout(() => this.#sync(), RECOVERY_LIMITS.journalSyncMs);
  }

  async close(): Promise<void> {
    if (this.#state === 'open') this.#state = 'closed';
    if (this.#syncTimer) this.#sync();
    await this.#syncing;
    try {
      closeSync(this.#fd);
    } catch (error) {
      this.#fail(error);
    }
    this.#lock?.close();
  }

  /** A network file system may report only now that the disk or the quota is full. */
  #sync(): void {
    clearTimeout(this.#syncTimer);
    this.#syncTimer = undefined;
    this.#syncing = this.#syncing
      .then(() => promisify(fdatasync)(this.#fd))
      .catch((error: NodeJS.ErrnoException) => {
        if (!NO_SYNC.includes(error.code ?? '')) this.#fail(error);
      });
  }

  #fail(error: unknown): void {
    if (this.#state === 'failed') return;
    this.#state = 'failed';
    this.#listener.failed(`cannot write the journal ${this.#path}: ${systemCause(error)}`);
  }

  async #load(): Promise<void> {
    const stats = fstatSync(this.#fd);
    if (!stats.isFile()) throw new LaunchError(`the journal ${this.#path} must be a regular file`);
    await this.#takeLock(`${stats.dev}-${stats.ino}`);
    const wholeBytes = await readJournal(this.#fd, this.#path, this.#listener);
    ftruncateSync(this.#fd, wholeBytes);
    if (wholeBytes === 0) writeFileSync(this.#fd, JOURNAL_HEADER);
  }

  /** Linux frees an abstract socket's name when its process dies, so no lock is ever stale. */
  async #takeLock(file: string): Promise<void> {
    if (process.platform !== 'linux') return;
    const lock = createServer((socket) => socket.destroy()).unref();
    // Some versions of Node pad a shorter name and some do not, so they would not see each other's lock.
    const name = `\0radixrun-journal-${file}`.padEnd(SOCKET_NAME_BYTES, '_');
    const error = await new Promise<NodeJS.ErrnoException | void>((resolve) =>
      lock.on('error', resolve).listen(name, resolve),
    );
    if (error?.code === 'EADDRINUSE')
      throw new LaunchError(`another radixrun is using the journal ${this.#path}`);
    this.#lock = lock;
  }
}
