import { endianness } from 'node:os';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import { textOf } from '../../os-text.ts';
import type { Measure } from '../frames.ts';
import { HEADER_BYTES, type Proc, TYPE } from './encode.ts';

const LENGTH_AT = 8;
/** The kind of peer that a rank is, as opposed to a tool or another server. */
const SIMPLE_CLIENT = 0;

export const measureRequest: Measure = (bytes) =>
  bytes.length < HEADER_BYTES ? undefined : HEADER_BYTES + bytes.readUInt32BE(LENGTH_AT);

/** The first message alone has its length in the host's byte order. */
export const measureHello: Measure = (bytes) =>
  bytes.length < HEADER_BYTES ? undefined : HEADER_BYTES + bytes[`readUInt32${endianness()}`](LENGTH_AT);

/** A hello begins with the client index -1. */
export function isHello(bytes: Buffer): boolean {
  return bytes[0] === 0xff;
}

export interface Hello extends Proc {
  /** That of the client's PMIx library. */
  readonly majorVersion: number;
}

export function parseHello(frame: Buffer): Hello {
  const reader = new Reader(frame);
  // A security module's name and its credential, which only claims a user and so proves nothing.
  reader.bareString();
  reader.bytes(reader.u32());
  if (reader.u8() !== SIMPLE_CLIENT) throw new WireError('PMIx tools are not served');
  const [namespace, rank, version] = [reader.bareString(), reader.u32(), reader.bareString()];
  const encoding = reader.bareString();
  if (encoding !== 'v3') throw new WireError(`the PMIx encoding ${JSON.stringify(encoding)} is not served`);
  return { namespace, rank, majorVersion: Number.parseInt(version, 10) };
}

/** Reads the body of a message from left to right. Each method throws `WireError`. */
export class Reader {
  readonly #frame: Buffer;
  #at = HEADER_BYTES;

  constructor(frame: Buffer) {
    this.#frame = frame;
  }

  /** What the reply has to repeat. */
  get tag(): number {
    return this.#frame.readUInt32BE(4);
  }

  get length(): number {
    return this.#frame.length;
  }

  get rest(): Buffer {
    return this.#frame.subarray(this.#at);
  }

  /** Steps into a field of one item. */
  field(): this {
    if (this.u32() !== 1) throw new WireError('a field does not hold one item');
    return this;
  }

  list<T>(item: () => T): T[] {
    const count = this.field().size();
    if (count > 0 && this.u32() !== count) throw new WireError('a list has two lengths');
    return this.repeat(count, item);
  }

  /** `item` must read something, so that a false count ends with the message. */
  repeat<T>(count: number, item: () => T): T[] {
    const items: T[] = [];
    while (items.length < count) items.push(item());
    return items;
  }

  bytes(count: number): Buffer {
    if (this.#at + count > this.#frame.length) throw new WireError('a request is cut short');
    this.#at += count;
    return this.#frame.subarray(this.#at - count, this.#at);
  }

  u8(): number {
    return this.bytes(1).readUInt8();
  }

  u16(): number {
    return this.bytes(2).readUInt16BE();
  }

  u32(): number {
    return this.bytes(4).readUInt32BE();
  }

  i32(): number {
    return this.bytes(4).readInt32BE();
  }

  string(): string {
    return textOf(this.bytes(this.u32()).subarray(0, -1));
  }

  bareString(): string {
    const end = this.rest.indexOf(0);
    return this.bytes(end < 0 ? Infinity : end + 1).toString('utf8', 0, end);
  }

  blob(): Buffer {
    return this.bytes(this.size());
  }

  proc(): Proc {
    return { namespace: this.string(), rank: this.u32() };
  }

  size(): number {
    if (this.u16() !== TYPE.u64 || this.u32() !== 0) throw new WireError('a size is malformed');
    return this.u32();
  }
}
