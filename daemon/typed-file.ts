// What the readers of files that people write by hand have in common.

import { closeSync, constants, fstatSync, openSync, readSync, type Stats, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { DAEMON_LIMITS } from './limits.ts';

/** The pause between two reads of an empty pipe doubles up to this. */
const MAX_PAUSE_MS = 32;

/** Paths of descriptors that this process was given, as by `<(…)`. Their writer came before this process did. */
const INHERITED = /^\/(?:dev\/stdin$|dev\/fd\/|proc\/[^/]+\/fd\/)/;

type Check = (stats: Stats) => void;

/** The path can be a pipe or a terminal. `check` sees the file that was opened, before anything is read. */
export function readAtMost(path: string, maxBytes: number, check?: Check): Buffer {
  const neverChanged = new Int32Array(new SharedArrayBuffer(4));
  for (const steps = reading(path, maxBytes, check); ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    Atomics.wait(neverChanged, 0, 0, step.value);
  }
}

/** As `readAtMost`, but the process goes on while a pipe's writer is slow. Throws the reason of `signal`. */
export async function readAtMostUntil(path: string, maxBytes: number, signal?: AbortSignal): Promise<Buffer> {
  for (const steps = reading(path, maxBytes, undefined); ; ) {
    const step = signal?.aborted ? steps.throw(signal.reason) : steps.next();
    if (step.done) return step.value;
    await sleep(step.value);
  }
}

export function checkLength(bytes: number, maxBytes: number): void {
  if (bytes > maxBytes) throw new Error(`it is longer than ${maxBytes} bytes`);
}

/** UTF-8, unless a byte order mark says UTF-16, which PowerShell's `>` writes. */
export function encodingOf(bytes: Buffer): string {
  return { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
}

/** Reads a file without ever blocking. It yields how many milliseconds to wait before it is asked again. */
function* reading(path: string, maxBytes: number, check: Check | undefined): Generator<number, Buffer> {
  // A plain open of a named pipe would wait for a writer for ever.
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    const stats = fstatSync(descriptor);
    check?.(stats);
    checkKind(descriptor, stats);
    checkLength(stats.size, maxBytes);
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    const writerDueMs = performance.now() + DAEMON_LIMITS.pipeWriterMs;
    let awaitsWriter = stats.isFIFO() && !INHERITED.test(path);
    for (let length = 0, pauseMs = 1; ; ) {
      const read = readNow(descriptor, bytes.subarray(length));
      // A pipe that has no writer reads as ended, whether its writer has gone or has yet to come.
      if (read !== 0) awaitsWriter = false;
      else if (!awaitsWriter) return bytes.subarray(0, length);
      else if (performance.now() > writerDueMs) throw new Error('it is a named pipe that nothing writes to');
      if (read) {
        length += read;
        checkLength(length, maxBytes);
        pauseMs = 1;
      } else {
        yield pauseMs;
        pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS);
      }
    }
  } finally {
    closeSync(descriptor);
  }
}

function checkKind(descriptor: number, stats: Stats): void {
  if (stats.isDirectory()) throw new Error('it is a directory');
  if (stats.isFile() || stats.isFIFO() || isatty(descriptor)) return;
  if (!stats.isCharacterDevice() || stats.rdev !== statSync('/dev/null').rdev)
    throw new Error('it is a device');
}

/** Returns undefined if a writer is there, but has written nothing more yet. */
function readNow(descriptor: number, into: Buffer): number | undefined {
  try {
    return readSync(descriptor, into);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw error;
  }
}
