const MAX_DETAIL_CHARS = 240;
/** More parts than could be shown are not looked into. */
const MAX_PARTS = 1000;

/** Like JSON, with fewer quotes, and bytes as their count. */
export function compact(value: unknown): string {
  let partsLeft = MAX_PARTS;
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
    if (partsLeft-- <= 0) return undefined;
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
