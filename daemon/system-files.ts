import { readFileSync } from 'node:fs';

/** For files under /proc and /sys, which come and go. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}
