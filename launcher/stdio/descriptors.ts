/**
 * The launcher's own standard streams, opened so that they never block its loop and never change the caller's.
 *
 * `process.stdout` blocks on a terminal and on a file, and it makes a pipe non-blocking for everyone who shares
 * it. So, where the system allows it, a pipe or terminal is opened again through /proc, which gives this
 * process flags of its own.
 */
import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { isatty } from 'node:tty';

export interface Descriptor {
  /** The event loop can wait on a `pipe`, which may also be a socket. */
  readonly kind: 'pipe' | 'terminal' | 'file';
  readonly fd: number;
  /** Whether it was opened again for this process. If so it is non-blocking, and this process must close it. */
  readonly own: boolean;
}

export function openStandard(fd: 0 | 1 | 2): Descriptor {
  if (isatty(fd)) {
    const own = reopen(fd);
    return { kind: 'terminal', fd: own ?? fd, own: own !== undefined };
  }
  const stats = fstatSync(fd);
  if (!stats.isFIFO() && !stats.isSocket()) return { kind: 'file', fd, own: false };
  // A named pipe that is opened after its last writer has gone never reports its end.
  const reopens = stats.isFIFO() && (fd !== 0 || isAnonymousPipe(fd));
  const own = reopens ? reopen(fd) : undefined;
  return { kind: 'pipe', fd: own ?? fd, own: own !== undefined };
}

/** True after `2>&1`, and on a terminal. */
export function isSameFile(first: Stats, second: Stats): boolean {
  return first.dev === second.dev && first.ino === second.ino;
}

/**
 * Call this just before the process exits. Node would put back the terminal modes that it saw at its start,
 * and so undo those that a pager or the shell has set since. It skips a descriptor that is closed.
 */
export function letGoOfTerminal(): void {
  for (const fd of [0, 1, 2]) if (isatty(fd)) closeSync(fd);
}

/** Whether this process may use its controlling terminal now. It is `none` without one, and without /proc. */
export function terminalState(): 'foreground' | 'background' | 'none' {
  let stat: string;
  try {
    stat = readFileSync('/proc/self/stat', 'latin1');
  } catch {
    return 'none';
  }
  const [, , group, , , foregroundGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (foregroundGroup === '-1') return 'none';
  return foregroundGroup === group ? 'foreground' : 'background';
}

function reopen(fd: number): number | undefined {
  const access = fd === 0 ? constants.O_RDONLY : constants.O_WRONLY;
  try {
    return openSync(`/proc/self/fd/${fd}`, access | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    return undefined;
  }
}

function isAnonymousPipe(fd: number): boolean {
  try {
    return readlinkSync(`/proc/self/fd/${fd}`).startsWith('pipe:');
  } catch {
    return false;
  }
}
