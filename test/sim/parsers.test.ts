// Seeded properties of what lib/ reads from the network. Payloads have theirs in test/lib/payload.test.ts.
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { formatAddress, parseAddress } from '../../lib/address.ts';
import { durationMs } from '../../lib/duration.ts';
import { Roster } from '../../lib/overlay/consensus/membership/roster.ts';
import { WireError } from '../../lib/overlay/wire/codec.ts';
import { ENTRY_HEADER_BYTES, readEntry } from '../../lib/overlay/wire/entries.ts';
import { FrameType, frameOf, readVersions, splitBatch } from '../../lib/overlay/wire/frame.ts';
import { inspectBatch } from '../../lib/overlay/wire/inspect.ts';
import { decodeMessage, encodeMessage } from '../../lib/overlay/wire/messages.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { PieceWriter, readPiece } from '../../lib/overlay/wire/piece.ts';
import { fromRuns, inRuns, toRuns } from '../../lib/overlay/wire/ranks.ts';
import { ROUTED_HEADER_BYTES, readRoute } from '../../lib/overlay/wire/routed.ts';
import { drawPlan, simulate } from '../../sim/index.ts';
import { runPlan } from '../../sim/plan/run.ts';

const READERS = {
  [FrameType.VERSION]: readVersions,
  [FrameType.CONTROL]: decodeMessage,
  [FrameType.ENTRY]: readEntry,
  [FrameType.ROUTED]: readRoute,
  [FrameType.ROSTER]: (frame) => Roster.decode(frame),
};

const check = (property, numRuns = 500) => fc.assert(property, { seed: 1, numRuns });

/** Gives the value, or undefined if the input was refused in the proper way. */
function orRefused(read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof WireError) return undefined;
    throw error;
  }
}

/** A byte at a time, with no shortcuts. */
function naiveSplit(bytes) {
  const frames = [[]];
  for (const byte of bytes) {
    const frame = frames.at(-1);
    frame.push(byte);
    if (frame.length >= 5 && frame.length === Buffer.from(frame).readUInt32LE(0)) frames.push([]);
  }
  return frames.pop().length === 0 ? frames : undefined;
}

describe('batches', () => {
  const frames = fc.array(fc.tuple(fc.nat(255), fc.uint8Array({ maxLength: 20 })), { maxLength: 6 });
  const split = (bytes) => orRefused(() => splitBatch(bytes).map((frame) => [...frame]));

  test('split at any byte, a batch gives whole frames or is refused', () =>
    check(
      fc.property(frames, (parts) => {
        const batch = Buffer.concat(parts.map(([type, body]) => frameOf(type, body)));
        expect(split(batch)).toHaveLength(parts.length);
        for (let at = 0; at <= batch.length; at++) {
          for (const half of [batch.subarray(0, at), batch.subarray(at)])
            expect(split(half)).toEqual(naiveSplit(half));
        }
      }),
      60,
    ));
});

describe('the frames of real histories', () => {
  const samples = new Map();
  beforeAll(async () => {
    const delivered = (_from, _to, batch) => {
      for (const frame of splitBatch(batch)) samples.set(inspectBatch(frame)[0].type, frame);
    };
    for (let seed = 1; seed <= 12; seed++)
      await runPlan(drawPlan(seed), { prepare: (sim) => sim.network.taps.add({ delivered }) });
    expect(samples.size).toBeGreaterThan(20);
  });

  test('a control message is written as it was read', () => {
    const controls = [...samples.values()].filter((frame) => frame[4] === FrameType.CONTROL);
    for (const frame of controls) expect(encodeMessage(decodeMessage(frame))).toEqual(frame);
  });

  test('cut short at any byte, a frame is refused', () => {
    for (const frame of samples.values()) {
      const bodies = Array.from({ length: frame.length - 5 }, (_, length) => frame.subarray(5, 5 + length));
      const read = READERS[frame[4]];
      const results = bodies.map((body) => orRefused(() => read(frameOf(frame[4], body))));
      // Of entries and routed frames only the header is read here.
      const headerBytes = { [FrameType.ENTRY]: ENTRY_HEADER_BYTES, [FrameType.ROUTED]: ROUTED_HEADER_BYTES }[
        frame[4]
      ];
      expect(results.slice(0, (headerBytes ?? frame.length) - 5).filter(Boolean)).toEqual([]);
    }
  });

  test('cut short at any byte, a frame is inspected or refused, and never read past its end', () => {
    for (const frame of samples.values()) {
      const whole = orRefused(() => inspectBatch(frame));
      const cut = Array.from({ length: frame.length - 5 }, (_, length) =>
        orRefused(() => inspectBatch(frameOf(frame[4], frame.subarray(5, 5 + length)))),
      );
      expect(cut).not.toContainEqual(whole);
    }
  });

  test('a damaged frame on a new connection never harms the overlay', () =>
    check(
      fc.asyncProperty(
        fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(255)), { minLength: 20, maxLength: 20 }),
        (damages) =>
          simulate({ seed: 1 }, async (sim) => {
            const [root, peer] = await sim.overlay(2);
            const { epoch } = root.view;
            const frames = [...samples].flatMap(([type, frame]) =>
              type === 'join' || type === 'hello' ? [] : [frame],
            );
            for (const [which, at, byte] of damages) {
              const frame = Buffer.from(frames[which % frames.length]);
              frame[at % frame.length] = byte;
              const opened = () => connection.send(Buffer.concat([samples.get('version'), frame]));
              const connection = peer.process.dial(root.address, {
                opened,
                received() {},
                drained() {},
                ended() {},
              });
            }
            await sim.sleep(100);
            await Promise.all([root.fence('well'), peer.fence('well')]);
            expect(root.view.epoch).toBe(epoch);
          }),
      ),
      40,
    ));
});

test('a payload cut into chunks at any size comes back whole, and a piece cut short is refused', () =>
  check(
    fc.property(
      fc.string({ unit: 'grapheme' }),
      fc.uint8Array({ maxLength: 60 }),
      fc.integer({ min: 1, max: 70 }),
      (topic, body, size) => {
        const pieces = PieceWriter.cut(0, topic, { tag: 1, body }, size).map((writer) =>
          readPiece(writer.finish()),
        );
        const data = Buffer.concat(
          pieces.map((piece) => (piece.shape === 'whole' ? piece.data.subarray(4) : piece.data)),
        );
        expect(decodePayload(data)).toEqual(body);
        const bytes = PieceWriter.cut(0, topic, { tag: 1, body }, 100)[0].finish();
        for (let at = 0; at < bytes.length; at++)
          expect(orRefused(() => readPiece(bytes.subarray(0, at)))).toBeUndefined();
        expect(pieces.map((piece) => piece.topic)).toEqual(pieces.map(() => topic));
        expect(pieces.reduce((sum, { messages }) => sum + messages, 0)).toBe(1);
      },
    ),
  ));

test('a payload cut short at any byte is refused', () =>
  check(
    fc.property(fc.jsonValue({ maxDepth: 2 }), (value) => {
      const bytes = encodePayload(value);
      for (let at = 0; at < bytes.length; at++)
        expect(() => decodePayload(bytes.subarray(0, at))).toThrow(WireError);
    }),
    100,
  ));

test('runs hold exactly their ranks', () =>
  check(
    fc.property(fc.array(fc.nat(30)), fc.nat(31), (ranks, probe) => {
      expect(fromRuns(toRuns(ranks))).toEqual([...new Set(ranks)].sort((a, b) => a - b));
      expect(inRuns(toRuns(ranks), probe)).toBe(ranks.includes(probe));
    }),
  ));

describe('addresses and durations', () => {
  test('an address is read as it was written', () =>
    check(
      fc.property(fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain()), fc.nat(65_535), (host, port) => {
        expect(parseAddress(formatAddress(host, port))).toEqual({ host, port });
      }),
    ));

  test('any text is an address that can be written again, or is refused by name', () =>
    check(
      fc.property(fc.string({ unit: fc.constantFrom(...'a1:[].% \n'.split('')), maxLength: 8 }), (text) => {
        let address;
        try {
          address = parseAddress(text, 'listen');
        } catch (error) {
          expect(error).toMatchObject({
            code: 'BAD_ARGUMENT',
            message: expect.stringMatching(/^listen/),
          });
          return;
        }
        expect(formatAddress(address.host, address.port)).toBe(text);
      }),
      3000,
    ));

  test('a duration is its amount times its unit', () =>
    check(
      fc.property(
        fc.nat(10_000),
        fc.constantFrom(['', 1000], ['ms', 1], ['s', 1000], ['m', 60_000], ['h', 3_600_000]),
        (amount, [unit, ms]) => {
          expect(durationMs(`${amount}${unit}`)).toBe(amount * ms);
          expect(durationMs(`${amount} ${unit}x`)).toBeUndefined();
        },
      ),
    ));
});
