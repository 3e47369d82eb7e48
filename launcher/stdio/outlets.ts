/** Makes outlets of this process's own streams, of files, and of a caller's streams. */
import { close, constants, fstatSync, openSync, statSync, writev } from 'node:fs';
import { Socket } from 'node:net';
import { Writable } from 'node:stream';
import { isSameFile, openStandard } from './descriptors.ts';
import { Outlet } from './outlet.ts';

/** A terminal that is full gives no sign when it has room again. */
const RETRY_MS = 5;

export interface OpenedOutlet {
  readonly outlet: Outlet;
  close(): void;
}

let standard: { stdout: Outlet; stderr: Outlet } | undefined;
const byStream = new WeakMap<Writable, Outlet>();

/** This process's own two, which all its jobs share. They are one outlet if they lead to one place. */
export function standardOutlets(): { stdout: Outlet; stderr: Outlet } {
  if (!standard) {
    const stdout = standardOutlet(1);
    standard = { stdout, stderr: isSameFile(fstatSync(1), fstatSync(2)) ? stdout : standardOutlet(2) };
  }
  return standard;
}

/** A stream has one outlet, so that the lines of jobs that share it stay apart too. */
export function outletOf(stream: Writable): Outlet {
  const outlet = byStream.get(stream) ?? new Outlet(stream);
  byStream.set(stream, outlet);
  return outlet;
}

/** Empties a file and writes to it. `/dev/stderr` and the like share the standard outlet and are not emptied. */
export function openOutlet(path: string): OpenedOutlet {
  const stats = statSync(path, { throwIfNoEntry: false });
  for (const [fd, name] of [
    [1, 'stdout'],
    [2, 'stderr'],
  ] as const) {
    if (stats && isSameFile(stats, fstatSync(fd))) return { outlet: standardOutlets()[name], close() {} };
  }
  // Opened for reading too, a named pipe does not wait for its reader to come.
  const fd = openSync(path, stats?.isFIFO() ? constants.O_RDWR : 'w');
  if (stats?.isFIFO()) {
    const socket = new Socket({ fd, readable: false, writable: true });
    return { outlet: new Outlet(socket), close: () => void socket.destroy() };
  }
  const stream = descriptorStream(fd).on('close', () => close(fd, () => {}));
  return { outlet: new Outlet(stream), close: () => void stream.end() };
}

function standardOutlet(number: 1 | 2): Outlet {
  const { kind, fd, own } = openStandard(number);
  if (kind !== 'pipe') return new Outlet(descriptorStream(fd), kind === 'terminal');
  if (own) return new Outlet(new Socket({ fd, readable: false, writable: true }));
  return outletOf(number === 1 ? process.stdout : process.stderr);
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
