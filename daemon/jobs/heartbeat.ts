// A rank beats by touching a file in its attempt's directory.

import { statSync, utimesSync, writeFileSync } from 'node:fs';
import { bytesOf } from '../os-text.ts';

export function heartbeatFile(attemptDirectory: string): string {
  return `${attemptDirectory}/.heartbeat`;
}

/** For programs that only set a file's time, and would not make the file. Its time of 0 is no beat. */
export function makeHeartbeatFile(attemptDirectory: string): void {
  const path = bytesOf(heartbeatFile(attemptDirectory));
  writeFileSync(path, '');
  utimesSync(path, 0, 0);
}

/** In milliseconds since 1970, or null if it has never beaten. */
export function lastBeatTime(attemptDirectory: string | undefined): number | null {
  if (attemptDirectory === undefined) return null;
  try {
    return statSync(bytesOf(heartbeatFile(attemptDirectory))).mtimeMs || null;
  } catch {
    // The rank may do anything to its own directory.
    return null;
  }
}
