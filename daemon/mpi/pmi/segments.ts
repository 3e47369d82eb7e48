/**
 * MPICH 5 keeps a host's shared memory under names that it makes from its world's, and unlinks it only as it finalizes.
 * It cannot be told to use a directory of the job's, so killed ranks leave these files.
 */
export function mpichSegments(worldName: string, node: number): string[] {
  const hash = fnv1a(worldName).toString(16);
  return ['shm', 'vci'].map((kind) => `/dev/shm/mpich_${kind}_${hash}_${node}`);
}

function fnv1a(text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}
