// To the system, an argument, a variable or a path is bytes, which need not be UTF-8. Node replaces those that are
// not. Here each such byte is kept in the string as a lone surrogate, U+DC80 to U+DCFF, which no real text holds.

import { isUtf8 } from 'node:buffer';

const RAW_BYTE = /([\udc80-\udcff])/u;
const RAW_BASE = 0xdc00;

export function hasRawBytes(text: string): boolean {
  return !text.isWellFormed() && RAW_BYTE.test(text);
}

export function textOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let text = '';
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    text += length ? bytes.toString('utf8', at, at + length) : String.fromCharCode(RAW_BASE + bytes[at]!);
    at += length ?? 1;
  }
  return text;
}

export function bytesOf(text: string): Buffer {
  if (!hasRawBytes(text)) return Buffer.from(text);
  const parts = text.split(RAW_BYTE);
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - RAW_BASE) : Buffer.from(part))),
  );
}
