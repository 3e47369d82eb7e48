import { OverlayError } from '../../errors.ts';
import { LIMITS } from '../limits.ts';
import { pack, unpackAny, WireError } from './codec.ts';
import { leastBytesOf } from './least-size.ts';

// The first byte of an encoded payload. MessagePack alone would change -0, bigints, lone surrogates, a key
// named __proto__ and the class of a Uint8Array. A value that holds any such thing travels ESCAPED:
// each of them, and each array and object, becomes an array that starts with its kind.
const BUFFER = 0;
const BYTES = 1;
const PACKED = 2;
const ESCAPED = 3;

/** A value that takes more than this to look through is measured before it is encoded. */
const UNMEASURED_BYTES = 4 * 1024 * 1024;

type Escape = 'array' | 'object' | '-0' | 'bigint' | 'utf16' | 'date' | 'bytes';

/** An encoded payload in two parts. `body` may be the caller's own memory: copy it before returning. */
export interface BorrowedPayload {
  readonly tag: number;
  readonly body: Uint8Array;
}

class Unfit extends Error {
  readonly path: (string | number)[] = [];
}

/** One pass over a value. */
interface Walk {
  unmeasuredBytes: number;
  /** Throws TOO_LARGE. */
  measure(): void;
}

function kindOf(value: unknown): string {
  if (typeof value !== 'object') return value === undefined ? 'undefined' : `a ${typeof value}`;
  return `an instance of ${(value as object).constructor?.name || 'a class'}`;
}

/** Whether MessagePack carries the value as it is. Throws `Unfit` if nothing can. */
function survivesPacking(value: unknown, depth: number, walk: Walk): boolean {
  walk.unmeasuredBytes -= typeof value === 'string' || value instanceof Uint8Array ? 1 + value.length : 1;
  if (walk.unmeasuredBytes < 0) walk.measure();
  if (typeof value === 'number') return !Object.is(value, -0);
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'bigint') return false;
  if (typeof value !== 'object') throw new Unfit(kindOf(value));
  if (value instanceof Uint8Array) return Buffer.isBuffer(value);
  if (value instanceof Date) return false;
  if (depth >= LIMITS.maxPayloadDepth) {
    throw new OverlayError('BAD_PAYLOAD', `the payload is circular, or over ${depth} levels deep`);
  }
  return Array.isArray(value)
    ? arraySurvives(value, depth + 1, walk)
    : objectSurvives(value, depth + 1, walk);
}

function memberSurvives(key: string | number, value: unknown, depth: number, walk: Walk): boolean {
  try {
    return survivesPacking(value, depth, walk);
  } catch (error) {
    if (error instanceof Unfit) error.path.unshift(key);
    throw error;
  }
}

function arraySurvives(array: readonly unknown[], depth: number, walk: Walk): boolean {
  if (Object.getPrototypeOf(array)?.constructor?.name !== 'Array') throw new Unfit(kindOf(array));
  let survives = array.constructor === Array;
  for (let at = 0; at < array.length; at++) survives = memberSurvives(at, array[at], depth, walk) && survives;
  return survives;
}

function objectSurvives(object: object, depth: number, walk: Walk): boolean {
  const prototype = Object.getPrototypeOf(object);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) throw new Unfit(kindOf(object));
  if (Object.getOwnPropertySymbols(object).some((key) => ({}).propertyIsEnumerable.call(object, key))) {
    throw new Unfit('an object with a symbol as a key');
  }
  let survives = prototype === Object.prototype;
  for (const key of Object.keys(object)) {
    const value = (object as Record<string, unknown>)[key];
    const fits = value !== undefined && memberSurvives(key, value, depth, walk);
    survives &&= fits && key.isWellFormed() && !Object.hasOwn(Object.prototype, key) && key !== 'toJSON';
  }
  return survives;
}

function escapeValue(value: unknown): unknown {
  const as = (kind: Escape, parts: readonly unknown[]): unknown[] => [kind, parts];
  if (Object.is(value, -0)) return as('-0', []);
  if (typeof value === 'bigint')
    return as('bigint', [value < 0n, (value < 0n ? -value : value).toString(16)]);
  if (typeof value === 'string' && !value.isWellFormed()) return as('utf16', [Buffer.from(value, 'utf16le')]);
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
  if (value instanceof Uint8Array) return as('bytes', [value]);
  if (value instanceof Date) return as('date', [value.getTime()]);
  if (Array.isArray(value)) return as('array', Array.from(value, escapeValue));
  const entries = Object.entries(value).filter(([, member]) => member !== undefined);
  return as(
    'object',
    entries.map((entry) => entry.map(escapeValue)),
  );
}

function restoreValue(value: unknown): unknown {
  if (!Array.isArray(value)) return value;
  const [kind, parts] = value as [Escape, unknown[]];
  switch (kind) {
    case 'array':
      return parts.map(restoreValue);
    case 'object':
      return Object.fromEntries((parts as unknown[][]).map((entry) => entry.map(restoreValue)));
    case '-0':
      return -0;
    case 'bigint':
      return BigInt(`0x${parts[1] as string}`) * (parts[0] ? -1n : 1n);
    case 'utf16':
      return (parts[0] as Buffer).toString('utf16le');
    case 'date':
      return new Date(parts[0] as number);
    case 'bytes':
      return new Uint8Array(parts[0] as Buffer);
    default:
      throw new WireError('unknown escape');
  }
}

function tooLarge(size: string, maxBytes: number): OverlayError {
  return new OverlayError('TOO_LARGE', `the payload takes ${size} bytes; the limit is ${maxBytes}`);
}

function packValue(value: unknown, maxBytes: number): BorrowedPayload {
  const walk: Walk = {
    unmeasuredBytes: UNMEASURED_BYTES,
    measure() {
      walk.unmeasuredBytes = Infinity;
      const leastBytes = leastBytesOf(value);
      if (leastBytes > maxBytes) throw tooLarge(`at least ${leastBytes}`, maxBytes);
    },
  };
  try {
    if (survivesPacking(value, 0, walk)) return { tag: PACKED, body: pack(value) };
    return { tag: ESCAPED, body: pack(escapeValue(value)) };
  } catch (error) {
    // The encoder's buffer cannot grow any further.
    if (error instanceof RangeError && walk.unmeasuredBytes === Infinity)
      throw tooLarge('too many', maxBytes);
    if (!(error instanceof Unfit)) throw error;
    const place = error.path.map((key) => `[${JSON.stringify(key)}]`).join('');
    throw new OverlayError(
      'BAD_PAYLOAD',
      `payload${place} is ${error.message}, which would not arrive equal. A payload is null, a boolean, ` +
        'number, bigint, string, Date or Uint8Array, or arrays and plain objects of these',
    );
  }
}

/** Throws BAD_PAYLOAD or TOO_LARGE. */
export function borrowPayload(value: unknown, maxBytes: number = LIMITS.maxPayloadBytes): BorrowedPayload {
  const payload =
    value instanceof Uint8Array
      ? { tag: Buffer.isBuffer(value) ? BUFFER : BYTES, body: value }
      : packValue(value, maxBytes);
  if (payload.body.length <= maxBytes) return payload;
  throw tooLarge(`${payload.body.length}`, maxBytes);
}

/** Throws BAD_PAYLOAD or TOO_LARGE. The result shares no memory with the value. */
export function encodePayload(value: unknown, maxBytes?: number): Uint8Array {
  const { tag, body } = borrowPayload(value, maxBytes);
  const bytes = Buffer.allocUnsafe(1 + body.length);
  bytes[0] = tag;
  bytes.set(body, 1);
  return bytes;
}

/** As `decodePayload`, for a part of `bytes`. Views are dear, so a Buffer is copied straight out. */
export function decodePayloadIn(bytes: Buffer, start: number, end: number): unknown {
  if (bytes[start] !== BUFFER || end === start) return decodePayload(bytes.subarray(start, end));
  const copy = Buffer.allocUnsafe(end - start - 1);
  bytes.copy(copy, 0, start + 1, end);
  return copy;
}

/** The value shares no memory with `bytes`, unless the caller gives them away with `owned`. */
export function decodePayload(bytes: Uint8Array, owned = false): unknown {
  const body = new Uint8Array(
    bytes.buffer,
    bytes.byteOffset + Math.min(1, bytes.length),
    Math.max(0, bytes.length - 1),
  );
  switch (bytes[0]) {
    case BUFFER:
      return owned ? Buffer.from(body.buffer, body.byteOffset, body.length) : Buffer.from(body);
    case BYTES:
      return body.slice();
    case PACKED:
      return unpackAny(body, 'a payload');
    case ESCAPED:
      try {
        return restoreValue(unpackAny(body, 'a payload'));
      } catch (error) {
        throw error instanceof WireError ? error : new WireError('a payload is malformed');
      }
    default:
      throw new WireError('a payload has an unknown encoding');
  }
}
