// Just enough of a schema language to check control messages, and to derive their types.
import { Packr } from 'msgpackr';
import { messageOf } from '../../errors.ts';

/** Bytes that no daemon of this version would have sent. It ends the connection that they came on. */
export class WireError extends Error {}

export type Schema<T> = (value: unknown) => value is T;
export type Infer<S> = S extends Schema<infer T> ? T : never;
type Fields = Record<string, Schema<unknown>>;
type Shape<F extends Fields> = { readonly [K in keyof F]: Infer<F[K]> };

export const whole: Schema<number> = (value): value is number =>
  Number.isSafeInteger(value) && Number(value) >= 0;
export const real: Schema<number> = (value): value is number => Number.isFinite(value);
export const text: Schema<string> = (value) => typeof value === 'string';
export const flag: Schema<boolean> = (value) => typeof value === 'boolean';
export const binary: Schema<Uint8Array> = (value) => value instanceof Uint8Array;
export const anything: Schema<unknown> = (_value): _value is unknown => true;

export function oneOf<const T extends readonly string[]>(...words: T): Schema<T[number]> {
  return (value): value is T[number] => words.includes(value as string);
}

export function nullable<T>(schema: Schema<T>): Schema<T | null> {
  return (value): value is T | null => value === null || schema(value);
}

export function list<T>(item: Schema<T>): Schema<readonly T[]> {
  return (value): value is T[] => Array.isArray(value) && value.every(item);
}

export function tuple<const S extends readonly Schema<unknown>[]>(
  ...items: S
): Schema<{ readonly [K in keyof S]: Infer<S[K]> }> {
  return (value): value is never => Array.isArray(value) && items.every((item, at) => item(value[at]));
}

export function record<F extends Fields>(fields: F): Schema<Shape<F>> {
  const entries = Object.entries(fields);
  return (value): value is Shape<F> =>
    typeof value === 'object' &&
    value !== null &&
    entries.every(([key, field]) => field((value as Record<string, unknown>)[key]));
}

type Tagged<V extends Record<string, Fields>> = {
  [K in keyof V]: { readonly type: K } & Shape<V[K]>;
}[keyof V];

/** Records told apart by their `type`. */
export function union<V extends Record<string, Fields>>(variants: V): Schema<Tagged<V>> {
  const schemas = new Map(Object.entries(variants).map(([type, fields]) => [type, record(fields)]));
  return (value): value is Tagged<V> =>
    schemas.get((value as { type?: string })?.type ?? '')?.(value) ?? false;
}

const packr = new Packr({ useRecords: false, variableMapSize: true, copyBuffers: true });

/** The result lies in an arena that it shares with others: copy it to keep it. */
export function pack(value: unknown): Buffer {
  return packr.pack(value);
}

export function unpack<T>(bytes: Uint8Array, schema: Schema<T>, what: string): T {
  let value: unknown;
  try {
    // msgpackr hangs a property on its input, and batches can be shared: hence a view of its own.
    value = packr.unpack(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  } catch (error) {
    const cause = error instanceof RangeError ? 'it is cut short or nested too deeply' : messageOf(error);
    throw new WireError(`${what} cannot be decoded: ${cause.slice(0, 100)}`);
  }
  if (!schema(value)) throw new WireError(`${what} is malformed`);
  return value;
}
