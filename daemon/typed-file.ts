// What the readers of files that people write by hand have in common.

import { closeSync, fstatSync, openSync, readSync, type Stats } from 'node:fs';

/** The path can be a pipe. `check` sees the file that was opened, before anything is read. */
export function readAtMost(path: string, maxBytes: number, check?: (stats: Stats) => void): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    check?.(fstatSync(descriptor));
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    for (let length = 0; length < bytes.length; ) {
      const read = readSync(descriptor, bytes, length, bytes.length - length, null);
      if (read === 0) return bytes.subarray(0, length);
      length += read;
    }
    throw new Error(`it is longer than ${maxBytes} bytes`);
  } finally {
    closeSync(descriptor);
  }
}

/** UTF-8, unless a byte order mark says UTF-16, which PowerShell's `>` writes. */
export function encodingOf(bytes: Buffer): string {
  return { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
}
