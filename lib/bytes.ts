/** Bytes that are kept must not keep a much larger buffer alive, which no limit would count. */
export function unshared<Bytes extends Uint8Array>(bytes: Bytes): Bytes | Buffer {
  if (2 * bytes.length > bytes.buffer.byteLength) return bytes;
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copy.set(bytes);
  return copy;
}
