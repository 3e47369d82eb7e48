// Reads the launcher's standard input no faster than the ranks take it, and never in a way that raises SIGTTIN.
import { closeSync, read, readSync } from 'node:fs';
import { Socket } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { type Descriptor, openStandard, terminalState } from './descriptors.ts';

const READ_BYTES = 256 * 1024;
const POLL_MS = 30;

/** Destroy the stream when done with it. That leaves the caller's descriptor open. */
export function standardInput(): Readable {
  const descriptor = openStandard(0);
  const { kind, fd, own } = descriptor;
  if (kind === 'pipe' && own) return new Socket({ fd, readable: true, writable: false });
  if (kind === 'file' || own) return polledStream(descriptor);
  // A read that blocks on the thread pool would keep the process from exiting.
  return kind === 'terminal' && terminalState() === 'background' ? Readable.from([]) : borrow(process.stdin);
}

/** A view of `source` that can be destroyed without harm to it. */
export function borrow(source: Readable): Readable {
  const view = new PassThrough();
  const fail = (error: Error): void => void view.destroy(error);
  const cutShort = (): void => {
    if (!source.readableEnded) view.end();
  };
  if (source.destroyed) cutShort();
  source.on('error', fail).on('close', cutShort).pipe(view);
  return view.on('close', () => source.off('error', fail).off('close', cutShort).unpipe(view));
}

/**
 * A terminal is polled, because a read from the background would stop the launcher with SIGTTIN, and nothing
 * tells a process that it has come to the foreground.
 */
function polledStream({ kind, fd, own }: Descriptor): Readable {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  let timer: NodeJS.Timeout | undefined;
  let isReading = false;
  const poll = (): void => {
    if (kind !== 'terminal') {
      isReading = true;
      read(fd, buffer, 0, buffer.length, null, deliver);
    } else if (terminalState() === 'background') timer = setTimeout(poll, POLL_MS);
    else readNow();
  };
  // This read cannot block. On the thread pool it might run only after Ctrl-Z and `bg`, from the background.
  const readNow = (): void => {
    let length: number;
    try {
      length = readSync(fd, buffer);
    } catch (error) {
      return deliver(error as NodeJS.ErrnoException, 0);
    }
    deliver(null, length);
  };
  const deliver = (error: NodeJS.ErrnoException | null, length: number): void => {
    isReading = false;
    if (stream.destroyed) release();
    else if (error?.code === 'EAGAIN') timer = setTimeout(poll, POLL_MS);
    // nohup opens standard input for writing only, so EBADF means that there is no input.
    else if (error && error.code !== 'EBADF') stream.destroy(error);
    else stream.push(error || length === 0 ? null : Buffer.from(buffer.subarray(0, length)));
  };
  const release = (): void => {
    clearTimeout(timer);
    if (own && !isReading) closeSync(fd);
  };
  const stream = new Readable({
    read: poll,
    destroy(error, done) {
      release();
      done(error);
    },
  });
  return stream;
}
