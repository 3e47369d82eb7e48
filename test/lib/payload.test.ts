import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';

const roundTrip = (value) => decodePayload(encodePayload(value));
/** Tells apart what `toEqual` does not, and is not confused by a key named constructor. */
const inspectAll = (value) => inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null });
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);

const strings = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom(
    '__proto__',
    'constructor',
    'toJSON',
    'hasOwnProperty',
    '\ud800',
    'a\udc00b',
    '\ufeffx',
    '0',
  ),
);
const { payloads } = fc.letrec((tie) => ({
  payloads: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      fc.constant(null),
      fc.boolean(),
      fc.double(),
      fc.maxSafeInteger(),
      fc.bigInt(),
      strings,
      fc.date(),
    ),
    fc.oneof(
      fc.uint8Array(),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    ),
    fc.array(tie('payloads')),
    fc.array(fc.tuple(strings, tie('payloads'))).map(Object.fromEntries),
  ),
}));

describe('a payload', () => {
  test('arrives equal', () => {
    fc.assert(
      fc.property(payloads, (value) => {
        expect(inspectAll(roundTrip(value))).toBe(inspectAll(value));
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test('loses its undefined properties', () => {
    expect(roundTrip({ a: 1, b: undefined, c: { d: undefined } })).toStrictEqual({ a: 1, c: {} });
  });

  test('shares no memory with what was sent or received', () => {
    for (const wrap of [(bytes) => bytes, (bytes) => [bytes]]) {
      const sent = Buffer.from([1, 2, 3]);
      const encoded = encodePayload(wrap(sent));
      sent.fill(0);
      const received = decodePayload(encoded);
      encoded.fill(0);
      expect(received).toEqual(wrap(Buffer.from([1, 2, 3])));
    }
  });

  test.each([
    [undefined, 'payload is undefined'],
    [{ a: [1, new Map()] }, 'payload["a"][1] is an instance of Map'],
    [[undefined], 'payload[0] is undefined'],
    [{ run() {} }, 'payload["run"] is a function'],
    [new Float64Array(1), 'an instance of Float64Array'],
    [new (class Point {})(), 'an instance of Point'],
    [{ [Symbol('key')]: 1 }, 'a symbol as a key'],
  ])('is refused with the place of what would not: %o', (value, message) => {
    expect(() => encodePayload(value)).toThrow(
      expect.objectContaining({ code: 'BAD_PAYLOAD', message: expect.stringContaining(message) }),
    );
  });

  test('may nest up to the limit, and no deeper', () => {
    expect(roundTrip(nested(LIMITS.maxPayloadDepth))).toEqual(nested(LIMITS.maxPayloadDepth));
    expect(() => encodePayload(nested(LIMITS.maxPayloadDepth + 1))).toThrow(/levels deep/);
    const circle = {};
    circle.self = circle;
    expect(() => encodePayload(circle)).toThrow(/circular/);
  });
});
