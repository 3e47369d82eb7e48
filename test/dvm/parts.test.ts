import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseContact } from '../../daemon/dvm/contact-file.ts';
import { DVM_FILE_LIMITS } from '../../daemon/dvm/limits.ts';
import { DaemonLog } from '../../daemon/dvm/log.ts';
import { checkDvmOrder } from '../../daemon/dvm/order.ts';
import { checkOrder } from '../../daemon/launched/order.ts';
import { reachOf } from '../../launcher/daemons/dvm-daemons.ts';
import { EventDeduplicator, OutputDeduplicator } from '../../lib/jobs/remote/deduplicate.ts';
import { OutputBacklog } from '../../lib/jobs/serving/backlog.ts';
import { inRepository, scratchDir } from '../support/files.ts';

const SAMPLE = readFileSync(inRepository('test/formats/contact-1.json'), 'utf8');

const chunkOf = (text: string, offset: number) =>
  ({
    rank: 0,
    attempt: 1,
    stream: 'stdout',
    host: 'h',
    pid: 1,
    offset,
    bytes: Buffer.from(text),
    last: false,
  }) as const;
const textOf = (chunks) => chunks.map(({ bytes }) => bytes.toString()).join('');

test('a contact file of version 1 is read, however it was copied', () => {
  for (const text of [SAMPLE, `\ufeff${SAMPLE}`, SAMPLE.replaceAll('\n', '\r\n')]) {
    const contact = parseContact(text);
    expect(contact.members).toEqual(['127.0.0.1:40001', '10.77.0.2:40002', '[fd00::3]:40003']);
    expect(reachOf(contact, '')).toEqual({ launcher: 'ssh', sshArgs: '-i key' });
  }
  expect(() => parseContact(SAMPLE.replace('"version": 1', '"version": 2'))).toThrow(/format 2/);
});

test('a damaged contact file is read or refused in words that do not show the secret', () => {
  const holds = (at: number, length: number, text: string) => {
    let contact;
    try {
      contact = parseContact(SAMPLE.slice(0, at) + text + SAMPLE.slice(at + length));
    } catch (error) {
      expect(error).not.toBeInstanceOf(TypeError);
      expect(String(error)).not.toMatch(/sample|opens no/);
      return;
    }
    expect(contact.members.length * contact.secret.length).toBeGreaterThanOrEqual(16);
  };
  fc.assert(fc.property(fc.nat(SAMPLE.length), fc.nat(40), fc.string(), holds), { seed: 1, numRuns: 1000 });
});

test('a launched daemon names what is wrong with its order', () => {
  const order = { secret: 's', contacts: [], rank: { node1: 1 }, listen: '*:0', joinTimeoutMs: 1 };
  checkOrder(order);
  expect(() => checkOrder({ ...order, contacts: [7] })).toThrow('contacts[0] must be string, not 7');
  expect(() => checkDvmOrder(order)).toThrow('dvm is missing');
  expect(() => checkDvmOrder({ ...order, dvm: { hosts: { 1: { name: 'h', slots: '2' } } } })).toThrow(
    'dvm.hosts.1.slots must be number, not "2"',
  );
});

test('a backlog keeps the end of the output in whole lines, and counts the rest', () => {
  const lines = fc
    .array(fc.nat(300), { minLength: 1 })
    .map((all) => all.map((n) => `${'x'.repeat(n)}\n`).join(''));
  const holds = (texts: string[]) => {
    const backlog = new OutputBacklog(false, 2000);
    let all = '';
    for (const text of texts) {
      backlog.add([chunkOf(text, all.length)]);
      all += text;
      expect(backlog.cost).toBeLessThanOrEqual(2000);
      expect(textOf(backlog.chunks)).toBe(all.slice(backlog.droppedBytes));
      expect([backlog.chunks[0]!.offset, all[backlog.droppedBytes - 1] ?? '\n']).toEqual([
        backlog.droppedBytes,
        '\n',
      ]);
    }
  };
  fc.assert(fc.property(fc.array(lines), holds), { seed: 2 });
});

test('output that comes again, cut at any byte, is let through once', () => {
  const all = 'abcdefghijklmnopqrstuvwxyz';
  const holds = (steps: [number, number][]) => {
    const seen = new OutputDeduplicator(true);
    let taken = '';
    for (const [back, length] of [...steps, [0, all.length]]) {
      const offset = Math.max(0, taken.length - back!);
      const { fresh, skippedBytes } = seen.take([chunkOf(all.slice(offset, offset + length!), offset)]);
      taken += textOf(fresh);
      expect(skippedBytes).toBe(0);
    }
    expect(taken).toBe(all);
    expect(seen.take([chunkOf('!', all.length + 5)]).skippedBytes).toBe(5);
  };
  fc.assert(fc.property(fc.array(fc.tuple(fc.nat(9), fc.nat(9))), holds), { seed: 3 });
});

const REPEATABLE = ['host-lost', 'hang', 'state-report', 'regrow', 'waiting'];

test.each(REPEATABLE)('an event that a new link repeats passes once, but a second %s is news', (type) => {
  const seen = new EventDeduplicator(10);
  const [start, loss] = [{ type: 'job-start' }, { type }];
  const newOn = (link, events) => events.map((event) => seen.isNew(event, link));
  expect(newOn({}, [start, loss, loss])).toEqual([true, true, true]);
  expect(newOn({}, [start, loss, loss, loss])).toEqual([false, false, false, true]);
});

test("a daemon's log is bounded, in memory and on disk", () => {
  const folder = scratchDir();
  const log = new DaemonLog({ level: 'info', file: join(folder, 'log') });
  for (let line = 0; line < 4000; line++) log.info({ line, filler: 'x'.repeat(7000) }, 'a line');
  log.debug({}, 'too fine');
  log.warn({ filler: 'x'.repeat(100_000) }, 'the last');
  expect(log.lines.join('').length).toBeLessThanOrEqual(DVM_FILE_LIMITS.logBytes);
  expect(JSON.parse(log.lines.at(-2)!).line).toBe(3999);
  expect(JSON.parse(log.lines.at(-1)!)).toMatchObject({ level: 40, msg: 'the last', cutShort: true });
  expect(readdirSync(folder).sort()).toEqual(['log', 'log.1']);
  for (const name of ['log', 'log.1']) {
    expect(statSync(join(folder, name)).size).toBeLessThan(
      DVM_FILE_LIMITS.logFileBytes + DVM_FILE_LIMITS.logLineCharacters,
    );
  }
});
