import { writeFileSync } from 'node:fs';

/**
 * Tells radixrun that this rank is getting on. Under `--hang-timeout`, a rank that has beaten once is hung when it has
 * not for that long. It needs no connection, and does nothing outside a job.
 */
export function heartbeat(): void {
  const path = process.env.RADIXRUN_HEARTBEAT_FILE;
  if (path) writeFileSync(path, '');
}
