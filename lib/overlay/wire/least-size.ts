import { LIMITS } from '../limits.ts';

/** A smaller part is cheaper to measure again than to remember. */
const REMEMBERED_BYTES = 256;

/**
 * A lower bound on the size of a value once it is encoded. A part that is shared counts each time that it is reached,
 * but is measured once, so this is quick even for a value that would take for ever to write out.
 */
export function leastBytesOf(root: unknown): number {
  const known = new Map<object, number>();
  const measure = (value: unknown, depth: number): number => {
    if (typeof value === 'string' || value instanceof Uint8Array) return 1 + value.length;
    if (typeof value !== 'object' || value === null || depth > LIMITS.maxPayloadDepth) return 1;
    let bytes = known.get(value);
    if (bytes !== undefined) return bytes;
    bytes = 1;
    if (Array.isArray(value)) for (const item of value) bytes += measure(item, depth + 1);
    else
      for (const [key, member] of Object.entries(value))
        if (member !== undefined) bytes += 1 + key.length + measure(member, depth + 1);
    if (bytes >= REMEMBERED_BYTES) known.set(value, bytes);
    return bytes;
  };
  return measure(root, 0);
}
