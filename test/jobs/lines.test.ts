import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineBuffer, Tail } from '../../lib/jobs/host/lines.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { numberOutput, packOutput, unpackOutput } from '../../lib/jobs/wire/output.ts';

const parts = fc.array(fc.string({ unit: fc.constantFrom('a', '\n', '\r', '\0') }), { maxLength: 200 });

test('however a stream is split, exactly its finished lines are ready', () => {
  const check = (texts: string[]) => {
    const lines = new LineBuffer();
    let [written, taken] = ['', ''];
    for (const text of texts) {
      written += text;
      const ready = lines.push(Buffer.from(text));
      const bytes = Buffer.concat(lines.take());
      expect(bytes.length).toBe(ready);
      taken += bytes;
      expect(taken).toBe(written.slice(0, written.lastIndexOf('\n') + 1));
    }
    lines.release();
    expect(taken + Buffer.concat(lines.take())).toBe(written);
  };
  fc.assert(fc.property(parts, check), { seed: 1 });
});

test('an unfinished line is let go when it reaches the limit', () => {
  const lines = new LineBuffer();
  let ready = 0;
  for (let bytes = 1; bytes < JOB_LIMITS.heldLineBytes; bytes++) ready += lines.push(Uint8Array.of(1));
  expect(ready).toBe(0);
  expect(lines.push(Uint8Array.of(1))).toBe(JOB_LIMITS.heldLineBytes);
});

test('a batch of output arrives as it was packed', () => {
  const check = (streams: string[][], batch: number) => {
    const chunks = streams.map((texts, rank) => ({
      head: { rank, attempt: 1, stream: 'stdout', host: 'hé', pid: 2, offset: batch, last: false } as const,
      parts: texts.map((text) => Buffer.from(text)),
      length: texts.join('').length,
    }));
    const whole = chunks.map(({ head, parts }) => ({ ...head, bytes: Buffer.concat(parts) }));
    const packed = numberOutput(packOutput(chunks), 1, 2, batch);
    expect(unpackOutput(packed)).toEqual({ type: 'output', job: 1, session: 2, batch, chunks: whole });
  };
  fc.assert(fc.property(fc.array(parts), fc.maxSafeNat(), check), { seed: 1 });
});

test('the tail is the last five lines', () => {
  const tail = new Tail();
  for (let line = 1; line <= 1000; line++) tail.push(Buffer.from(`${line}\n`));
  expect(tail.text()).toBe('996\n997\n998\n999\n1000');
});
