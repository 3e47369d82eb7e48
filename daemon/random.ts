import { randomBytes } from 'node:crypto';

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

/** Tells one start of a daemon from every other. */
export function newNonce(): string {
  return randomBytes(12).toString('base64url');
}
