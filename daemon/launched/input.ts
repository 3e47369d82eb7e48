// Reads exactly as much as it is asked for, because what follows on standard input is for another reader.
import { readSync } from 'node:fs';
import { LENGTH_DIGITS } from './protocol.ts';

export const STDIN = 0;

export function readExactly(descriptor: number, sizeBytes: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(sizeBytes);
  for (let at = 0; at < sizeBytes; ) {
    const count = readSync(descriptor, bytes, at, sizeBytes - at, null);
    if (count === 0) throw new Error('radixd: the input was cut short');
    at += count;
  }
  return bytes;
}

/** The launcher's line: its length, and then JSON. */
export function readOrder(): unknown {
  return JSON.parse(String(readExactly(STDIN, Number(String(readExactly(STDIN, LENGTH_DIGITS))))));
}
