import { rmSync } from 'node:fs';

/**
 * MPICH 5 keeps a host's shared memory under names that it makes from its world's, and unlinks it only as it finalizes.
 * It cannot be told to use a directory of the job's, so this removes what killed ranks have left.
 */
export function removeMpichSegments(worldName: string, node: number): void {
  const hash = fnv1a(worldName).toString(16);
  try {
    for (const kind of ['shm', 'vci']) rmSync(`/dev/shm/mpich_${kind}_${hash}_${node}`, { force: true });
  } catch {
    // It is another user's, and so of no rank of this job.
  }
}

function fnv1a(text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}
