import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseChaos } from '../../launcher/recovery/chaos.ts';
import { Journal } from '../../launcher/recovery/tasks/journal.ts';
import { readTasks } from '../../launcher/recovery/tasks/list.ts';
import { inRepository, scratchDir } from '../support/files.ts';

const outcome = { done: true, status: 0, host: 'h', attempt: 1 };

function fileWith(content: string | Uint8Array) {
  const path = join(scratchDir(), 'file');
  writeFileSync(path, content);
  return path;
}

async function doneOf(path: string, commands: string[]) {
  const journal = await Journal.open(path);
  await journal.close();
  return readTasks(commands).map((task) => journal.isDone(task));
}

test('a journal that is cut at any byte keeps its whole records, and takes new ones', async () => {
  const commands = ['echo "é"', 'a\\\nb', 'echo "é"'];
  const path = fileWith('');
  const tasks = readTasks(commands);
  const first = await Journal.open(path);
  for (const task of tasks) first.record({ ...task, ...outcome });
  await first.close();
  const whole = readFileSync(path);
  for (let length = 0; length <= whole.length; length++) {
    const torn = whole.subarray(0, length);
    writeFileSync(path, torn);
    const journal = await Journal.open(path);
    journal.record({ ...tasks[2]!, ...outcome });
    await journal.close();
    const records = torn.toString().split('\n').length - 2;
    expect(await doneOf(path, commands)).toEqual([records > 0, records > 1, true]);
  }
});

test('a journal of version 1 is read', async () => {
  const path = fileWith(readFileSync(inRepository('test/formats/journal-1.jsonl')));
  expect(await doneOf(path, ['new', 'false', 'true', 'true', 'true'])).toEqual([
    false,
    false,
    true,
    true,
    false,
  ]);
});

test.each([
  ['echo a task list\n', 'is not a journal'],
  ['no newline', 'is not a journal'],
  ['{"format":"radixrun-journal","version":2}\n', 'another version'],
  ['{"format":"radixrun-journal","version":1}\n{"comm\n{"a":1', ':2: this record is damaged'],
])('%j is refused and left as it is', async (content, message) => {
  const path = fileWith(content);
  await expect(Journal.open(path)).rejects.toThrow(message);
  expect(readFileSync(path, 'utf8')).toBe(content);
});

test.runIf(process.platform === 'linux')('two launchers cannot share a journal', async () => {
  const path = fileWith('');
  const first = await Journal.open(path);
  await expect(Journal.open(path)).rejects.toThrow('another radixrun');
  await first.close();
});

test('a task keeps its text and line number, however the list was saved', () => {
  const command = fc.stringMatching(/^[a-zé$"'][a-z #$"'\\/*]*$/);
  const lines = fc.array(fc.oneof(command, fc.constantFrom('', ' \t', '# a comment')));
  const check = (texts: string[], end: string, mark: string, encoding: 'utf8' | 'utf16le') => {
    const bytes = Buffer.from((encoding === 'utf8' ? mark : '\ufeff') + texts.join(end), encoding);
    const expected = texts.flatMap((text, index) =>
      /^[^# ]/.test(text) ? { line: index + 1, command: text } : [],
    );
    expect(readTasks(fileWith(bytes))).toMatchObject(expected);
  };
  const forms = [
    fc.constantFrom('\n', '\r\n'),
    fc.constantFrom('', '\ufeff'),
    fc.constantFrom('utf8', 'utf16le'),
  ] as const;
  fc.assert(fc.property(lines, ...forms, check), { seed: 1 });
});

test('a task that is not text is refused with its line', () => {
  expect(() => readTasks(fileWith(Buffer.from('ok\ncaf\xe9\n', 'latin1')))).toThrow(
    /:2: this line is not UTF-8/,
  );
});

test('--chaos reads what it describes, and refuses the rest in its own words', () => {
  expect(parseChaos(['daemon:fe80::1@2m', 'rank@0.5', 'seed=7'])).toEqual({
    seed: 7,
    faults: [
      { kind: 'daemon', target: 'fe80::1', atMs: 120_000 },
      { kind: 'rank', target: undefined, atMs: 500 },
    ],
  });
  const item = fc.string({
    unit: fc.constantFrom('daemon', 'rank', 'seed=', ':', '@', '1', 's', '-'),
    maxLength: 6,
  });
  const check = (text: string) => {
    try {
      for (const { atMs } of parseChaos([text]).faults) expect(atMs).toBeGreaterThanOrEqual(0);
    } catch (error) {
      expect(error).toMatchObject({ name: 'LaunchError', message: expect.stringContaining('--chaos') });
    }
  };
  fc.assert(fc.property(item, check), { seed: 1, numRuns: 2000 });
});
