import type { Stats } from 'node:fs';
import { messageOf, OverlayError } from '../lib/errors.ts';
import { DAEMON_LIMITS } from './limits.ts';
import { checkSecret } from './options.ts';
import { encodingOf, readAtMost } from './typed-file.ts';

/** A group may read it: systemd's credentials and a service's group both need that. */
export function checkPrivate(stats: Stats): void {
  if (stats.isFile() && (stats.mode & 0o006) !== 0) {
    throw new Error('every user of this machine has access to it; run chmod 600 on it');
  }
}

/** Strict, because replacing bad bytes would quietly make different secrets equal. */
function decode(bytes: Buffer): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error('it is not text; write random bytes as base64');
  }
}

/** Copies that differ only in encoding, line endings or white space around their lines give the same secret. */
export function readSecretFile(path: string): string {
  try {
    const secret = decode(readAtMost(path, DAEMON_LIMITS.maxSecretFileBytes, checkPrivate))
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
