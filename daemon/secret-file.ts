import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { messageOf, OverlayError } from '../lib/errors.ts';
import { DAEMON_LIMITS } from './limits.ts';
import { checkSecret } from './options.ts';

function readPrivately(path: string): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const stats = fstatSync(descriptor);
    // A group may read it: systemd's credentials and a service's group both need that.
    if (stats.isFile() && (stats.mode & 0o006) !== 0) {
      throw new Error('every user of this machine has access to it; run chmod 600 on it');
    }
    const bytes = Buffer.alloc(DAEMON_LIMITS.maxSecretFileBytes + 1);
    for (let length = 0; length < bytes.length; ) {
      const read = readSync(descriptor, bytes, length, bytes.length - length, null);
      if (read === 0) return bytes.subarray(0, length);
      length += read;
    }
    throw new Error(`it is longer than ${DAEMON_LIMITS.maxSecretFileBytes} bytes`);
  } finally {
    closeSync(descriptor);
  }
}

/** Strict, because replacing bad bytes would quietly make different secrets equal. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error('it is not text; write random bytes as base64');
  }
}

/** Copies that differ only in encoding, line endings or white space around their lines give the same secret. */
export function readSecretFile(path: string): string {
  try {
    const secret = decode(readPrivately(path))
      .split(/[\r\n]/)
      .map((line) => line.trim())
      .join('');
    checkSecret(secret);
    return secret;
  } catch (cause) {
    throw new OverlayError('BAD_ARGUMENT', `cannot use the secret file ${path}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
