// Reads PMIx's typed values. Nothing says how long one is, so each type must be known even to be passed over.

import { WireError } from '../../../lib/overlay/wire/codec.ts';
import type { Reader } from './decode.ts';
import { TYPE } from './encode.ts';

/** A directive, or something that a rank publishes. */
export interface Info {
  readonly key: string;
  /** Undefined unless it is a string, a flag or a number of up to 32 bits. */
  readonly value: string | number | undefined;
  /** Its type and its payload, as they came. */
  readonly encoded: Buffer;
}

const MAX_DEPTH = 8;

/** The types of a fixed width, by that width. */
const WIDTHS = new Map(
  Object.entries({
    0: [0],
    // bool, byte, int8, uint8, persistence, pointer, scope, range, command, a process's state, a directive to allocate
    1: [1, 2, 7, 12, 30, 31, 32, 33, 34, 37, 43],
    // int16, uint16, a type, a channel
    2: [8, 13, 36, 45],
    // int32, uint32, status, an info's flags, rank
    4: [9, 14, 20, 35, 40],
    // int64, uint64, time
    8: [10, 15, 19],
    // timeval
    16: [18],
  }).flatMap(([width, types]) => types.map((type) => [type, Number(width)])),
);
/** size, pid, int and uint, whose width depends on the machine. Each names its actual type first. */
const NATIVE = [4, 5, 6, 11];
/** string, and float and double, which travel as text. */
const TEXTS = [3, 16, 17];
/** A blob, and a compressed string. */
const BLOBS = [27, 42];
const [VALUE, VARIABLE] = [21, 46];

export function readInfos(reader: Reader): Info[] {
  return reader.list(() => readInfo(reader));
}

export function readInfo(reader: Reader, depth = 0): Info {
  const key = reader.string();
  // Its flags.
  reader.u32();
  const from = reader.rest;
  const value = readPayload(reader, reader.u16(), depth);
  return { key, value, encoded: from.subarray(0, from.length - reader.rest.length) };
}

export function readInt(reader: Reader): number {
  return Number(readPayload(reader, reader.u16(), 0) ?? 0);
}

export function valueIn(infos: readonly Info[], key: string): Info['value'] {
  return infos.find((info) => info.key === key)?.value;
}

function readPayload(reader: Reader, type: number, depth: number): Info['value'] {
  if (depth > MAX_DEPTH) throw new WireError('a value is nested too deeply');
  const width = WIDTHS.get(type);
  if (width !== undefined) {
    const bytes = reader.bytes(width);
    return width > 0 && width <= 4 ? bytes.readIntBE(0, width) : undefined;
  }
  if (TEXTS.includes(type)) return reader.string();
  if (NATIVE.includes(type) || type === VALUE) return readPayload(reader, reader.u16(), depth + 1);
  if (BLOBS.includes(type)) reader.blob();
  else if (type === TYPE.proc) reader.proc();
  else if (type === TYPE.info) readInfo(reader, depth + 1);
  else if (type === TYPE.array) skipArray(reader, depth + 1);
  else if (type === VARIABLE) {
    const variable = `${reader.string()}=${reader.string()}`;
    // The character that separates the parts of a list.
    reader.u8();
    return variable;
  } else throw new WireError(`a value has the type ${type}, which is not served`);
  return undefined;
}

function skipArray(reader: Reader, depth: number): void {
  const type = reader.u16();
  const count = reader.size();
  if (count === 0) return;
  // An array of a native type names the actual one once.
  const width = WIDTHS.get(NATIVE.includes(type) ? reader.u16() : type);
  if (width !== undefined) reader.bytes(width * count);
  else for (let left = count; left > 0; left--) readPayload(reader, type, depth);
}
