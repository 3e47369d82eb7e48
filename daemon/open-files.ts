import { readOrEmpty } from './system-files.ts';

/** Set by whoever starts a daemon in such a way that its parent does not have the user's limit. */
export const OPEN_FILES_VARIABLE = 'RADIXRUN_HELD_OPEN_FILES';

/**
 * The soft limit on open files that this process was started with. Node raises its own to the hard limit before any
 * script runs, so it is taken from the parent. Undefined if it is unknown or unlimited.
 */
export function inheritedOpenFiles(): number | undefined {
  const given =
    process.env[OPEN_FILES_VARIABLE] ??
    /^Max open files +(\d+)/m.exec(readOrEmpty(`/proc/${process.ppid}/limits`))?.[1];
  return Number(given) || undefined;
}
