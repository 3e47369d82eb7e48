// PMIx's "v3" encoding without type descriptions. Numbers are big-endian, and nothing is aligned.

import { bytesOf } from '../../os-text.ts';

export const HEADER_BYTES = 16;
/** Stands for all ranks of a namespace. */
export const WILDCARD = 0xfffffffe;

/** Stands for whichever rank has a key. */
export const ANY_RANK = 0xffffffff;

export const TYPE = {
  bool: 1,
  string: 3,
  u16: 13,
  u32: 14,
  u64: 15,
  proc: 22,
  info: 24,
  blob: 27,
  array: 39,
  rank: 40,
} as const;

export interface Proc {
  readonly namespace: string;
  readonly rank: number;
}

export function join(...parts: readonly Uint8Array[]): Buffer {
  return Buffer.concat(parts);
}

export function u8(value: number): Buffer {
  return Buffer.of(value);
}

function u16(value: number): Buffer {
  return Buffer.of(value >> 8, value);
}

/** Signed or not. */
export function int32(value: number): Buffer {
  return Buffer.of(value >> 24, value >> 16, value >> 8, value);
}

export function string(text: string): Buffer {
  const bytes = bytesOf(`${text}\0`);
  return join(int32(bytes.length), bytes);
}

export function size(value: number): Buffer {
  return join(u16(TYPE.u64), int32(0), int32(value));
}

export function blob(bytes: Uint8Array): Buffer {
  return join(size(bytes.length), bytes);
}

export function proc({ namespace, rank }: Proc): Buffer {
  return join(string(namespace), int32(rank));
}

/** Each field of a message begins with the number of its items. */
export function field(item: Uint8Array): Buffer {
  return join(int32(1), item);
}

export function list(items: readonly Uint8Array[]): Buffer {
  return Buffer.concat([
    field(size(items.length)),
    ...(items.length > 0 ? [int32(items.length)] : []),
    ...items,
  ]);
}

export const value = {
  bool: (flag: boolean) => join(u16(TYPE.bool), u8(Number(flag))),
  string: (text: string) => join(u16(TYPE.string), string(text)),
  u16: (number: number) => join(u16(TYPE.u16), u16(number)),
  u32: (number: number) => join(u16(TYPE.u32), int32(number)),
  rank: (rank: number) => join(u16(TYPE.rank), int32(rank)),
  proc: (who: Proc) => join(u16(TYPE.proc), proc(who)),
  blob: (bytes: Uint8Array) => join(u16(TYPE.blob), blob(bytes)),
  infos: (infos: readonly Uint8Array[]) =>
    join(u16(TYPE.array), u16(TYPE.info), size(infos.length), ...infos),
};

/** A key and its value, as a field of their own. */
export function entry(key: string, encoded: Uint8Array): Buffer {
  return field(join(string(key), encoded));
}

export function info(key: string, encoded: Uint8Array): Buffer {
  const flags = int32(0);
  return join(string(key), flags, encoded);
}

export function header(tag: number, bodyBytes: number): Buffer {
  const [client, padding] = [int32(0), int32(0)];
  return join(client, int32(tag), int32(bodyBytes), padding);
}
