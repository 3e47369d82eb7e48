const MAX_DETAIL_CHARS = 240;

/** Like JSON, with fewer quotes, and bytes as their count. */
export function compact(value: unknown): string {
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
    const original = this[key];
    if (original instanceof Uint8Array) return `<${original.length} bytes>`;
    if (item instanceof Error) return item.message;
    if (item instanceof Map || item instanceof Set) return [...item];
    return typeof item === 'bigint' ? String(item) : item;
  });
  const plain = (text ?? '')
    .replace(/^\{(.*)\}$/, '$1')
    .replaceAll('"', '')
    .replaceAll(/,(?=\w+:)/g, ' ');
  return plain.length > MAX_DETAIL_CHARS ? `${plain.slice(0, MAX_DETAIL_CHARS)}…` : plain;
}
