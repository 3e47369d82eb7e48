// Opens output sinks for this process's own streams, for files, and for a caller's streams.
import { close, constants, fstatSync, openSync, statSync, writev } from 'node:fs';
import { Socket } from 'node:net';
import { Writable } from 'node:stream';
import { isSameFile, openStandard } from './descriptors.ts';
import { OutputSink } from './sink.ts';

/** A write to a full terminal is tried again after this time, because no event says when it has room. */
const RETRY_MS = 5;

export interface OpenedSink {
  readonly sink: OutputSink;
  close(): void;
}

let standard: { stdout: OutputSink; stderr: OutputSink } | undefined;
const byStream = new WeakMap<Writable, OutputSink>();

/** The sinks of standard output and error, which all jobs share. They are one sink if they lead to one file. */
export function standardSinks(): { stdout: OutputSink; stderr: OutputSink } {
  if (!standard) {
    const stdout = standardSink(1);
    standard = { stdout, stderr: isSameFile(fstatSync(1), fstatSync(2)) ? stdout : standardSink(2) };
  }
  return standard;
}

/** A stream has one sink, so that the lines of jobs that share it stay apart too. */
export function sinkOf(stream: Writable): OutputSink {
  const sink = byStream.get(stream) ?? new OutputSink(stream);
  byStream.set(stream, sink);
  return sink;
}

/** Empties a file and writes to it. `/dev/stderr` and the like share the standard sink and are not emptied. */
export function openSink(path: string): OpenedSink {
  const stats = statSync(path, { throwIfNoEntry: false });
  for (const [fd, name] of [
    [1, 'stdout'],
    [2, 'stderr'],
  ] as const) {
    if (stats && isSameFile(stats, fstatSync(fd))) return { sink: standardSinks()[name], close() {} };
  }
  // Opened for reading too, a named pipe does not wait for its reader to come.
  const fd = openSync(path, stats?.isFIFO() ? constants.O_RDWR : 'w');
  if (stats?.isFIFO()) {
    const socket = new Socket({ fd, readable: false, writable: true });
    return { sink: new OutputSink(socket), close: () => void socket.destroy() };
  }
  const stream = descriptorStream(fd).on('close', () => close(fd, () => {}));
  return { sink: new OutputSink(stream), close: () => void stream.end() };
}

function standardSink(number: 1 | 2): OutputSink {
  const { kind, fd, own } = openStandard(number);
  if (kind !== 'pipe') return new OutputSink(descriptorStream(fd), kind === 'terminal');
  if (own) return new OutputSink(new Socket({ fd, readable: false, writable: true }));
  return sinkOf(number === 1 ? process.stdout : process.stderr);
}

/** Writes on the thread pool, all that is waiting at once. Unlike fs.WriteStream, it waits out a full terminal. */
function descriptorStream(fd: number): Writable {
  const writeAll = (buffers: Uint8Array[], done: (error?: Error) => void): void => {
    writev(fd, buffers, (error, written) => {
      if (error?.code === 'EAGAIN') return void setTimeout(writeAll, RETRY_MS, buffers, done);
      if (error) return done(error);
      const rest = skipBytes(buffers, written);
      return rest.length === 0 ? done() : writeAll(rest, done);
    });
  };
  return new Writable({
    writev: (chunks, done) =>
      writeAll(
        chunks.map(({ chunk }) => chunk as Buffer),
        done,
      ),
  });
}

function skipBytes(buffers: readonly Uint8Array[], count: number): Uint8Array[] {
  let left = count;
  for (const [index, buffer] of buffers.entries()) {
    if (left < buffer.length) return [buffer.subarray(left), ...buffers.slice(index + 1)];
    left -= buffer.length;
  }
  return [];
}
